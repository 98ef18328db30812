package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestMinResourcesAreWhatTheSchedulerCounts(t *testing.T) {
	// Each job has three pods.
	type amounts = map[corev1.ResourceName]string
	for name, test := range map[string]struct {
		pod  string
		want amounts
	}{
		"memory only under limits": {`
containers: [{name: ascend, resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}}]`,
			amounts{"cpu": "3", "memory": "3Gi"}},
		"a request of 0 is not defaulted": {`
containers: [{name: ascend, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]`,
			amounts{"cpu": "0"}},
		"a native sidecar": {`
initContainers: [{name: proxy, restartPolicy: Always, resources: {limits: {cpu: 4}}}]
containers: [{name: ascend, resources: {requests: {cpu: 1}}}]`,
			amounts{"cpu": "15"}},
		"an init container counts where it is larger": {`
initContainers: [{name: fetch, resources: {requests: {cpu: 1, memory: 8Gi}}}]
containers: [{name: ascend, resources: {requests: {cpu: 2, memory: 1Gi}}}]`,
			amounts{"cpu": "6", "memory": "24Gi"}},
		"an init container runs beside earlier sidecars": {`
initContainers:
- {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 1}}}
- {name: fetch, resources: {requests: {cpu: 4}}}
containers: [{name: ascend, resources: {requests: {cpu: 2}}}]`,
			amounts{"cpu": "15"}},
		"overhead": {`
overhead: {cpu: 250m}
containers: [{name: ascend, resources: {requests: {cpu: 1}}}]`,
			amounts{"cpu": "3750m"}},
		"pod-level requests replace the containers'": {`
resources: {requests: {cpu: 8}}
containers: [{name: ascend, resources: {limits: {cpu: 1, huawei.com/Ascend910: 2}}}]`,
			amounts{"cpu": "24", "huawei.com/Ascend910": "6"}},
		"pod-level limits": {`
resources: {limits: {cpu: 8, memory: 2Gi, hugepages-2Mi: 8Mi}}
containers: [{name: ascend, resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}}]`,
			amounts{"cpu": "3", "memory": "6Gi", "hugepages-2Mi": "24Mi"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := renderer(Pod(func(pod *corev1.PodSpec) {
				*pod = corev1.PodSpec{}
				require.NoError(t, yaml.UnmarshalStrict([]byte(test.pod), pod))
			}))
			before := r.gang.Job.DeepCopy()
			got := amounts{}
			for resource, quantity := range *r.PodGroup().Spec.MinResources {
				got[resource] = quantity.String()
			}
			assert.Equal(t, test.want, got)
			assert.Equal(t, before, r.gang.Job, "the job is shared with the cache")
		})
	}
}

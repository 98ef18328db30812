package render

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var delivered = Delivered(v1.RankTableDelivery{})

func TestAgentIsAddedOnlyWhereThereWillBeATable(t *testing.T) {
	for _, job := range [][]Option{{}, {delivered, Size(1, 0)}, {delivered, Resource(ascend.ResourceNPUCore, 2)}} {
		pod := pods(job...)[0].Spec
		assert.Zero(t, len(pod.InitContainers)+len(pod.Volumes)+len(pod.Containers[0].VolumeMounts))
		assert.False(t, slices.ContainsFunc(pod.Containers[0].Env, named("RANK_TABLE_FILE")))
	}

	own := Pod(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Name: "download"}} })
	pod := pods(MindIE, own, Delivered(v1.RankTableDelivery{MountPath: "/t", Refresh: true}))[0].Spec
	require.Len(t, pod.InitContainers, 3)
	assert.Equal(t, []string{"download", "ranktable-agent"}, []string{pod.InitContainers[0].Name, pod.InitContainers[1].Name})
	assert.Nil(t, pod.InitContainers[1].RestartPolicy)
	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *pod.InitContainers[2].RestartPolicy)
	assert.Contains(t, pod.Containers[0].Env, corev1.EnvVar{Name: "RANK_TABLE_FILE", Value: "/t/hccl.json"})
	assert.Equal(t, []corev1.VolumeMount{{Name: ascend.AgentTableVolume, MountPath: "/t"}}, pod.Containers[0].VolumeMounts, "the token is the agent's alone")
}

func TestAgentRunsAsWhoeverTrains(t *testing.T) {
	podUser := Pod(func(pod *corev1.PodSpec) {
		pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: ptr.To[int64](77)}
	})
	for _, c := range []struct {
		job  []Option
		user int64
		mode string
	}{
		{nil, agentUser, "0644"},
		{[]Option{podUser}, 77, "0640"},
		{[]Option{podUser, Restricted(88)}, 88, "0640"},
		{[]Option{podUser, Restricted(0)}, agentUser, "0644"},
	} {
		agent := pods(append(c.job, delivered)...)[0].Spec.InitContainers[0]
		assert.Equal(t, c.user, *agent.SecurityContext.RunAsUser)
		assert.Contains(t, agent.Args, "--mode="+c.mode)
	}
}

func TestAgentKeepsTheQoSClass(t *testing.T) {
	one := resource.MustParse("1")
	cpu, both := corev1.ResourceList{"cpu": one}, corev1.ResourceList{"cpu": one, "memory": one}
	names := func(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }
	for _, theirs := range []corev1.ResourceRequirements{{}, {Requests: cpu}, {Requests: both, Limits: cpu}, {Requests: both, Limits: both}, {Limits: both}} {
		sidecar := Pod(func(pod *corev1.PodSpec) {
			pod.Containers = append(pod.Containers, corev1.Container{Resources: theirs})
		})
		ours := pods(delivered, sidecar)[0].Spec.InitContainers[0].Resources
		assert.Equal(t, names(theirs.Requests), names(ours.Requests))
		assert.Equal(t, names(theirs.Limits), names(ours.Limits))
		for name, limit := range ours.Limits {
			assert.Equal(t, agentResources[name], limit, "a limit above the request would end Guaranteed")
		}
	}
}

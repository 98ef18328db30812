package render

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var delivered = Delivered(v1.RankTableDelivery{})

func TestAgentIsAddedOnlyWhereThereWillBeATable(t *testing.T) {
	for _, job := range [][]Option{
		{}, {delivered, Size(1, 0)}, {delivered, Resource(ascend.ResourceNPUCore, 2), Role("Master", 1, 8)},
	} {
		pod := pods(job...)[0].Spec
		assert.Zero(t, len(pod.InitContainers)+len(pod.Volumes)+len(pod.Containers[0].VolumeMounts))
		assert.False(t, slices.ContainsFunc(pod.Containers[0].Env, named("RANK_TABLE_FILE")))
	}

	own := Pod(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Name: "download"}} })
	pod := pods(MindIE, own, Delivered(v1.RankTableDelivery{MountPath: "/t", Refresh: true}))[0].Spec
	require.Len(t, pod.InitContainers, 3)
	assert.Equal(t, []string{"download", "ranktable-agent"},
		[]string{pod.InitContainers[0].Name, pod.InitContainers[1].Name})
	assert.Nil(t, pod.InitContainers[1].RestartPolicy)
	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *pod.InitContainers[2].RestartPolicy)
	assert.Contains(t, pod.Containers[0].Env, corev1.EnvVar{Name: "RANK_TABLE_FILE", Value: "/t/hccl.json"})
	assert.Equal(t, []corev1.VolumeMount{{Name: ascend.AgentTableVolume, MountPath: "/t"}},
		pod.Containers[0].VolumeMounts, "the token is the agent's alone")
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

func TestAgentCanReadItsTokenBefore119(t *testing.T) {
	volume := func(source corev1.VolumeSource) Option {
		return Pod(func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{{Name: "own", VolumeSource: source}} })
	}
	pvc := volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}})
	secret := volume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}})
	hostPath := volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})
	ownGroup := Pod(func(pod *corev1.PodSpec) {
		pod.SecurityContext = &corev1.PodSecurityContext{FSGroup: ptr.To[int64](7)}
	})
	type result struct {
		// fsGroup is 0 if there is none.
		fsGroup, user int64
		mode          string
	}
	for name, c := range map[string]struct {
		old  bool
		job  []Option
		want result
	}{
		"a later cluster":          {false, nil, result{0, agentUser, "--mode=0644"}},
		"no volumes":               {true, nil, result{agentUser, agentUser, "--mode=0644"}},
		"a volume that is exempt":  {true, []Option{hostPath, Restricted(88)}, result{agentUser, 88, "--mode=0640"}},
		"the user's own fsGroup":   {true, []Option{pvc, ownGroup}, result{7, agentUser, "--mode=0644"}},
		"a data set is left alone": {true, []Option{pvc, Restricted(88)}, result{0, 0, "--mode=0644"}},
		"a secret is left alone":   {true, []Option{secret}, result{0, 0, "--mode=0644"}},
	} {
		r := renderer(append(c.job, delivered)...)
		pod := r.Pod(layout.Replica{Role: r.gang.Leader()}, PodOptions{Agent: Agent{RootOnlyTokens: c.old}}).Spec
		agent := pod.InitContainers[0]
		fsGroup := ptr.Deref(ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}).FSGroup, 0)
		assert.Equal(t, c.want, result{fsGroup, *agent.SecurityContext.RunAsUser, agent.Args[1]}, name)
		assert.Equal(t, c.want.user != 0, *agent.SecurityContext.RunAsNonRoot, name)
	}
}

func TestAgentKeepsTheQoSClass(t *testing.T) {
	agents := func(options ...Option) []corev1.Container {
		r := renderer(append(options, Delivered(v1.RankTableDelivery{Refresh: true}))...)
		small := corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("64Mi")}
		podOptions := PodOptions{Agent: Agent{SidecarResources: small}}
		return r.Pod(layout.Replica{Role: r.gang.Leader()}, podOptions).Spec.InitContainers
	}
	asking := func(requests, limits corev1.ResourceList) Option {
		return Container(func(c *corev1.Container) {
			maps.Copy(c.Resources.Requests, requests)
			maps.Copy(c.Resources.Limits, limits)
		})
	}
	describe := func(c corev1.Container) string {
		requests := c.Resources.Requests
		limits := c.Resources.Limits
		return fmt.Sprint(requests.Cpu(), requests.Memory(), limits.Cpu(), limits.Memory(), len(requests)+len(limits))
	}
	cpu := corev1.ResourceList{"cpu": resource.MustParse("4")}
	both := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi")}
	podLevel := Pod(func(pod *corev1.PodSpec) { pod.Resources = &corev1.ResourceRequirements{Requests: both} })

	for name, c := range map[string]struct {
		job           []Option
		init, sidecar string
	}{
		"BestEffort":      {nil, "0 0 0 0 0", "0 0 0 0 0"},
		"Burstable":       {[]Option{asking(both, cpu)}, "4 8Gi 4 0 3", "100m 64Mi 100m 0 3"},
		"Guaranteed":      {[]Option{asking(both, both)}, "4 8Gi 4 8Gi 4", "100m 64Mi 100m 64Mi 4"},
		"by limits alone": {[]Option{asking(nil, both)}, "0 0 4 8Gi 2", "0 0 100m 64Mi 2"},
		"by the pod":      {[]Option{asking(both, both), podLevel}, "0 0 0 0 0", "0 0 0 0 0"},
	} {
		got := agents(c.job...)
		assert.Equal(t, []string{c.init, c.sidecar}, []string{describe(got[0]), describe(got[1])}, name)
	}
}

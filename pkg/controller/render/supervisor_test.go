package render

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var supervised = Supervised(v1.Supervisor{})

func leaderPod(options PodOptions, job ...Option) corev1.PodSpec {
	r := renderer(job...)
	return r.Pod(layout.Replica{Role: r.gang.Leader()}, options).Spec
}

func TestSupervisorWrapsTheCommand(t *testing.T) {
	own := Container(func(c *corev1.Container) {
		c.Command = []string{"bash", "-c"}
		c.Args = []string{"train $(RANK)"}
		c.TerminationMessagePath = "tmp/why"
	})
	options := PodOptions{Version: 4, Agent: Agent{Image: "agent:1", Servers: "a:1,b:2", CA: "Q0E="}}
	pod := leaderPod(options, own, Policy(v1.FailurePolicy{InPlaceRestarts: 1}),
		Supervised(v1.Supervisor{Pipefail: true, StepPattern: `$(RANK)(?P<step>\d+)$$`}))
	training := pod.Containers[0]
	assert.Equal(t, []string{
		"/.ascendjob/supervisor/ranktable-agent", "--supervise", "--attempt=4", "--settle=10s", "--hold", "--pipefail",
		`--step-pattern=$$(RANK)(?P<step>\d+)$$$$`, "--status-dir=/.ascendjob/supervisor/status",
		"--termination-log=/tmp/why", "--token-file=/.ascendjob/token/token", "--servers=a:1,b:2", "--ca=Q0E=",
		"--", "bash", "-c",
	}, training.Command)
	assert.Equal(t, []string{"train $(RANK)"}, training.Args)
	assert.Equal(t, leaderPod(options, own).Containers[0].Env, training.Env)

	require.Len(t, pod.InitContainers, 1)
	assert.Equal(t, "agent:1", pod.InitContainers[0].Image)
	assert.Equal(t, []string{"--install=/.ascendjob/supervisor"}, pod.InitContainers[0].Args)
	assert.Equal(t, training.VolumeMounts[:1], pod.InitContainers[0].VolumeMounts)

	plain := leaderPod(options, supervised, Size(1, 0), Policy(v1.FailurePolicy{})).Containers[0].Command
	assert.Subset(t, plain, []string{"--settle=1s", "--termination-log=/dev/termination-log"})
	assert.NotContains(t, plain, "--hold")
	assert.NotContains(t, plain, "--pipefail")
}

func TestSupervisorSharesTheTokenWithTheAgent(t *testing.T) {
	pod := leaderPod(PodOptions{}, supervised, Delivered(v1.RankTableDelivery{Refresh: true}))
	var containers, volumes []string
	for _, container := range pod.InitContainers {
		containers = append(containers, container.Name)
	}
	for _, volume := range pod.Volumes {
		volumes = append(volumes, volume.Name)
	}
	// After the sidecar, the init container's requests would add to the sidecar's.
	assert.Equal(t, []string{ascend.SupervisorContainer, ascend.AgentContainer, ascend.RefreshContainer}, containers)
	assert.Equal(t, []string{ascend.SupervisorVolume, ascend.AgentTableVolume, ascend.AgentTokenVolume}, volumes)
}

func TestSupervisorChangesNoRequestsAndNoProbe(t *testing.T) {
	guaranteed := Container(func(c *corev1.Container) {
		c.Resources.Limits[corev1.ResourceCPU] = resource.MustParse("4")
		c.Resources.Limits[corev1.ResourceMemory] = resource.MustParse("8Gi")
	})
	with := leaderPod(PodOptions{}, guaranteed, supervised)
	without := leaderPod(PodOptions{}, guaranteed)
	assert.Equal(t, PodRequests(&without), PodRequests(&with))
	assert.Len(t, with.InitContainers[0].Resources.Limits, 2, "the pod stays Guaranteed")

	status := &v1.AscendJobStatus{Elastic: &v1.ElasticStatus{ProbedWorkers: 9}}
	placeholder := func(r Renderer) corev1.PodSpec { return r.Placeholder(r.ProbeGroup(status), 0).Spec }
	assert.Equal(t, placeholder(renderer(guaranteed)), placeholder(renderer(guaranteed, supervised)))
}

func TestSupervisorCanReadItsTokenBefore119(t *testing.T) {
	old := PodOptions{Agent: Agent{RootOnlyTokens: true}}
	for _, job := range [][]Option{{supervised}, {supervised, delivered}} {
		assert.EqualValues(t, agentUser, *leaderPod(old, job...).SecurityContext.FSGroup)
		assert.Nil(t, leaderPod(PodOptions{}, job...).SecurityContext)

		secret := Pod(func(pod *corev1.PodSpec) {
			pod.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}}}
		})
		pod := leaderPod(old, append(slices.Clone(job), secret)...)
		assert.Nil(t, pod.SecurityContext)
		assert.Nil(t, pod.Containers[0].SecurityContext, "the training's user never changes")
		assert.True(t, *pod.InitContainers[0].SecurityContext.RunAsNonRoot, "the copy needs no token")
	}
}

package render

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func withRay(job *v1.AscendJob) { job.Spec.Launcher = v1.LauncherRay }

// rayContainers returns the containers of the leader and of the last pod.
func rayContainers(job ...Option) (leader, last corev1.Container) {
	r := renderer(append(job, withRay)...)
	replicas := slices.Collect(r.gang.Replicas())
	container := func(replica layout.Replica) corev1.Container {
		return r.Pod(replica, PodOptions{LeaderIP: "10.0.0.9"}).Spec.Containers[0]
	}
	return container(replicas[0]), container(replicas[len(replicas)-1])
}

func TestOnlyRaysLeaderKeepsItsCommand(t *testing.T) {
	const agent = "/.ascendjob/supervisor/ranktable-agent"
	own := Container(func(c *corev1.Container) {
		c.Command = []string{"python", "$(X)"}
		c.Args = []string{"a b"}
	})
	leader, worker := rayContainers(Size(3, 8), own)
	assert.Equal(t, []string{
		agent, "--ray", "--ray-port=2222", "--ray-npus=8", "--ray-workers=3", "--termination-log=/dev/termination-log",
		"--", "python", "$(X)",
	}, leader.Command)
	assert.Equal(t, []string{"a b"}, leader.Args)
	assert.Equal(t, []string{
		agent, "--ray", "--ray-port=2222", "--ray-npus=8", "--ray-head=10.0.0.9", "--ray-index=2",
		"--termination-log=/dev/termination-log", "--",
	}, worker.Command)
	assert.Empty(t, worker.Args)

	wrapped, _ := rayContainers(Size(3, 8), own, supervised)
	assert.Equal(t, leader.Command, wrapped.Command[slices.Index(wrapped.Command, "--")+1:])
}

func TestRayGetsPortsAndLimits(t *testing.T) {
	leader, worker := rayContainers(
		Container(func(c *corev1.Container) {
			c.Ports = []corev1.ContainerPort{
				{Name: "dashboard", ContainerPort: 8000}, {Name: "ascendjob-port", ContainerPort: 6379},
			}
			c.Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("500m")}}
		}, "Master"),
		Pod(func(pod *corev1.PodSpec) {
			pod.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{
				"cpu": resource.MustParse("4"), "memory": resource.MustParse("1Ki"),
			}}
		}))
	ports := []string{"--ray-port=6379", "--ray-dashboard-port=8000"}
	assert.Subset(t, leader.Command, append(ports, "--ray-npus=0", "--ray-cpus=1", "--ray-memory=1024"))
	assert.Subset(t, worker.Command, append(ports, "--ray-cpus=4"))
}

func TestRayHasSizesButNoRanks(t *testing.T) {
	for _, c := range []struct {
		job         []Option
		nodes, npus string
	}{
		{[]Option{Size(3, 8)}, "4", "8"},
		{[]Option{Size(3, 8), Role("Master", 1, 0)}, "3", "8"},
		{[]Option{Size(3, 8), Framework("mindspore", "Scheduler")}, "4", "8"},
		{[]Option{Size(3, 0)}, "4", "0"},
		{[]Option{Size(0, 2), SoftShare(50)}, "1", "1"},
		{[]Option{Size(3, 8), Env("NNODES", "2")}, "2", "8"},
	} {
		_, last := rayContainers(c.job...)
		env := map[string]string{}
		for _, variable := range last.Env {
			env[variable.Name] = variable.Value
		}
		assert.Subset(t, env, map[string]string{"NNODES": c.nodes, "NPUS_PER_NODE": c.npus, "ASCENDJOB_POD_IP": ""})
		for _, name := range []string{"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MS_ROLE"} {
			assert.NotContains(t, env, name)
		}
	}
}

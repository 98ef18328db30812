package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// valuesOf joins the values of some variables. A variable that is set twice shows twice.
func valuesOf(container corev1.Container, names ...string) string {
	var values []string
	for _, name := range names {
		for _, variable := range container.Env {
			if variable.Name == name {
				values = append(values, variable.Value)
			}
		}
	}
	return strings.Join(values, " ")
}

func TestTorchrunVariables(t *testing.T) {
	// Each pod has its node count, rank and process count twice: for torchrun, and for scripts.
	for name, c := range map[string]struct {
		job  []Option
		want []string
	}{
		"three pods":      {nil, []string{"3 0 2 3 0 2", "3 1 2 3 1 2", "3 2 2 3 2 2"}},
		"one pod":         {[]Option{Size(0, 8)}, []string{"1 0 8 1 0 8"}},
		"unequal pods":    {[]Option{Size(1, 8), Role("Master", 1, 4)}, []string{"2 0 4 2 0 4", "2 1 8 2 1 8"}},
		"no NPUs":         {[]Option{Size(1, 0)}, []string{"2 0 1 2 0 1", "2 1 1 2 1 1"}},
		"soft share":      {[]Option{Size(0, 1), SoftShare(30)}, []string{"1 0 1 1 0 1"}},
		"a dynamic vNPU":  {[]Option{Size(0, 1), Resource("huawei.com/npu-core", 4)}, []string{"1 0 1 1 0 1"}},
		"a static vNPU":   {[]Option{Size(0, 1), Resource("huawei.com/Ascend910-4c", 1)}, []string{"1 0 1 1 0 1"}},
		"fewer processes": {[]Option{Size(0, 8), Env("NPUS_PER_NODE", "4")}, []string{"1 0 4 1 0 4"}},
		"own values": {
			[]Option{Size(0, 8), Env("NNODES", "7"), Env("PET_NODE_RANK", "5"), Env("PET_NPROC_PER_NODE", "auto")},
			[]string{"1 5 auto 7 0 8"},
		},
	} {
		var got []string
		for _, pod := range pods(append(c.job, Torchrun)...) {
			container := pod.Spec.Containers[0]
			got = append(got, valuesOf(container,
				"PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE", "NNODES", "NODE_RANK", "NPUS_PER_NODE"))
			assert.Equal(t, "10.96.0.7 2222 10.96.0.7 2222",
				valuesOf(container, "PET_MASTER_ADDR", "PET_MASTER_PORT", "MASTER_ADDR", "MASTER_PORT"), name)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestTorchrunFollowsTheCurrentSizeAndAddress(t *testing.T) {
	gang := layout.Of(Job(Torchrun, Size(7, 2), Elastic(1, 60))).WithWorkers(3)
	replica := layout.Replica{Role: gang.Worker()}
	pod := New(gang, layout.DefaultSchedulers()).Pod(replica, PodOptions{LeaderIP: "fd00::7"})
	assert.Equal(t, "4 4 [fd00::7] fd00::7",
		valuesOf(pod.Spec.Containers[0], "PET_NNODES", "NNODES", "PET_MASTER_ADDR", "MASTER_ADDR"))
}

func TestAReferenceWinsOverTheLauncher(t *testing.T) {
	from := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{Key: "processes"}}
	own := corev1.EnvVar{Name: "NPUS_PER_NODE", ValueFrom: from}
	refers := Container(func(c *corev1.Container) { c.Env = []corev1.EnvVar{own} })
	env := pods(Torchrun, refers)[0].Spec.Containers[0].Env
	assert.Equal(t, []corev1.EnvVar{own, {Name: "PET_NPROC_PER_NODE", ValueFrom: from}},
		slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return !strings.HasSuffix(v.Name, "_PER_NODE") }))
}

func TestInitContainersGetRanksAndSizes(t *testing.T) {
	own := []corev1.EnvVar{{Name: "SHARD", Value: "$(NODE_RANK)"}, {Name: "WORLD_SIZE", Value: "mine"}}
	prepares := Pod(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Name: "fetch", Env: own}} })
	assert.Equal(t, own, pods(prepares)[2].Spec.InitContainers[0].Env, "not without the launcher")

	containers := pods(prepares, Torchrun, Delivered(v1.RankTableDelivery{}))[2].Spec.InitContainers
	assert.Equal(t, "3 2 2 3 2 2 mine 10.96.0.7", valuesOf(containers[0],
		"NNODES", "NODE_RANK", "NPUS_PER_NODE", "PET_NNODES", "RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE", "MASTER_ADDR"))
	assert.Equal(t, "NODE_RANK", containers[0].Env[0].Name, "before the reference to it")
	assert.False(t, slices.ContainsFunc(containers[0].Env, named("ASCEND_VISIBLE_DEVICES")))
	assert.Empty(t, valuesOf(containers[1], "NNODES"), "the agent needs none")
}

package ascendjob

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestReferenceFromAnotherContainerIsWarnedOf(t *testing.T) {
	warnings := func(env ...corev1.EnvVar) []string {
		job := Job(Env("URL", "$(MASTER_ADDR)"), Pod(func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: "wait", Env: env}}
		}, "Worker"))
		return Rules{Schedulers: layout.DefaultSchedulers()}.check(layout.Of(job)).Warnings
	}
	reference := corev1.EnvVar{Name: "URL", Value: "tcp://$(MASTER_ADDR)"}

	got := warnings(reference)
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "[Worker].template.spec.initContainers[0].env[0]: $(MASTER_ADDR) does not expand")
	assert.Empty(t, warnings(corev1.EnvVar{Name: "MASTER_ADDR", Value: "j-master-0"}, reference))
	assert.Empty(t, warnings(corev1.EnvVar{Name: "TEXT", Value: "$$(MASTER_ADDR)"}))
}

func TestTheLaunchersVariablesGetNoWarning(t *testing.T) {
	job := Job(Torchrun, Env("NPUS_PER_NODE", "1"), Pod(func(pod *corev1.PodSpec) {
		env := []corev1.EnvVar{{Name: "SHARD", Value: "$(NODE_RANK) of $(WORLD_SIZE)"}}
		pod.InitContainers = []corev1.Container{{Name: "fetch", Env: env}}
	}))
	assert.Empty(t, Rules{Schedulers: layout.DefaultSchedulers()}.check(layout.Of(job)).Warnings)
}

//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The example's two pods get two NPUs each, because every process imports PyTorch.
func pytorchExampleRuns(t *testing.T, ns *harness.Namespace) {
	checkpoints := sharedDirectory(t)
	ns.Create(exampleJob(t, "pytorch.yaml", checkpoints,
		Resource("huawei.com/Ascend910", 2),
		// A user's image would have train.py in its working directory.
		Container(func(c *corev1.Container) { c.WorkingDir = "/code/example" })))
	log := func() string { return containerLog(ns, "demo-*", ascend.ContainerName) }
	for _, stage := range []string{"has started", "has joined"} {
		harness.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, 4, strings.Count(log(), stage), log()) })
	}
	status := ns.AwaitJob("demo", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.NotNil(t, status.CompletionTime, log())
	}).Status
	require.Equal(t, v1.JobSucceeded, status.State, log())
	for rank := range 4 {
		want := fmt.Sprintf("node=%d world=4 gradient=1.5 shm=large", rank/2)
		assert.Equal(t, want, read(t, checkpoints, fmt.Sprint("rank-", rank)))
	}
}

// One Worker crashes before the leader exits, and the other ignores SIGTERM. The supervisors would restart in place.
func leaderEndsTheJob(t *testing.T, ns *harness.Namespace) {
	const script = `trap '' TERM; touch /out/$RANK
		until [ -e /out/0 -a -e /out/1 -a -e /out/2 ]; do sleep 0.1; done
		case $RANK in
		0) until [ -e /out/crashing ]; do sleep 0.1; done ;;
		1) touch /out/crashing; exit 1 ;;
		2) sleep 3600 ;;
		esac`
	ns.Create(Job(Size(2, 1), EndsWithLeader, trainingShell(script), hostPath(sharedDirectory(t), "/out", false),
		Pod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = nil }),
		Supervised(v1.Supervisor{}), Policy(v1.FailurePolicy{InPlaceRestarts: 1})))
	assert.Empty(t, ns.AwaitState("j", v1.JobSucceeded).Status.Attempts)
	ns.AwaitPod("j-master-0", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
	})
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) { assert.Zero(t, status.HeldNPUs) })
}

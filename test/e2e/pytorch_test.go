//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// outcome is what each rank of train.py writes.
type outcome struct {
	firstStep int
	weights   string
}

// trainingShell makes every pod run a script in the training image.
func trainingShell(script string) Option {
	return Pod(func(pod *corev1.PodSpec) {
		pod.TerminationGracePeriodSeconds = new(int64(1))
		pod.Containers[0].Image = trainingImage
		pod.Containers[0].Command = []string{"bash", "-ec", script}
	})
}

// startTraining runs train.py in three pods. finish waits for them, and they must all end with the same outcome.
func startTraining(
	t *testing.T, ns *harness.Namespace, name string, more ...Option,
) (finish func() (v1.AscendJobStatus, outcome)) {
	out := sharedDirectory(t)
	options := []Option{
		Named(name), Size(2, 1), Delivered(v1.RankTableDelivery{}),
		trainingShell("python /code/train.py; exit"), // Process 1 could not kill itself.
		Env("OMP_NUM_THREADS", "1"),
		hostPath(out, "/out", false),
		hostPath(harness.Path("test", "e2e", "testdata"), "/code", true),
	}
	ns.Create(Job(append(options, more...)...))
	return func() (v1.AscendJobStatus, outcome) { return awaitTraining(t, ns, name, out) }
}

func awaitTraining(t *testing.T, ns *harness.Namespace, name, out string) (v1.AscendJobStatus, outcome) {
	job := ns.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.NotNil(t, status.CompletionTime, status.WaitingFor)
	})
	require.Equal(t, v1.JobSucceeded, job.Status.State, containerLog(ns, name+"-*", "ascend"))

	written := read(t, out, "rank-0")
	assert.Equal(t, []string{written, written}, []string{read(t, out, "rank-1"), read(t, out, "rank-2")})
	var result outcome
	_, err := fmt.Sscan(written, &result.firstStep, &result.weights)
	require.NoError(t, err)
	return job.Status, result
}

func pytorchResumes(t *testing.T, ns *harness.Namespace) {
	_, undisturbed := startTraining(t, ns, "steady")()
	assert.Zero(t, undisturbed.firstStep)

	want := outcome{firstStep: 5, weights: undisturbed.weights}
	t.Run("kill", func(t *testing.T) { resumesAfterAKill(t, ns.NewNamespace(t), want) })
	t.Run("hang", func(t *testing.T) { resumesInPlaceAfterAHang(t, ns.NewNamespace(t), want) })
}

func resumesAfterAKill(t *testing.T, ns *harness.Namespace, want outcome) {
	status, resumed := startTraining(t, ns, "killed", Policy(v1.FailurePolicy{}), Env("KILL_AT_STEP", "5"))()
	assert.Equal(t, want, resumed)
	assert.EqualValues(t, 1, status.Restarts)
	require.NotEmpty(t, status.Attempts)
	cause := status.Attempts[0].Cause
	assert.Equal(t, "killed-worker-1", cause.Pod, "and not a peer that crashed after it")
	assert.EqualValues(t, 137, cause.ExitCode)
}

// Only the last rank prints steps, and another one is stopped. The others wait for it in an all-reduce.
func resumesInPlaceAfterAHang(t *testing.T, ns *harness.Namespace, want outcome) {
	torchrun := trainingShell(`set -o pipefail; torchrun --nnodes 3 --node-rank $RANK --master-addr $MASTER_ADDR ` +
		`--master-port $MASTER_PORT /code/train.py | tee /out/log-$RANK`)
	policy := v1.FailurePolicy{
		InPlaceRestarts: 1,
		Rules:           []v1.FailureRule{{Action: v1.ActionRestart, OnCauses: []v1.CauseType{v1.CauseHung}}},
	}
	finish := startTraining(t, ns, "stopped", torchrun, Env("STOP_AT_STEP", "5"), Policy(policy),
		Supervised(v1.Supervisor{HangSeconds: new(int32(15))}), Clean(v1.CleanPodPolicyNone))
	ns.AwaitPods(3)
	pods := ns.LivePods()
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, `iteration +5/`, containerLog(ns, "stopped-*", "ascend"))
	})
	cause := ns.AwaitJob("stopped", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.NotEmpty(t, status.Attempts, "progress: %+v", status.Progress)
	}).Status.Attempts[0].Cause
	require.Equal(t, v1.CauseHung, cause.Type, cause.Message)
	assert.Equal(t, "stopped-worker-0", cause.Pod)
	assert.Equal(t, "node", cause.Node)

	status, resumed := finish()
	assert.Equal(t, want, resumed)
	assert.Equal(t, pods, ns.LivePods())
	assert.EqualValues(t, 1, status.Restarts)
	assert.True(t, status.Attempts[0].InPlace)
}

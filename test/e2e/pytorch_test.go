//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// outcome is what each rank of train.py writes.
type outcome struct {
	firstStep int
	weights   string
}

// train runs train.py in three pods, which must all end with the same outcome.
func train(t *testing.T, ns *harness.Namespace, name string, more ...Option) (v1.AscendJobStatus, outcome) {
	out := sharedDirectory(t)
	torch := os.Getenv("E2E_TORCH")
	options := []Option{
		Named(name), Size(2, 1), Delivered(v1.RankTableDelivery{}),
		shell(fmt.Sprintf("'%s/bin/python' /code/train.py; exit", torch)), // Process 1 could not kill itself.
		Env("USER", "trainer"), Env("TMPDIR", "/out"), Env("OMP_NUM_THREADS", "1"),
		hostPath(out, "/out", false),
		hostPath(torch, torch, true),
		hostPath(harness.Path("test", "e2e", "testdata"), "/code", true),
	}
	for _, libraries := range []string{"/lib", "/lib64", "/usr/lib"} { // The image has no C library.
		if _, err := os.Stat(libraries); err == nil {
			options = append(options, hostPath(libraries, libraries, true))
		}
	}
	ns.Create(Job(append(options, more...)...))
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
	_, undisturbed := train(t, ns, "steady")
	assert.Zero(t, undisturbed.firstStep)

	status, resumed := train(t, ns, "killed", Policy(v1.FailurePolicy{}), Env("KILL_AT_STEP", "5"))
	assert.Equal(t, outcome{firstStep: 5, weights: undisturbed.weights}, resumed)
	assert.EqualValues(t, 1, status.Restarts)
	require.NotEmpty(t, status.Attempts)
	cause := status.Attempts[0].Cause
	assert.Equal(t, "killed-worker-1", cause.Pod, "and not a peer that crashed after it")
	assert.EqualValues(t, 137, cause.ExitCode)
}

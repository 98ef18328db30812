//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// rayTask is what a task of testdata/verl sees. Head, Dashboard, Client and Agent say whether that port is open.
type rayTask struct {
	IsHead                         bool
	Chips                          string
	Ranks                          []string
	Head, Dashboard, Client, Agent bool
}

const allChips = "0,1,2,3,4,5,6,7"

// rayFindings has the NPUs of each node, and a task from each.
type rayFindings struct {
	NPUs  []int
	Tasks []rayTask
}

func readRayFindings(t *testing.T, checkpoints, directory string) (found rayFindings) {
	require.NoError(t, json.Unmarshal([]byte(read(t, checkpoints, directory+"/found.json")), &found))
	return found
}

func rayExample(t *testing.T, checkpoints string, more ...Option) *v1.AscendJob {
	return exampleJob(t, "ray.yaml", checkpoints, append([]Option{Env("PYTHONPATH", "/code")}, more...)...)
}

// awaitRayJob waits until the job has ended, and only the leader's pod is left.
func awaitRayJob(t *testing.T, ns *harness.Namespace, want v1.JobConditionType) v1.AscendJobStatus {
	status := ns.AwaitJob("grpo", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.NotNil(t, status.CompletionTime, status.WaitingFor)
	}).Status
	require.Equal(t, want, status.State, containerLog(ns, "grpo-*", "ascend"))
	assert.Equal(t, "grpo-master-0", ns.AwaitPods(1)[0].Name)
	return status
}

func rayExampleRuns(t *testing.T, ns *harness.Namespace) {
	checkpoints := sharedDirectory(t)
	ns.Create(rayExample(t, checkpoints))
	assert.Zero(t, awaitRayJob(t, ns, v1.JobSucceeded).Restarts)

	found := readRayFindings(t, checkpoints, "grpo")
	assert.Equal(t, []int{8, 8}, found.NPUs)
	onWorker := rayTask{Chips: allChips, Ranks: []string{}, Head: true}
	onHead := onWorker
	onHead.IsHead = true
	assert.ElementsMatch(t, []rayTask{onHead, onWorker}, found.Tasks)
}

// The second attempt has the same pods, and must form a new cluster.
func rayDriverFails(t *testing.T, ns *harness.Namespace) {
	const driver = `python3 -m verl.trainer.main_ppo "$@" ` +
		`trainer.default_local_dir=/checkpoints/$ASCENDJOB_ATTEMPT; exit 3`
	checkpoints := sharedDirectory(t)
	ns.Create(rayExample(t, checkpoints,
		Supervised(v1.Supervisor{}), Policy(v1.FailurePolicy{MaxRestarts: new(int32(1)), InPlaceRestarts: 1}),
		Container(func(c *corev1.Container) { c.Command = []string{"bash", "-ec", driver, "driver"} })))
	ns.AwaitJob("grpo", func(t *assert.CollectT, status v1.AscendJobStatus) { assert.NotEmpty(t, status.Attempts) })

	attempts := awaitRayJob(t, ns, v1.JobFailed).Attempts
	require.Len(t, attempts, 2)
	assert.True(t, attempts[0].InPlace)
	for _, attempt := range attempts {
		assert.Equal(t, "grpo-master-0", attempt.Cause.Pod)
		assert.EqualValues(t, 3, attempt.Cause.ExitCode, attempt.Cause.Message)

		found := readRayFindings(t, checkpoints, fmt.Sprint(attempt.Number))
		assert.Equal(t, []int{8, 8}, found.NPUs)
		assert.Len(t, found.Tasks, 2)
	}
}

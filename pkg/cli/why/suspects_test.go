package why

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestASuspectNodeIsNamedOnlyToItsJobs(t *testing.T) {
	crashed := func(name, node string) *v1.AscendJob {
		job := inventorytest.Job("team", name, v1.JobFailed, 2, 8)
		return inventorytest.Crash(job, "worker-0", node, 139, time.Hour)
	}
	explain := func(job *v1.AscendJob, pods ...*corev1.Pod) Explanation {
		s := newScene(job, pods...)
		s.objects = nodesWithFree(8, 8, 8, 8)
		s.add(crashed("a", "node-1"), crashed("b", "node-1"), crashed("c", "node-1"), crashed("d", "node-1"))
		return s.explain()
	}

	answer := explain(crashed("a", "node-1"))
	require.Len(t, answer.SuspectNodes, 1)
	assert.Contains(t, textOf(answer), "4 different jobs began on node-1")
	assert.Contains(t, textOf(answer), "`kubectl drain node-1 ")
	assert.Contains(t, answer.Advice, "Other jobs have also failed on node-1")

	runs := inventorytest.Job("team", "runs", v1.JobRunning, 1, 8)
	assert.Len(t, explain(runs, inventorytest.Pod(runs, "master-0", "node-1", allChips...)).SuspectNodes, 1)

	answer = explain(crashed("e", "node-2"))
	assert.Empty(t, answer.SuspectNodes)
	assert.NotContains(t, answer.Advice, "Other jobs")
}

func TestARestartDoesNotSayToWaitForALostNode(t *testing.T) {
	job := inventorytest.Job("team", "j", v1.JobRestarting, 1, 8)
	pod := inventorytest.Pod(job, "master-0", "node-1", allChips...)
	pod.DeletionTimestamp = &job.CreationTimestamp
	assert.Regexp(t, `^Wait\. `, newScene(job, pod).explain().Advice)

	fixture.Disrupt(pod, "DeletionByTaintManager", time.Time{})
	assert.Regexp(t, "^Waiting will not help.*delete pod j-master-0 --force", newScene(job, pod).explain().Advice)

	job.Spec.FailurePolicy = &v1.FailurePolicy{TerminationTimeoutSeconds: new(int32(60))}
	assert.Regexp(t, `^Wait\. `, newScene(job, pod).explain().Advice)
}

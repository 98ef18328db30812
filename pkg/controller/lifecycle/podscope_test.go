package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func podScope(policy v1.FailurePolicy) Option {
	policy.RestartScope = v1.RestartScopePod
	return Policy(policy)
}

func TestScopePod(t *testing.T) {
	w := running(t, podScope(v1.FailurePolicy{
		Rules: []v1.FailureRule{{Action: v1.ActionFailJob, OnExitCodes: []int32{42}}},
	}))
	w.terminate(w0)
	w.exit(1, w1)
	w.finishDeletions()
	assert.Equal(t, "master-0:0 worker-0:1 worker-1:1 Service PodGroup", w.objects())
	assert.Equal(t, "0: RestartUncounted PodDeleted worker-0", w.history(),
		"a peer that crashes meanwhile is part of it")
	w.runAll()
	w.exit(1, m0)
	assert.Equal(t, "1: RestartUncounted PodDeleted worker-0, Restart PodFailed master-0", w.history(),
		"an old pod's failure counts once the job is whole")
	w.exit(42, w0)
	assert.Equal(t, v1.JobFailed, w.job.Status.State)
}

func TestReplacementsAndTheirClockWaitForALostNode(t *testing.T) {
	w := running(t, podScope(v1.FailurePolicy{
		MaxRestarts:               ptr.To[int32](0),
		StartTimeoutSeconds:       ptr.To[int32](60),
		TerminationTimeoutSeconds: ptr.To[int32](300),
	}))
	targeted(w1, "DeletionByTaintManager", 0)(w)
	w.terminate(w1)
	w.exit(1, m0)
	w.wait(299 * time.Second)
	assert.Equal(t, "worker-0:0 worker-1:0 Service PodGroup", w.objects())
	assert.Contains(t, w.job.Status.WaitingFor, "pod j-worker-1 is terminating")
	w.wait(time.Second)
	w.wait(59 * time.Second)
	w.runAll()
	assert.Equal(t, "master-0:1 worker-0:0 worker-1:1 Service PodGroup", w.objects())
	assert.Equal(t, "0: RestartUncounted NodeLost worker-1", w.history())
}

func TestAQuorumOfSurvivorsIsExcusedForAWhile(t *testing.T) {
	w := running(t, podScope(v1.FailurePolicy{}), Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)}))
	w.delete(w1)
	w.wait(2 * time.Second)
	w.exit(1, m0)
	assert.Equal(t, "0: RestartUncounted PodDeleted worker-1", w.history())
	w.run(m0)
	w.wait(CorrectionPeriod)
	assert.Equal(t, v1.JobRunning, w.job.Status.State)
}

func TestASurvivorsEvictionCorrectsALaterAttempt(t *testing.T) {
	w := running(t, podScope(v1.FailurePolicy{}))
	w.delete(w0)
	w.runAll()
	w.wait(time.Hour)
	crashed(m0, 1, 0)(w)
	w.settle()
	targeted(w1, "EvictionByEvictionAPI", 1)(w)
	w.terminate(w1)
	assert.Equal(t, "0: RestartUncounted PodDeleted worker-0, RestartUncounted PodDisrupted worker-1", w.history())
}

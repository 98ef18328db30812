package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// quotaGate stands in front of Volcano, and admits no job that it has evicted.
type quotaGate struct {
	gate.Gate
	quota gate.Quota
}

func (g quotaGate) Quota() gate.Quota { return g.quota }

func (g quotaGate) Admit(request gate.Request) gate.Result {
	if g.quota.Eviction != nil {
		return gate.Result{Wait: gate.Wait{Reason: v1.WaitingKueueQuota, Message: "no quota"}}
	}
	return g.Gate.Admit(request)
}

func TestAnEvictionIsRecordedOnceAndCostsNoRestart(t *testing.T) {
	noRestarts := fixture.Policy(v1.FailurePolicy{MaxRestarts: new(int32)})
	for _, policy := range []fixture.Option{fixture.Backoff(1), noRestarts} {
		w := running(t, policy)
		w.slowDeletion = true
		for round := 1; round <= 3; round++ {
			w.quota.Eviction = &gate.Eviction{Reason: "Preempted", Message: "for another team"}
			w.settle()
			w.finishDeletions()
			assert.Empty(t, w.pods)
			assert.Equal(t, v1.WaitingKueueQuota, w.job.Status.WaitingReason)
			require.Len(t, w.job.Status.Attempts, round)
			cause := w.job.Status.Attempts[round-1].Cause
			assert.Equal(t, v1.Cause{
				Type: v1.CauseEvicted, Reason: "Preempted", Message: "for another team", Time: cause.Time,
			}, cause)

			w.quota.Eviction = nil
			w.settle()
			w.runAll()
			assert.Equal(t, v1.JobRunning, w.job.Status.State)
			assert.Zero(t, w.job.Status.Restarts)
		}
	}
}

func TestAFinishedJobKeepsNoRunningPodUnderAQuota(t *testing.T) {
	for isCounted, want := range map[bool]int{false: 3, true: 1} {
		w := running(t, fixture.Clean(v1.CleanPodPolicyNone))
		w.quota.IsCounted = isCounted
		fixture.Exit(w.pods["j-worker-0"], 1)
		w.settle()
		require.Equal(t, v1.JobFailed, w.job.Status.State)
		assert.Len(t, w.pods, want)
		assert.Contains(t, w.pods, "j-worker-0")
	}
}

func TestAPendingSuspensionReplacesThePodsOfAResumedJob(t *testing.T) {
	w := running(t)
	w.job.Status.SuspensionPending = true
	w.edit(fixture.PodAnnotation("new", "placement"), fixture.Scheduling(v1.SchedulingPolicy{Queue: "other"}))
	assert.Empty(t, w.pods)
	assert.Equal(t, "other", w.Volcano.PodGroup.Spec.Queue)
	w.setPhase(scheduling.PodGroupInqueue)
	assert.Equal(t, "placement", w.pods["j-master-0"].Annotations["new"])
	assert.False(t, w.job.Status.SuspensionPending)
}

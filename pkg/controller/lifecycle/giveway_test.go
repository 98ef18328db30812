package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// awaitGivingWay syncs the job only when it asks for that, and returns how long it took to give way.
func (w *world) awaitGivingWay() time.Duration {
	start := w.Now
	for len(w.job.Status.AvoidedNodes) > 0 {
		require.False(w.t, w.last.RequeueAt.IsZero())
		w.wait(w.last.RequeueAt.Sub(w.Now))
	}
	return w.Now.Sub(start).Round(time.Second)
}

func TestAvoidanceGivesWay(t *testing.T) {
	startTimeout := func(policy *v1.FailurePolicy) { policy.StartTimeoutSeconds = new(int32(20)) }
	for name, c := range map[string]struct {
		policy Option
		event  step
		after  time.Duration
	}{
		"the scheduler finds no room": {patient(avoidAfter(1)), (*world).findNoRoom, 30 * time.Second},
		"the scheduler says nothing":  {patient(avoidAfter(1)), then, 4 * time.Minute},
		"a short start timeout":       {patient(avoidAfter(1), startTimeout), then, 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.policy)
			w.crashOn("a", w0)
			w.play(c.event)
			assert.Contains(t, w.job.Status.WaitingFor, "; the job avoids a, and stops that within 4 minutes")

			assert.Equal(t, c.after, w.awaitGivingWay())
			assert.Equal(t, replacedOnce, w.objects())
			assert.Empty(t, w.keptOff())
			assert.NotContains(t, w.job.Status.WaitingFor, "avoids")
			assert.Len(t, w.warnings("NodeAvoidancePaused"), 1)
			w.wait(19 * time.Second)
			w.runAll()
			assert.Equal(t, "1: Restart PodFailed worker-0", w.history())
			assert.Equal(t, v1.JobRunning, w.job.Status.State)
		})
	}
}

func TestGivingWayKeepsThePodsThatHaveNodes(t *testing.T) {
	for _, policy := range []Option{patient(avoidAfter(1)), patient(avoidAfter(1), singlePods)} {
		w := running(t, policy)
		w.crashOn("a", w0)
		if w.Gang.RestartsAsGang() {
			w.run(m0, w1)
		}
		before := w.uids()
		w.findNoRoom()
		w.awaitGivingWay()
		assert.NotEqual(t, before["j-worker-0"], w.uids()["j-worker-0"])
		before["j-worker-0"] = w.uids()["j-worker-0"]
		assert.Equal(t, before, w.uids())
		assert.Equal(t, "1: Restart PodFailed worker-0", w.history())

		w.runAll()
		w.delete(w1)
		assert.Len(t, w.job.Status.Attempts, 2, "a real loss is still noticed")
	}
}

func TestAJobWithoutASpareNodeSeldomStalls(t *testing.T) {
	w := running(t, patient())
	var stalls []time.Duration
	for start := w.Now; w.Now.Sub(start) < 20*time.Hour; {
		w.crashOn("a", w0)
		if len(w.keptOff()) > 0 {
			stalls = append(stalls, w.Now.Sub(start).Truncate(time.Hour))
			w.findNoRoom()
			w.awaitGivingWay()
		}
	}
	assert.Equal(t, []time.Duration{0, time.Hour, 3 * time.Hour, 7 * time.Hour, 15 * time.Hour}, stalls)
}

func TestTurningAvoidanceOffFreesTheWaitingPods(t *testing.T) {
	w := running(t, patient(avoidAfter(1)))
	w.crashOn("a", w0)
	w.edit(patient(avoidAfter(0)))
	assert.Equal(t, replacedOnce, w.objects())
	assert.Empty(t, w.keptOff())
	assert.Equal(t, "1: Restart PodFailed worker-0", w.history())
}

func TestAnElasticJobGivesWayBeforeItShrinks(t *testing.T) {
	w := running(t, Size(3, 2), Elastic(1, 1), patient(avoidAfter(1)))
	w.crashOn("a", w0)
	for len(w.keptOff()) > 0 {
		require.Empty(t, w.schedule(time.Second, 4, 3))
	}
	assert.Equal(t, []int32{3}, w.schedule(time.Minute, 4, 4))
	assert.Equal(t, "1: Restart PodFailed worker-0", w.history())
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestOnlyATrainingThatIsUnderWayMustShowSteps(t *testing.T) {
	// These are what a supervisor reports after an evaluation's bar, and after a bar without a label that is full.
	for name, step := range map[string]int64{"an evaluation": 0, "a count that has ended": 1000} {
		showBar := func(w *supervisedWorld) {
			w.pass(time.Second, func() {
				w.of("worker-1").step = step - 1
				w.train()
			})
		}
		t.Run(name+" does not end the start", func(t *testing.T) {
			w := supervised(t, watchful)
			showBar(w)
			w.requireHangAfter(startAfter)
		})
		t.Run(name+" leaves the job to its output", func(t *testing.T) {
			w := supervised(t, watchful, fixture.Policy(v1.FailurePolicy{InPlaceRestarts: 1}))
			logLoss := func() { w.of("master-0").print(w.Now) }
			showBar(w)
			w.pass(3*startAfter, logLoss)
			require.Zero(t, w.countEvents("Hung"))
			w.crash("worker-0", 1)
			w.pass(3*startAfter, logLoss)
			require.Zero(t, w.countEvents("Hung"), "the next attempt need not show the bar")
			w.requireHangAfter(hangAfter)
		})
	}
	t.Run("a job can work after its last step", func(t *testing.T) {
		withPattern := watchful
		withPattern.StepPattern = `step (?P<step>\d+)/(?P<total>\d+)`
		w := supervised(t, withPattern)
		w.pass(1000*time.Second, w.train)
		w.pass(3*startAfter, func() { w.of("master-0").print(w.Now) })
		require.Zero(t, w.countEvents("Hung"))
		w.requireHangAfter(hangAfter)
	})
}

func TestAPodThatJoinsAJobHasTheLimitOfAStart(t *testing.T) {
	w := supervised(t, watchful, podScope(v1.FailurePolicy{}))
	w.pass(10*time.Minute, w.train)
	w.delete("worker-0")
	w.pass(10 * time.Second)
	w.runAll()
	w.exchange()
	require.Equal(t, v1.JobRunning, w.job.Status.State)
	w.pass(startAfter - time.Second)
	assert.Zero(t, w.countEvents("Hung"), "the steps of the other pods are from before the restart")
	w.pass(time.Second, w.train)
	w.requireHangAfter(hangAfter)
}

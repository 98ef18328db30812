package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// awaitAllPods lets time pass until the job has its three pods again, and returns how many seconds that took.
func (w *world) awaitAllPods() int {
	began := w.Now
	for len(w.pods) < 3 {
		require.Contains(w.t, w.job.Status.WaitingFor, "a back-off of ")
		require.Equal(w.t, v1.WaitingBackOff, w.job.Status.WaitingReason)
		w.wait(w.last.RequeueAt.Sub(w.Now))
	}
	return int(w.Now.Sub(began) / time.Second)
}

func TestAJobWithoutAPolicyBacksOff(t *testing.T) {
	for name, fail := range map[string]func(*world){
		"one pod is killed":   func(w *world) { w.exit(137, "worker-0") },
		"all pods are killed": func(w *world) { w.exit(137, "master-0", "worker-0", "worker-1") },
		"one pod is deleted":  func(w *world) { w.delete("worker-0") },
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, Restart(v1.RestartPolicyExitCode))
			var delays []int
			for i := range 13 {
				if i == 11 {
					w.wait(earlyCrashPeriod)
				}
				fail(w)
				delays = append(delays, w.awaitAllPods())
				w.runAll()
				assert.Empty(t, w.job.Status.WaitingFor)
			}
			assert.Equal(t, []int{0, 0, 0, 0, 1, 2, 4, 8, 16, 60, 60, 0, 0}, delays)
			assert.EqualValues(t, 13, w.job.Status.Restarts)
		})
	}
}

func TestShortStartTimeoutsBackOff(t *testing.T) {
	w := running(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](1), MaxRestarts: ptr.To[int32](100)}))
	w.wait(earlyCrashPeriod)
	w.exit(1, "worker-0")
	var delays []int
	for range 4 {
		w.wait(time.Second)
		delays = append(delays, w.awaitAllPods())
	}
	assert.Equal(t, []int{0, 1, 2, 4}, delays)
}

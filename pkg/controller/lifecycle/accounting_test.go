package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// The job of these tests has three pods with two chips each.

func (w *world) spent() v1.NPUSeconds { return usage.At(&w.job.Status, w.Now).NPUSeconds }

// bound puts the pods that have no node on one, where they do not run yet.
func bound(w *world) {
	for _, pod := range w.pods {
		if pod.Spec.NodeName == "" {
			pod.Spec.NodeName = "node"
			pod.Status.StartTime = &metav1.Time{Time: w.Now}
		}
	}
}

// started runs the pods without a sync.
func started(w *world) {
	for _, pod := range w.pods {
		if pod.Status.Phase == corev1.PodPending {
			w.start(pod)
			pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.Now)
		}
	}
}

func admitted(w *world) { w.setPhase(scheduling.PodGroupInqueue) }

// lasts syncs the job, and then lets some seconds pass.
func lasts(count int32) step {
	return func(w *world) {
		w.settle()
		w.wait(seconds(count))
	}
}

// unwatched lets some seconds pass while the controller is down.
func unwatched(count int32) step {
	return func(w *world) {
		w.Now = w.Now.Add(seconds(count))
		w.ActiveSince = w.Now
	}
}

func TestTimeIsAccountedForOverAllAttempts(t *testing.T) {
	w := newWorld(t, rules())
	w.slowDeletion = true
	w.play(lasts(7), admitted, lasts(3), bound, lasts(10), started, lasts(100))
	assert.Equal(t, v1.NPUSeconds{Starting: 60, Running: 600}, w.spent())
	assert.Equal(t, v1.NPUSeconds{Starting: 60}, *w.job.Status.NPUSeconds, "nothing is written while the job runs")

	w.play(crashed(w0, 1, 0), lasts(5), (*world).finishDeletions, lasts(20), bound, lasts(10), started, lasts(100))
	assert.Equal(t, v1.NPUSeconds{Starting: 60, Running: 1200, Restarting: 4*5 + 60}, w.spent())

	w.edit(Suspended(true))
	w.play(lasts(5), (*world).finishDeletions, lasts(1000))
	assert.Nil(t, w.job.Status.UsageInterval)
	w.edit(Suspended(false))
	w.play(lasts(4), admitted, bound, lasts(10), started, lasts(100), crashed(m0, 0, 0), lasts(10))
	w.exit(0, w0, w1)

	require.Equal(t, v1.JobSucceeded, w.job.Status.State)
	assert.Nil(t, w.job.Status.UsageInterval)
	assert.Equal(t, v1.NPUSeconds{Starting: 120, Running: 1840, Restarting: 110}, *w.job.Status.NPUSeconds)
	assert.EqualValues(t, 7+3+20+4, w.job.Status.QueuedSeconds)
}

func TestChipsThatAreKeptAfterTheEndAreUnknown(t *testing.T) {
	w := running(t, Clean(v1.CleanPodPolicyNone))
	w.play(lasts(100), crashed(w0, 1, 0), lasts(50), vanished(m0), vanished(w1))
	require.Equal(t, v1.JobFailed, w.job.Status.State)
	assert.Equal(t, v1.NPUSeconds{Running: 600, Unknown: 200}, *w.job.Status.NPUSeconds)
	assert.Nil(t, w.job.Status.UsageInterval)
}

func TestRoundingErrorsDoNotAddUp(t *testing.T) {
	w := running(t, patient())
	for range 100 {
		w.wait(earlyCrashPeriod + 700*time.Millisecond)
		w.play(crashed(w0, 1, 0), then, bound, then, later(300*time.Millisecond), started)
	}
	// One of the two always ends on a full second, so rounding to seconds would give 600 for the restarts.
	assert.InDelta(t, 100*6*0.3, w.spent().Restarting, 100*0.5)
	assert.EqualValues(t, 100*6*601, w.spent().Running+w.spent().Restarting)
}

func TestTimeDuringAnOutage(t *testing.T) {
	runs := []step{bound, started, lasts(100)}
	for name, c := range map[string]struct {
		before, during []step
		want           v1.NPUSeconds
	}{
		"nothing changes": {runs, nil, v1.NPUSeconds{Running: 6 * 130}},
		"a crash":         {runs, []step{crashed(w0, 1, 0)}, v1.NPUSeconds{Running: 6 * 110, Restarting: 4 * 20}},
		"the job succeeds": {
			runs, []step{crashed(m0, 0, 5), crashed(w0, 0, 0), crashed(w1, 0, 0)},
			v1.NPUSeconds{Running: 2*105 + 4*110},
		},
		"the pods start": {
			nil, []step{bound, unwatched(5), started}, v1.NPUSeconds{Starting: 6 * 5, Running: 6 * 20},
		},
		"a pod goes without a trace": {runs, []step{vanished(w0)}, v1.NPUSeconds{Unknown: 6 * 130}},
	} {
		w := newWorld(t, rules())
		w.play(admitted)
		w.play(c.before...)
		w.play(append(append([]step{unwatched(10)}, c.during...), unwatched(20))...)
		assert.Equal(t, c.want, w.spent(), name)
	}
}

func TestTheTimeBeforeATakeoverIsUnknown(t *testing.T) {
	forget := func(w *world) { w.job.Status = withoutUsage(w.job.Status) }
	w := newWorld(t)
	w.play(admitted, bound, started, lasts(100), forget, lasts(10))
	assert.Equal(t, v1.NPUSeconds{Unknown: 600, Running: 60}, w.spent())

	w.exit(0, m0, w0, w1)
	w.play(forget, lasts(10))
	assert.Nil(t, w.job.Status.NPUSeconds, "a job that had finished is not written")
}

func withoutUsage(status v1.AscendJobStatus) v1.AscendJobStatus {
	status.NPUSeconds = nil
	status.QueuedSeconds = 0
	status.UsageInterval = nil
	return status
}

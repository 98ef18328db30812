package lifecycle

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const reapply = "May have been edited since, so apply its manifest again"

// restore puts a stale backup of the job in its place, as accept-store does.
func (w *world) restore(backup *v1.AscendJob) []string {
	since := SinceBackup{
		Pods:      w.Pods,
		Gate:      w.Volcano,
		Scheduler: w.Volcano.Scheduler(),
		Grouped:   true,
		Edited:    backup.Generation != w.job.Generation,
		Now:       w.Now,
	}
	w.job = backup
	notes := Restore(w.job, since)
	w.settle()
	return notes
}

func (w *world) admitAndRun() {
	w.setPhase(scheduling.PodGroupInqueue)
	w.runAll()
}

func TestRestoreKeepsThePodsAndSaysHow(t *testing.T) {
	for name, c := range map[string]struct {
		options       []Option
		before, since func(*world)
		notes         []string
	}{
		"nothing has happened": {
			options: []Option{Deadline(7200), TTL(0), Clean(v1.CleanPodPolicyAll)},
			since:   func(*world) {},
		},
		"restarted": {
			options: []Option{Policy(v1.FailurePolicy{})},
			since: func(w *world) {
				w.exit(1, "worker-0")
				w.runAll()
			},
			notes: []string{"Has restarted since, and goes on in attempt 1"},
		},
		"deadline raised": {
			options: []Option{Deadline(60)},
			since: func(w *world) {
				w.edit(Deadline(9000))
				w.wait(time.Hour)
			},
			notes: []string{"Loses its activeDeadlineSeconds of 60", reapply},
		},
		"resumed": {
			before: func(w *world) { w.edit(Suspended(true)) },
			since: func(w *world) {
				w.edit(Suspended(false))
				w.admitAndRun()
			},
			notes: []string{"Has been resumed since, and stays so", reapply},
		},
		"scaled up": {
			since: func(w *world) {
				w.edit(Size(5, 2))
				w.admitAndRun()
			},
			notes: []string{
				"Keeps the 5 Workers that it has, in place of 2", "Has restarted since, and goes on in attempt 1",
				reapply,
			},
		},
		"scaled below its old minimum": {
			options: []Option{Elastic(2, 60)},
			since: func(w *world) {
				w.edit(Elastic(1, 60), Size(1, 2))
				w.admitAndRun()
			},
			notes: []string{
				"Keeps the 1 Workers that it has, in place of 2", "Has restarted since, and goes on in attempt 1",
				reapply,
			},
		},
		"clean-up called off, and then failed": {
			options: []Option{TTL(1), Clean(v1.CleanPodPolicyAll)},
			since: func(w *world) {
				w.edit(TTL(9000), Clean(v1.CleanPodPolicyNone))
				w.exit(1, "worker-0")
			},
			notes: []string{
				"Has ended or been deleted since, and is marked Failed", "Loses its ttlSecondsAfterFinished of 1",
				"Gets the cleanPodPolicy None, in place of All",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.options...)
			if c.before != nil {
				c.before(w)
			}
			backup := w.job.DeepCopy()
			c.since(w)
			pods := maps.Clone(w.pods)
			group := w.Volcano.PodGroup
			state := w.job.Status.State

			assert.Equal(t, c.notes, w.restore(backup))
			w.wait(time.Hour)
			assert.Equal(t, pods, w.pods)
			assert.Same(t, group, w.Volcano.PodGroup)
			assert.Equal(t, state, w.job.Status.State)
			assert.Equal(t, len(pods), layout.Of(w.job).Pods())
			assert.False(t, w.deleted)
		})
	}
}

func TestRestoreNamesWhatTheControllerWillDo(t *testing.T) {
	w := running(t, Deadline(60))
	backup := w.job.DeepCopy()
	w.Now = w.Now.Add(time.Hour) // The server is down meanwhile.
	assert.Equal(t, []string{
		"Will be Failed (the job was active for longer than its deadline of 60 seconds)", "Will lose 3 of its 3 pods",
		"Will lose its PodGroup",
	}, w.restore(backup))
	assert.Empty(t, w.pods)
}

func TestResumedJobKeepsItsPlaceInTheQueue(t *testing.T) {
	w := newWorld(t, Suspended(true))
	backup := w.job.DeepCopy()
	w.edit(Suspended(false))
	group := w.Volcano.PodGroup
	assert.Equal(t, []string{"Has been resumed since, and stays so", reapply}, w.restore(backup))
	assert.Same(t, group, w.Volcano.PodGroup)
}

func TestJobThatWaitsForKueueIsNotTakenForEnded(t *testing.T) {
	for hasWorkload, isFinished := range map[bool]bool{true: false, false: true} {
		w := newWorld(t)
		w.Volcano.PodGroup = nil
		Restore(w.job, SinceBackup{Gate: w.Volcano, HasWorkload: hasWorkload, Now: w.Now})
		assert.Equal(t, isFinished, w.job.Status.CompletionTime != nil)
	}
}

func TestSuspendedRecordLeavesNewerPodsAlone(t *testing.T) {
	w := running(t)
	w.edit(Suspended(true))
	backup := w.job.DeepCopy()
	w.edit(Suspended(false))
	w.admitAndRun()
	pods := maps.Clone(w.pods)

	// Without accept-store, as for a backup from a release whose sequence number did not rise with an edit.
	w.job = backup
	w.settle()
	assert.Contains(t, w.job.Status.WaitingFor, "newer than its suspension")
	w.edit(Suspended(false))
	assert.Equal(t, v1.JobRunning, w.job.Status.State)
	assert.Equal(t, pods, w.pods)
	assert.NotNil(t, w.Volcano.PodGroup)
}

package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// admitAndPlace admits the job, and runs its pods if they fit. It reports whether it has run them.
func (w *world) admitAndPlace(places int) bool {
	w.setPhase(scheduling.PodGroupInqueue)
	if len(w.pods) > 0 && len(w.pods) <= places && w.job.Status.State != v1.JobRunning {
		w.runAll()
		return true
	}
	for _, pod := range w.pods {
		if pod.Spec.NodeName == "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
		}
	}
	return false
}

// schedule plays a Volcano that admits by one number of pods and places by another, for a time. It
// returns each size with which the job came to run.
func (w *world) schedule(d time.Duration, admits, places int) (sizes []int32) {
	for end := w.Now.Add(d); w.Now.Before(end); w.wait(time.Second) {
		group := w.Volcano.PodGroup
		if group == nil {
			w.Volcano.Probe.Status.Phase = scheduling.PodGroupPending
			continue
		}
		group.Status.Conditions = []scheduling.PodGroupCondition{w.unschedulable("NotEnoughResources", "no room", 0)}
		if int(group.Spec.MinMember) > admits {
			w.setPhase(scheduling.PodGroupPending)
		} else if w.admitAndPlace(places) {
			sizes = append(sizes, *w.job.Status.Workers)
		}
		if probe := w.Volcano.Probe; probe != nil && len(w.pods)+int(probe.Spec.MinMember) <= admits {
			probe.Status.Phase = scheduling.PodGroupInqueue
			w.settle()
			if w.last.Probe == ProbeFill && len(w.pods)+int(probe.Spec.MinMember) <= places {
				probe.Status.Phase = scheduling.PodGroupRunning
			}
		}
	}
	return sizes
}

func TestElasticJobFollowsCapacity(t *testing.T) {
	w := newWorld(t, Size(7, 2), Elastic(2, 60), rules())
	assert.Empty(t, w.schedule(5*time.Minute, 6, 6), "the first attempt waits for its full size")
	assert.Equal(t, []int32{7}, w.schedule(time.Second, 8, 8))

	w.delete(w0)
	assert.Empty(t, w.schedule(59*time.Second, 5, 5))
	assert.EqualValues(t, 7, *w.job.Status.Workers)
	assert.Equal(t, []int32{4}, w.schedule(5*time.Minute, 5, 5), "the largest that can be placed")
	assert.EqualValues(t, 7, *w.job.Status.DesiredWorkers)
	assert.Empty(t, w.schedule(5*time.Minute, 100, 5), "room that is admitted but cannot be used")
	assert.Equal(t, v1.JobRunning, w.job.Status.State)

	assert.Equal(t, []int32{5}, w.schedule(3*time.Minute, 6, 6))
	assert.Equal(t, int32(7), slices.Max(w.schedule(3*time.Minute, 8, 8)))
	assert.Nil(t, w.Volcano.Probe)
	assert.Nil(t, w.job.Status.Elastic)
	assert.Zero(t, w.job.Status.Restarts)

	w.delete(w0)
	assert.Empty(t, w.schedule(5*time.Minute, 100, 2), "never below its minimum")
	assert.Equal(t, []int32{2}, w.schedule(time.Second, 3, 3))
	assert.Equal(t, v1.CausePodDeleted, w.job.Status.Attempts[len(w.job.Status.Attempts)-1].Cause.Type,
		"sizes that never ran are not recorded")
}

func TestElasticJobKeepsItsBlocksWhole(t *testing.T) {
	w := running(t, Size(7, 2), Annotation("sp-block", "4"), Elastic(1, 10), rules())
	w.delete(w0)
	assert.Equal(t, []int32{3}, w.schedule(2*time.Minute, 5, 5))
}

func TestAShrunkJobKeepsRunningWhenMoreWorkersAreRequested(t *testing.T) {
	w := running(t, Size(3, 2), Elastic(1, 10), rules())
	w.delete(w0)
	assert.Equal(t, []int32{2}, w.schedule(time.Minute, 3, 3))
	w.edit(Size(5, 2))
	assert.Empty(t, w.schedule(time.Minute, 3, 3))
	w.edit(Size(2, 2))
	assert.Equal(t, v1.JobRunning, w.job.Status.State)
	assert.Nil(t, w.job.Status.Elastic)
}

// shrunkAndProbing returns a job of 3 Workers that runs with 2, at the moment that its probe is placed.
func shrunkAndProbing(t *testing.T) *world {
	w := running(t, Size(3, 2), Elastic(1, 60), rules())
	w.delete(w0)
	require.Equal(t, []int32{2}, w.schedule(100*time.Second, 3, 3))
	w.placeNextProbe()
	return w
}

func (w *world) placeNextProbe() (after time.Duration) {
	for ; w.Volcano.Probe == nil; after += time.Second {
		require.Less(w.t, after, 2*time.Hour)
		w.wait(time.Second)
	}
	w.Volcano.Probe.Status.Phase = scheduling.PodGroupRunning
	return after
}

func TestAGrownJobHasItsTurnOnceItsOldPodsHaveGone(t *testing.T) {
	w := shrunkAndProbing(t)
	w.slowDeletion = true
	w.setPhase(scheduling.PodGroupPending)
	w.wait(30 * time.Second)
	w.finishDeletions()
	assert.Equal(t, []int32{3}, w.schedule(time.Second, 4, 4))
}

func TestProbesThatMisleadAreAskedEverLessOften(t *testing.T) {
	w := shrunkAndProbing(t)
	for _, pause := range []time.Duration{15 * time.Minute, 30 * time.Minute, time.Hour} {
		w.settle()
		require.Equal(t, []int32{2}, w.schedule(time.Minute, 100, 3))
		assert.InDelta(t, pause, w.placeNextProbe(), float64(time.Minute))
	}
}

func TestOnlyLackOfCapacityOrQuotaShrinksAJob(t *testing.T) {
	rejected := func(message string) step {
		return func(w *world) { w.CreateError = NewCreateError(ascend.ReasonPodFailed, message) }
	}
	unscheduled := func(reason, message string) step {
		return func(w *world) {
			for _, pod := range w.pods {
				pod.Status.Conditions = []corev1.PodCondition{{
					Type:    corev1.PodScheduled,
					Status:  "False",
					Reason:  reason,
					Message: message,
				}}
			}
		}
	}
	unschedulable := func(reason, message string, ago time.Duration) step {
		return func(w *world) {
			w.Volcano.PodGroup.Status.Conditions = []scheduling.PodGroupCondition{w.unschedulable(reason, message, ago)}
		}
	}
	for name, c := range map[string]struct {
		// state is played once a second.
		state   step
		shrinks bool
	}{
		"a webhook is down": {rejected("failed calling webhook"), false},
		"the queue is closed": {
			func(w *world) { w.Volcano.Queue.Status.State = scheduling.QueueStateClosed }, false,
		},
		"the job is invalid":          {unschedulable("JobValidateFailed", "bad sp-block", 0), false},
		"the scheduler is down":       {unschedulable("NotEnoughResources", "no room", time.Hour), false},
		"the server keeps restarting": {func(w *world) { w.ActiveSince = w.Now }, false},
		"others are being evicted": {
			unschedulable("NotEnoughResources", "4/4 tasks in gang unschedulable: 4 Pipelined, 4 minAvailable", 0),
			false,
		},
		"its pods are gated":  {unscheduled("SchedulingGated", ""), false},
		"a volume is missing": {unscheduled("Unschedulable", `persistentvolumeclaim "data" not found`), false},
		"no node fits":        {unscheduled("Unschedulable", "Insufficient cpu"), true},
		"there is no room": {
			unschedulable("NotEnoughResources", "4/4 tasks in gang unschedulable: 4 Pending", 0), true,
		},
		"a quota refuses":  {rejected("exceeded quota: q, requested: 2"), true},
		"a quota is short": {func(w *world) { w.Quotas.All = quotaOf(npuQuota, 0, 7) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, Size(3, 2), Elastic(1, 10), rules())
			clear(w.pods)
			for range 300 {
				c.state(w)
				w.wait(time.Second)
			}
			assert.Equal(t, c.shrinks, *w.job.Status.Workers < 3)
		})
	}
}

func TestSlowSchedulingRoundsCostNoSize(t *testing.T) {
	const round = 14 * time.Second
	w := running(t, Size(3, 2), Elastic(1, 1), rules())
	w.Volcano.PodGroup.Status.Phase = scheduling.PodGroupPending
	w.delete(w0)
	w.wait(2 * round)
	w.setPhase(scheduling.PodGroupInqueue)
	w.wait(2 * round)
	assert.Len(t, w.pods, 4)

	w = shrunkAndProbing(t)
	probe := w.Volcano.Probe
	probe.Status.Phase = ""
	w.wait(round)
	probe.Status.Phase = scheduling.PodGroupInqueue
	w.wait(2 * round)
	assert.Same(t, probe, w.Volcano.Probe)
}

func TestAProbeWaitsForThePodsThatWereEvictedForIt(t *testing.T) {
	w := shrunkAndProbing(t)
	probe := w.Volcano.Probe
	probe.Status = scheduling.PodGroupStatus{
		Phase: scheduling.PodGroupInqueue,
		Conditions: []scheduling.PodGroupCondition{
			w.unschedulable("NotEnoughResources",
				"1/1 tasks in gang unschedulable: pod group is not ready, 1 Pipelined, 1 minAvailable", 0),
		},
	}
	w.wait(15 * time.Minute)
	assert.Same(t, probe, w.Volcano.Probe)
	w.wait(victimsTimeout)
	assert.Nil(t, w.Volcano.Probe)
}

func TestAProbeThatIsDeniedAPodGoesAtOnce(t *testing.T) {
	w := shrunkAndProbing(t)
	w.Volcano.Probe.Status.Phase = scheduling.PodGroupInqueue
	w.Volcano.ProbeError = "exceeded quota: q"
	w.settle()
	assert.Nil(t, w.Volcano.Probe)
	assert.Equal(t, []string{"the job cannot grow to 3 Workers: exceeded quota: q"}, w.warnings("ProbeDenied"))
}

func TestAProbeThatEvictsItsOwnJobIsNotSoonRepeated(t *testing.T) {
	w := shrunkAndProbing(t)
	w.Volcano.Probe.Status.Phase = scheduling.PodGroupInqueue
	w.play(evictedByVolcano(m0, "preempt"), deletedAndReported(m0))
	require.Equal(t, []int32{2}, w.schedule(2*time.Second, 3, 3))
	assert.InDelta(t, 15*time.Minute, w.placeNextProbe(), float64(time.Minute))
}

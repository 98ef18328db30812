package lifecycle

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// shrinkStepDivisor sets the size of a shrinking job's steps. The job first gives up one Worker at a time, and later
// this fraction of what it has given up so far. So the loss of a thousand nodes takes about fifty steps.
const shrinkStepDivisor = 8

// mayShrink is false for the first attempt, which waits in the queue like that of any other job.
func mayShrink(job *v1.AscendJob, status *statusBuilder) bool {
	return job.Spec.Elastic != nil && status.Attempt > 0
}

func shrinkAfter(job *v1.AscendJob) time.Duration {
	return seconds(ptr.Deref(job.Spec.Elastic.ShrinkAfterSeconds, v1.DefaultShrinkAfterSeconds))
}

// resizeToCapacity searches for the largest size of an elastic job that the cluster has room for. status.elastic has
// the state of the search.
func resizeToCapacity(snap *snapshot, status *statusBuilder, clock *clock) *plannedRestart {
	scheduled := snap.pods.scheduled >= snap.Gang.Quorum()
	// A probe would take NPUs outside a quota. Such a job is from before Kueue was turned on.
	isElastic := mayShrink(snap.job, status) && !snap.Gate.Quota().IsCounted
	if !isElastic || scheduled && snap.Gang.Workers() >= int(*status.DesiredWorkers) {
		status.Elastic = nil
		return nil
	}
	status.Elastic = cmp.Or(status.Elastic, &v1.ElasticStatus{})
	status.Elastic.LastStepTime = cmp.Or(status.Elastic.LastStepTime, status.now)
	if scheduled {
		return grow(snap, status, clock)
	}
	return shrink(snap, status, clock)
}

// shrink tries smaller sizes with the job's own PodGroup and pods. The first size that is scheduled stays.
func shrink(snap *snapshot, status *statusBuilder, clock *clock) *plannedRestart {
	search := status.Elastic
	// Volcano before 1.11 can evict the job's own pods for its probe, and would do so again for the next probe.
	last := status.attempts.last()
	if search.ProbedWorkers > 0 && last != nil && last.Cause.Type == v1.CausePodDisrupted {
		search.FailedGrowths++
	}
	search.ProbedWorkers = 0
	if len(snap.pods.otherGangs) > 0 {
		search.LastStepTime = nil // The time for a size starts when the old pods have freed their nodes.
		return nil
	}
	blocked := isBlockedAtAnySize(snap, status, clock)
	if search.UnplacedSince == nil || blocked {
		search.UnplacedSince = status.now
	}
	if blocked || !awaitsCapacity(snap, status) {
		search.LastStepTime = status.now
		return nil
	}

	workers, ok := nextSmallerSize(snap.Gang, int(*status.DesiredWorkers))
	if !ok || mayGiveWay(snap) { // The job uses its avoided nodes before it gives up Workers.
		return nil
	}
	if !clock.activeFor(shrinkAfter(snap.job), search.UnplacedSince) || !sizeDoesNotFit(snap, status, clock) {
		return nil
	}
	if snap.pods.scheduled == 0 {
		status.attempts.deactivate() // This attempt never ran. Its record would only push a real failure out.
	}
	search.LastStepTime = status.now
	return planResize(snap.Gang, workers, "because there is not enough room", status)
}

func nextSmallerSize(gang *layout.Gang, desired int) (workers int, ok bool) {
	current := gang.Workers()
	least := int(gang.Job.Spec.Elastic.MinWorkers)
	step := max((desired-current)/shrinkStepDivisor, 1)
	if workers, ok = gang.LargestFit(least, current-step); ok {
		return workers, true
	}
	return gang.SmallestFit(least, current-1)
}

// grow asks for the missing Workers with a probe, then for half as many, and so on. It gives up the running gang only
// when all pods of a probe have been scheduled.
func grow(snap *snapshot, status *statusBuilder, clock *clock) *plannedRestart {
	search := status.Elastic
	current := snap.Gang.Workers()
	desired := int(*status.DesiredWorkers)
	probed := int(search.ProbedWorkers)
	wait := shrinkAfter(snap.job)
	if search.UnplacedSince != nil {
		search.UnplacedSince = nil
		search.LastStepTime = status.now
	}
	if current < int(search.GrowingTo) {
		search.FailedGrowths++
	} else if search.GrowingTo > 0 {
		search.FailedGrowths = 0
	}
	search.GrowingTo = 0

	probeUpTo := func(most int) {
		workers, _ := snap.Gang.LargestFit(current+1, most)
		search.ProbedWorkers = int32(workers)
		search.LastStepTime = status.now
		clock.requeue(snap.Now.Add(min(wait, pendingProbeTimeout)))
	}
	switch probe := currentProbe(snap, status); {
	case snap.pods.running < snap.Gang.Quorum() || snap.pods.succeeded > 0 || probed > desired:
		search.ProbedWorkers = 0
	case probed == 0:
		if clock.reached(search.LastStepTime.Add(max(wait, growthBackOff(search.FailedGrowths)))) {
			probeUpTo(desired)
		}
	case lacksQuotaForWorkers(snap, probed-current):
		probeUpTo((current + probed) / 2)
	case probe != nil && probe.Phase == gate.Running:
		// If another job takes the room first, this one shrinks again without a long wait.
		search.UnplacedSince = ptr.To(metav1.NewTime(status.now.Add(-wait)))
		search.LastStepTime = nil
		search.GrowingTo = search.ProbedWorkers
		search.ProbedWorkers = 0
		return planResize(snap.Gang, probed, "now that there is room", status)
	case probeHasFailed(probe, snap, status, clock):
		probeUpTo((current + probed) / 2)
	}
	return nil
}

// growthBackOff is the least time between probes, after probes have found room that the job then could not use. Each
// of those has cost the job a running gang.
func growthBackOff(failedGrowths int32) time.Duration {
	const initial, maxDoublings = 15 * time.Minute, 6
	if failedGrowths <= 0 {
		return 0
	}
	return initial << min(failedGrowths-1, maxDoublings)
}

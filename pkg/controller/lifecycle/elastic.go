package lifecycle

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// strideShare makes a shrinking job take one size at a time at first, and then strides of this
// share of what it has given up, so that the loss of a thousand nodes takes fifty steps.
const strideShare = 8

// ProbeStep is what to do about the PodGroup that asks Volcano for room to grow.
type ProbeStep int

const (
	ProbeNone ProbeStep = iota
	ProbeCreate
	// ProbeFill makes its pods. Admission alone proves nothing: Volcano admits by totals, and
	// overcommits them.
	ProbeFill
	ProbeDelete
)

// mayShrink is false for the first attempt, which waits in the queue like any other job's.
func (p *pass) mayShrink() bool { return p.job.Spec.Elastic != nil && p.Status.Attempt > 0 }

// adaptSize looks for the largest size that an elastic job has room for.
func (p *pass) adaptSize() {
	placed := p.census.placed >= p.Gang.Quorum()
	if !p.mayShrink() || placed && p.Gang.Workers() >= int(*p.Status.DesiredWorkers) {
		p.Status.Elastic = nil
		return
	}
	search := cmp.Or(p.Status.Elastic, &v1.ElasticStatus{})
	p.Status.Elastic, search.LastStepTime = search, cmp.Or(search.LastStepTime, &p.now)
	wait := seconds(ptr.Deref(p.job.Spec.Elastic.ShrinkAfterSeconds, v1.DefaultShrinkAfterSeconds))
	if placed {
		p.grow(search, wait)
	} else {
		p.shrink(search, wait)
	}
}

// shrink tries smaller sizes with the job's own PodGroup and pods. The first that is placed stays.
func (p *pass) shrink(search *v1.ElasticStatus, wait time.Duration) {
	// Volcano before 1.11 can evict the job's own pods for its probe, and would do so for the next.
	if last := p.lastAttempt(); search.ProbedWorkers > 0 && last != nil && last.Cause.Type == v1.CausePodDisrupted {
		search.FailedGrowths++
	}
	search.ProbedWorkers = 0
	if len(p.census.former) > 0 {
		search.LastStepTime = nil // A size has its turn only once the room is free.
		return
	}
	blocked := p.isBlockedOtherwise()
	if search.UnplacedSince == nil || blocked {
		search.UnplacedSince = &p.now
	}
	if blocked || !p.awaitsRoom() {
		search.LastStepTime = &p.now
		return
	}
	has, least := p.Gang.Workers(), int(p.job.Spec.Elastic.MinWorkers)
	stride := max((int(*p.Status.DesiredWorkers)-has)/strideShare, 1)
	next, ok := p.Gang.LargestFit(least, has-stride)
	if !ok {
		next, ok = p.Gang.SmallestFit(least, has-1)
	}
	if !ok || !p.servedFor(wait, search.UnplacedSince) || !p.hasNoRoom(search.LastStepTime) {
		return
	}
	if p.census.placed == 0 {
		p.Status.AttemptStartTime = nil // It never ran, and would only push a fault out of the record.
	}
	search.LastStepTime = &p.now
	p.resize(next, "for want of room")
}

// grow asks for the missing Workers with a probe, and then for half as many, and so on. It gives up
// the running gang only for a probe whose pods have all been placed.
func (p *pass) grow(search *v1.ElasticStatus, wait time.Duration) {
	if search.UnplacedSince != nil {
		search.UnplacedSince, search.LastStepTime = nil, &p.now
	}
	has, desired, asking := p.Gang.Workers(), int(*p.Status.DesiredWorkers), int(search.ProbedWorkers)
	if has < int(search.GrowingTo) {
		search.FailedGrowths++
	} else if search.GrowingTo > 0 {
		search.FailedGrowths = 0
	}
	search.GrowingTo = 0
	ask := func(most int) {
		workers, _ := p.Gang.LargestFit(has+1, most)
		search.ProbedWorkers, search.LastStepTime = int32(workers), &p.now
		p.revisit(p.Now.Add(min(wait, pendingProbeTimeout)))
	}
	switch probe := p.askedProbe(); {
	case p.census.running < p.Gang.Quorum() || p.census.succeeded > 0 || asking > desired:
		search.ProbedWorkers = 0
	case asking == 0:
		if p.due(search.LastStepTime.Add(max(wait, distrust(search.FailedGrowths)))) {
			ask(desired)
		}
	case p.lacksQuotaFor(asking - has):
		ask(has + (asking-has)/2)
	case probe != nil && probe.Status.Phase == scheduling.PodGroupRunning:
		// If another job takes the room first, there is no long wait before shrinking again.
		search.UnplacedSince, search.LastStepTime = ptr.To(metav1.NewTime(p.now.Add(-wait))), nil
		search.GrowingTo, search.ProbedWorkers = search.ProbedWorkers, 0
		p.resize(asking, "now that there is room")
	case p.probeHasFailed(probe, search):
		ask(has + (asking-has)/2)
	}
}

// distrust is the least time between probes after some have found room that the job could not use.
// Each of those has cost it a running gang.
func distrust(failedGrowths int32) time.Duration {
	const first, doublings = 15 * time.Minute, 6
	if failedGrowths <= 0 {
		return 0
	}
	return first << min(failedGrowths-1, doublings)
}

// askedProbe returns the probe if it is the one for the present question.
func (p *pass) askedProbe() *scheduling.PodGroup {
	if probe := p.Volcano.Probe; probe != nil && probe.Annotations[ascend.AnnotationProbe] == render.ProbeQuestion(&p.Status) {
		return probe
	}
	return nil
}

// tendProbe makes the probe agree with the status.
func (p *pass) tendProbe() {
	resetting := p.Status.PlacementResetTime != nil && p.Volcano.PodGroup == nil && p.Status.State != v1.JobSuspended
	asking := resetting || p.Status.Elastic != nil && p.Status.Elastic.ProbedWorkers > 0
	switch probe := p.Volcano.Probe; {
	case probe == nil && asking:
		p.Probe = ProbeCreate
	case probe == nil:
	case !asking || p.askedProbe() == nil:
		p.Probe = ProbeDelete
	case isAdmitted(probe) && !resetting:
		p.Probe = ProbeFill
	}
}

package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// followSuspension reports whether the job is suspended. It stays so until its PodGroup has gone,
// since the next one must be made from the spec as it is by then.
func (p *pass) followSuspension() bool {
	switch is := p.Status.State == v1.JobSuspended; {
	case !is && !layout.WantsSuspension(p.job):
		return false
	case !is:
		if p.Status.StartTime != nil {
			p.interrupt(v1.CauseSuspended, suspendedMessage, p.Gang.Workers())
		}
		p.enter(v1.JobSuspended, reasonSuspended, suspendedMessage)
	case !layout.WantsSuspension(p.job) && p.Volcano.PodGroup == nil:
		p.resume()
		return false
	case p.census.seated > 0:
		// A suspension ends the gang, so these pods are from a later resumption.
		p.Status.WaitingFor = "the job has pods that are newer than its suspension; resume it, and it goes on with them"
		return true
	}
	if p.Status.PlacementResetTime != nil && p.Volcano.PodGroup != nil {
		p.Status.PlacementResetTime = &p.now
	}
	p.setObstacle(Obstacle{})
	p.DeletePodGroup, p.Status.WaitingFor = p.Volcano.PodGroup != nil, printable(p.awaitedOfRestart())
	return true
}

// resume takes the condition away. Left there as False, it would be the last, and read as the state.
func (p *pass) resume() {
	if p.Status.StartTime != nil {
		p.Status.SuspendedSeconds += max(p.now.Unix()-p.condition(v1.JobSuspended).LastTransitionTime.Unix(), 0)
	}
	p.Status.Conditions = slices.DeleteFunc(p.Status.Conditions, func(c v1.JobCondition) bool { return c.Type == v1.JobSuspended })
	p.Status.State = v1.JobCreated
	p.notef(corev1.EventTypeNormal, "JobResumed", "the job is resumed")
}

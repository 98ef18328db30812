package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// These say how long after an exit a job is not yet failed for it. Other verdicts can be corrected,
// and do not wait.
const (
	// A kubelet that evicts a pod says so only once it is dead, and by then its peers may have been reported.
	evictionReportDelay = 3 * time.Second
	// The device plugin reports every 5 seconds.
	deviceReportDelay = 8 * time.Second
)

// followFailurePolicy judges a job that has a failurePolicy.
func (p *pass) followFailurePolicy() {
	failures := p.newFailures()
	if len(failures) > 0 {
		cause := earliest(p.withHardwareFaults(failures))
		if p.undecided = !slices.ContainsFunc(failures, failure.isGoing) && p.awaitsLastWord(cause); p.undecided {
			p.Status.WaitingFor = printable("reports of an eviction or a dead chip, before the job fails: " + cause.String())
		} else {
			p.endAttempt(cause, p.Gang.RestartsAsGang())
		}
	} else if cause, late := p.lateStart(); late {
		p.endAttempt(cause, true)
	}
	if p.finished() || p.undecided {
		return
	}

	p.Status.CurrentPods = p.currentPods()
	replaced := false
	for i := range p.census.seats {
		if pod := p.census.seats[i].pod; pod != nil && (hasFailed(pod) || p.mustLeaveItsChip(pod)) {
			p.DeletePods, replaced = append(p.DeletePods, PodToDelete{Pod: pod}), true
			p.Status.CurrentPods--
		}
	}
	if p.census.running > 0 && !replaced && p.restartIsOver() {
		p.enter(v1.JobRunning, reasonRunning, runningMessage)
	}
}

// restartIsOver is true, under the scope Pod, once the job is whole again. One that can do with
// fewer pods must first have had time to miss the others.
func (p *pass) restartIsOver() bool {
	present, last := p.census.running+p.census.succeeded, p.lastAttempt()
	return p.Gang.RestartsAsGang() || p.Status.State != v1.JobRestarting || present == len(p.census.seats) ||
		present >= p.Gang.Quorum() && (last == nil || p.due(last.EndTime.Add(aftermath)))
}

// newFailures returns the pods that have failed or gone since the last verdict, with those under
// threat. It is empty if there are none of the first kind.
func (p *pass) newFailures() []failure {
	var found, threats []failure
	if lost := p.Status.CurrentPods - p.currentPods(); lost > 0 || p.Gang.RestartsAsGang() {
		found = p.losses(lost, p.isNews)
	}
	for i := range p.census.seats {
		switch seat := &p.census.seats[i]; {
		case seat.pod == nil:
		case hasFailed(seat.pod):
			found = append(found, seat.explain(seat.pod))
		case p.mustLeaveItsChip(seat.pod):
			fault, _ := p.DeadChips.faultOf(seat.pod)
			fault.role = seat.Role.Type
			found = append(found, fault)
		case threatened(seat.pod):
			threats = append(threats, seat.explain(seat.pod))
		}
	}
	if found = slices.DeleteFunc(found, p.followsLastRestart); len(found) == 0 {
		return nil
	}
	return append(found, threats...)
}

// isNews is false of a pod that was on its way out at the last verdict.
func (p *pass) isNews(pod *corev1.Pod) bool {
	last := p.lastAttempt()
	return p.Gang.RestartsAsGang() || last == nil || ascend.Version(pod) > last.Number || last.EndTime.Add(time.Second).Before(deletionTime(pod).Time)
}

// followsLastRestart is true, under the scope Pod, of a survivor that fails before the job is whole
// again. It is replaced as part of that restart.
func (p *pass) followsLastRestart(f failure) bool {
	last := p.lastAttempt()
	switch {
	case p.Gang.RestartsAsGang() || last == nil || p.Status.State != v1.JobRestarting || f.pod != nil && ascend.Version(f.pod) > last.Number:
		return false
	case last.Cause.Type != v1.CausePodFailed:
		return true
	}
	// A crash excuses its peers only for a while, and not from a rule that fails the job.
	end := last.EndTime.Add(aftermath)
	return p.actionFor(f) != v1.ActionFailJob && (f.Time == nil || f.Time.Time.Before(end) || p.Now.Before(end))
}

// isGoing is true of a pod that the next decision may not see, and would take for the first to go.
func (f failure) isGoing() bool { return f.pod == nil || f.pod.DeletionTimestamp != nil }

func (p *pass) awaitsLastWord(cause failure) bool {
	final := p.actionFor(cause) == v1.ActionFailJob || p.actionFor(cause) == v1.ActionRestart && p.outOfRestarts()
	if !final || cause.Type != v1.CausePodFailed || cause.Time == nil {
		return false
	}
	delay := evictionReportDelay
	if p.DevicesReport {
		delay = deviceReportDelay
	} else if p.census.running == 0 {
		return false
	}
	ahead := cause.Time.After(p.Now.Add(delay)) // A node's clock must not hold the job up.
	return !ahead && !p.due(cause.Time.Add(delay))
}

func (p *pass) endAttempt(cause failure, wholeGang bool) {
	p.noteExit(cause)
	p.record(cause.Cause, "")
	if p.sentence(cause); p.finished() {
		return
	}
	p.enter(v1.JobRestarting, reasonRestartingByUs, cause.String())
	p.nextAttempt(cause.Cause)
	if wholeGang {
		p.resetPlacement(p.Gang.Workers())
		p.replaceGang(p.Gang.Workers())
	}
}

// sentence gives the last attempt its action, and counts it.
func (p *pass) sentence(cause failure) {
	last := p.lastAttempt()
	switch last.Action = p.actionFor(cause); {
	case last.Action == v1.ActionFailJob:
		p.enter(v1.JobFailed, reasonFailed, cause.String())
	case last.Action == v1.ActionRestart && p.outOfRestarts():
		last.Action = v1.ActionFailJob
		p.enter(v1.JobFailed, reasonFailed, fmt.Sprintf("the job has reached its limit of %d restarts: %s", p.maxRestarts(), cause))
	case last.Action == v1.ActionRestart:
		p.Status.Restarts++
	}
}

func (p *pass) maxRestarts() int32 {
	return ptr.Deref(p.job.Spec.FailurePolicy.MaxRestarts, v1.DefaultMaxRestarts)
}

func (p *pass) outOfRestarts() bool { return p.Status.Restarts >= p.maxRestarts() }

func (p *pass) actionFor(f failure) v1.FailureAction {
	for _, rule := range p.job.Spec.FailurePolicy.Rules {
		if f.matches(rule) {
			return rule.Action
		}
	}
	return traitsOf(f.Type).action
}

func (f failure) matches(rule v1.FailureRule) bool {
	hasCondition := func(kind corev1.PodConditionType) bool { return f.pod != nil && trueCondition(f.pod, kind) != nil }
	hasRole := func(role v1.ReplicaType) bool { return strings.EqualFold(string(role), string(f.role)) }
	return (len(rule.OnExitCodes) == 0 || f.byProgram && slices.Contains(rule.OnExitCodes, f.ExitCode)) &&
		(len(rule.OnPodConditions) == 0 || slices.ContainsFunc(rule.OnPodConditions, hasCondition)) &&
		(len(rule.OnCauses) == 0 || slices.Contains(rule.OnCauses, f.Type)) &&
		(len(rule.Roles) == 0 || slices.ContainsFunc(rule.Roles, hasRole))
}

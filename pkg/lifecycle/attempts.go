package lifecycle

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	attemptsKept = 10
	// aftermath is how long news of an attempt's pods may still come in after it has ended.
	aftermath = time.Minute
)

// RestartCauses lists what Decision.Restart can be.
var RestartCauses = []v1.CauseType{
	v1.CausePodFailed, v1.CausePodDisrupted, v1.CauseNodeLost, v1.CausePodDeleted, v1.CauseStartTimeout, v1.CauseResized, v1.CauseRequested,
}

func (p *pass) lastAttempt() *v1.Attempt {
	if count := len(p.Status.Attempts); count > 0 {
		return &p.Status.Attempts[count-1]
	}
	return nil
}

// openAttempt returns the record of a restart that is counted once Volcano has deleted the pod, or nil.
func (p *pass) openAttempt() *v1.Attempt {
	if last := p.lastAttempt(); last != nil && last.Number == p.Status.Attempt && last.Action != v1.ActionRestartUncounted {
		return last
	}
	return nil
}

func (p *pass) record(cause v1.Cause, action v1.FailureAction) {
	attempts := append(p.Status.Attempts, v1.Attempt{Number: p.Status.Attempt, StartTime: p.Status.AttemptStartTime, EndTime: p.now, Action: action, Cause: cause})
	p.Status.Attempts, p.NewCause = attempts[max(len(attempts)-attemptsKept, 0):], true
}

// recordOnce keeps the cause of an attempt that has a record already.
func (p *pass) recordOnce(cause v1.Cause, action v1.FailureAction) {
	if open := p.openAttempt(); open != nil {
		open.Action = action
	} else {
		p.record(cause, action)
	}
}

func (p *pass) nextAttempt(cause v1.Cause) {
	p.Status.Attempt, p.Status.AttemptStartTime = p.Status.Attempt+1, &p.now
	if slices.Contains(RestartCauses, cause.Type) {
		p.Restart = cause.Type
	}
}

// losses explains the empty seats. count is how many pods are known to have gone from them, and
// matters picks out those that are of interest.
func (p *pass) losses(count int32, matters func(*corev1.Pod) bool) (found []failure) {
	var unexplained []*occupancy
	for i := range p.census.seats {
		switch seat := &p.census.seats[i]; {
		case seat.pod != nil:
		case seat.leaving != nil && matters(seat.leaving):
			found = append(found, seat.explain(seat.leaving))
		case seat.departed != nil && matters(seat.departed):
			found = append(found, seat.explain(seat.departed))
		case count > 0:
			unexplained = append(unexplained, seat)
		}
	}
	if unseen := int(count) - len(found); unseen > 0 {
		gone := failure{Cause: v1.Cause{Type: v1.CausePodDeleted, Reason: "Deleted"}}
		if len(unexplained) == unseen { // Or some of the seats never had a pod.
			gone.Pod, gone.role = unexplained[0].Name(), unexplained[0].Role.Type
		}
		found = append(found, gone)
	}
	return found
}

// revise corrects the last attempt's record if one of its pods turns out to have failed sooner.
// News from different nodes comes in any order, and that of a lost node comes last of all.
func (p *pass) revise() {
	last, policy := p.lastAttempt(), p.job.Spec.FailurePolicy
	reopens := policy != nil && p.Status.State == v1.JobRestarting
	switch {
	case last == nil || !slices.Contains([]v1.CauseType{v1.CausePodFailed, v1.CausePodDeleted, v1.CausePodDisrupted}, last.Cause.Type):
		return
	case !reopens && (p.Now.After(last.EndTime.Add(aftermath)) || policy != nil && !p.finished()):
		return
	}

	var suspects []failure
	for _, pod := range slices.Concat(p.Pods, p.Departed) {
		if ascend.Version(pod) <= last.Number && (hasFailed(pod) || threatened(pod) || pod.Name == last.Cause.Pod) {
			f := explain(pod)
			f.role = p.Gang.RoleOf(pod.Name)
			suspects = append(suspects, f)
		}
	}
	// A pod that had seemed to go unseen comes before any other, until its own end is known.
	var earlier []failure
	blamed := last.Cause
	if i := slices.IndexFunc(suspects, func(f failure) bool { return f.Pod == blamed.Pod && f.isGoing() && f.Time != nil }); i >= 0 &&
		blamed.Type == v1.CausePodDeleted && blamed.Time == nil {
		earlier, blamed = append(earlier, suspects[i]), suspects[i].Cause
	}
	for _, f := range suspects {
		if p.mayHaveEnded(f, last, reopens) && compareCauses(f.Cause, blamed) < 0 {
			earlier = append(earlier, f)
		}
	}
	if len(earlier) == 0 {
		return
	}
	cause := earliest(earlier)
	last.Cause, p.NewCause = cause.Cause, true
	if reopens {
		if last.Action == v1.ActionRestart {
			p.Status.Restarts--
		}
		p.sentence(cause)
	}
}

// mayHaveEnded reports whether a failure belongs to an attempt, and could stand in its record.
func (p *pass) mayHaveEnded(f failure, last *v1.Attempt, reopens bool) bool {
	switch {
	case f.Type == v1.CausePodDeleted || f.isGoing() && f.ExitCode == firstSignalCode+int32(syscall.SIGTERM):
		return false // Our own doing.
	case f.Type != v1.CausePodFailed && !reopens:
		return false // It would be at odds with an action that stands.
	case ascend.Version(f.pod) == last.Number:
		return true
	}
	// An older pod has either lived on into the attempt, or is left over from an earlier restart.
	during := func(at *metav1.Time) bool { return at != nil && last.StartTime.Before(at) }
	return !p.Gang.RestartsAsGang() && during(f.Time) && (!f.isGoing() || during(deletionTime(f.pod)))
}

// AddFaults adds the first few of a node's faults to a cause.
func AddFaults(cause *v1.Cause, faults []ascend.Fault) {
	const faultsKept = 4
	for _, fault := range faults {
		if !fault.Harmless() && len(cause.Faults) < faultsKept {
			cause.Faults = append(cause.Faults, printable(fmt.Sprintf("%.200s", fault)))
		}
	}
}

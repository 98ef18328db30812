package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	attemptsKept = 10
	// aftermath is how long news of an attempt's pods may still come in after it has ended.
	aftermath = time.Minute
	// RecordCorrectionPeriod is how long a deleted pod can be of use in correcting the record.
	RecordCorrectionPeriod = aftermath
)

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
		case !seat.lacksPod():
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

// AddFaults adds the first few of a node's faults to a cause.
func AddFaults(cause *v1.Cause, faults []ascend.Fault) {
	const faultsKept = 4
	for _, fault := range faults {
		if !fault.Harmless() && len(cause.Faults) < faultsKept {
			cause.Faults = append(cause.Faults, printable(fmt.Sprintf("%.200s", fault)))
		}
	}
}

package lifecycle

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// lateStart blames the first pod that does not run once the attempt's time to start is up. No pod
// goes back to Pending, so an attempt that has once started is never late.
func (p *pass) lateStart() (cause failure, late bool) {
	timeout, since := p.job.Spec.FailurePolicy.StartTimeoutSeconds, p.Status.AttemptStartTime
	if timeout == nil || since == nil || p.mayShrink() && p.census.placed == 0 {
		return cause, false
	}
	for i := range p.census.seats {
		seat := &p.census.seats[i]
		if pod := seat.pod; pod != nil && (pod.Status.Phase != corev1.PodPending && pod.Status.Phase != "" || ascend.IsBackup(pod)) {
			continue
		}
		if !p.due(since.Add(seconds(*timeout))) {
			break
		}
		cause = failure{role: seat.Role.Type, Cause: v1.Cause{Type: v1.CauseStartTimeout, Time: &p.now, Pod: seat.Name(), Reason: string(v1.CauseStartTimeout)}}
		if seat.pod != nil {
			cause.Pod, cause.Node = seat.pod.Name, seat.pod.Spec.NodeName
		}
		cause.Message = printable(fmt.Sprintf("the pods did not all run within %d seconds: %s", *timeout, cmp.Or(p.Status.WaitingFor, cause.Pod+" is missing")))
		return cause, true
	}
	return cause, false
}

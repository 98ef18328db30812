package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// lateStart blames a pod that does not run once the attempt's time to start is up. No pod goes back
// to Pending, so an attempt that has once started is never late. The time starts again after an
// outage of ours: meanwhile no pod was created, and no agent got its table.
func (p *pass) lateStart() (cause failure, late bool) {
	timeout, since := p.job.Spec.FailurePolicy.StartTimeoutSeconds, p.Status.AttemptStartTime
	if timeout == nil || since == nil || p.mayShrink() && p.census.placed == 0 ||
		!slices.ContainsFunc(p.census.seats, hasYetToStart) || !p.servedFor(seconds(*timeout), since) {
		return cause, false
	}
	starting := slices.DeleteFunc(slices.Clone(p.census.seats), func(seat occupancy) bool { return !hasYetToStart(seat) })
	seat := slices.MaxFunc(starting, func(a, b occupancy) int { return p.suspicion(a.pod) - p.suspicion(b.pod) })
	cause = failure{role: seat.Role.Type, Cause: v1.Cause{Type: v1.CauseStartTimeout, Time: &p.now, Pod: seat.Name(), Reason: string(v1.CauseStartTimeout)}}
	if seat.pod != nil {
		cause.Pod, cause.Node = seat.pod.Name, seat.pod.Spec.NodeName
	}
	cause.Message = printable(fmt.Sprintf("the pods did not all run within %d seconds: %s", *timeout, cmp.Or(p.Status.WaitingFor, cause.Pod+" is missing")))
	return cause, true
}

// hasYetToStart is false of a hot switch's backup, also once it has taken over: its gang had started.
func hasYetToStart(seat occupancy) bool {
	pod := seat.pod
	if pod == nil {
		return seat.lacksPod()
	}
	return (pod.Status.Phase == corev1.PodPending || pod.Status.Phase == "") && pod.Name == seat.Name()
}

// suspicion is highest for a pod that holds up the others, which may all be waiting for their table.
func (p *pass) suspicion(pod *corev1.Pod) int {
	switch {
	case pod == nil:
		return 3
	case pod.Spec.NodeName == "" || whyStuck(pod) != "":
		return 2
	case p.Table != nil && slices.ContainsFunc(p.Table.Status.WaitingFor, func(awaited v1.AwaitedPod) bool { return awaited.Pod == pod.Name }):
		return 1
	}
	return 0
}

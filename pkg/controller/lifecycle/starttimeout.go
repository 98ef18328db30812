package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// findStartTimeout returns a failure if some pod does not run by the end of the attempt's start timeout, which can be
// nil. No pod goes back to Pending, so an attempt whose pods have all started never times out. The timeout starts
// again after an outage of the controller: meanwhile no pod was created, and no agent got its rank table.
func findStartTimeout(timeout *int32, snap *snapshot, status *statusBuilder, clock *clock) (failure, bool) {
	searchesForSize := mayShrink(snap.job, status) && snap.pods.scheduled == 0
	if timeout == nil || !status.attempts.isActive() || searchesForSize || mayGiveWay(snap) {
		return failure{}, false
	}
	if !slices.ContainsFunc(snap.pods.replicas, hasNotStarted) ||
		!clock.activeFor(seconds(*timeout), status.AttemptStartTime) {
		return failure{}, false
	}
	starting := slices.DeleteFunc(slices.Clone(snap.pods.replicas), func(r replicaPods) bool {
		return !hasNotStarted(r)
	})
	replica := slices.MaxFunc(starting, func(a, b replicaPods) int {
		return blockingScore(a.pod, snap.Table) - blockingScore(b.pod, snap.Table)
	})
	cause := v1.Cause{Type: v1.CauseStartTimeout, Time: status.now, Pod: replica.Name()}
	cause.Reason = string(v1.CauseStartTimeout)
	if replica.pod != nil {
		cause.Node = replica.pod.Spec.NodeName
	}
	detail := cmp.Or(status.WaitingFor, cause.Pod+" is missing")
	cause.Message = printable(fmt.Sprintf("the pods did not all run within %d seconds: %s", *timeout, detail))
	return failure{Cause: cause, role: replica.Role.Type}, true
}

// hasNotStarted is false for the backup of a hot switch, even after it has taken over. Its gang had already started.
func hasNotStarted(replica replicaPods) bool {
	pod := replica.pod
	if pod == nil {
		return replica.lacksPod()
	}
	return (pod.Status.Phase == corev1.PodPending || pod.Status.Phase == "") && pod.Name == replica.Name()
}

// blockingScore is highest for a pod that holds up the others, which may all be waiting for their rank table.
func blockingScore(pod *corev1.Pod, table *ranktable.Table) int {
	isAwaited := func(awaited v1.AwaitedPod) bool { return awaited.Pod == pod.Name }
	switch {
	case pod == nil:
		return 3
	case pod.Spec.NodeName == "" || whyContainerWaits(pod) != "":
		return 2
	case table != nil && slices.ContainsFunc(table.Status.WaitingFor, isAwaited):
		return 1
	}
	return 0
}

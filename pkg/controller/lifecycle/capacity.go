package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// These say how long an elastic job waits before it concludes that a size does not fit.
const (
	// unschedulableTimeout applies once Volcano has found no room. Some releases of Ascend's plugin ignore a freed
	// node until the device plugin's next report, which comes within 5 seconds.
	unschedulableTimeout = 10 * time.Second
	// victimsTimeout applies while Volcano evicts other pods for the job. Ascend's plugin allows them 15 minutes.
	victimsTimeout = 20 * time.Minute
	// timeoutPerPod is added, because a large gang takes longer to schedule.
	timeoutPerPod = 10 * time.Millisecond
)

// isBlockedAtAnySize reports whether something holds the job back that a smaller size would not change.
func isBlockedAtAnySize(snap *snapshot, status *statusBuilder, clock *clock) bool {
	exceedsQuota := snap.CreateError.ofKind(ascend.ReasonPodFailed).Quota != ""
	return !snap.CreateError.IsZero() && !exceedsQuota ||
		!waitBeforeCreating(snap, status, clock).IsZero() ||
		slices.ContainsFunc(snap.pods.replicas, fitsOnNoNode) ||
		snap.Scheduler.Group != nil && snap.Scheduler.Group.Blocked
}

// fitsOnNoNode reports whether a replica's pod is gated, lacks a volume, or meets an error of the scheduler.
func fitsOnNoNode(replica replicaPods) bool {
	condition := unscheduledCondition(replica)
	if condition == nil {
		return false
	}
	return condition.Reason == corev1.PodReasonSchedulingGated ||
		condition.Reason == corev1.PodReasonSchedulerError ||
		strings.Contains(strings.ToLower(condition.Message), "persistentvolumeclaim")
}

func unscheduledCondition(replica replicaPods) *corev1.PodCondition {
	if replica.pod == nil {
		return nil
	}
	return conditionWith(replica.pod, corev1.PodScheduled, corev1.ConditionFalse)
}

// awaitsCapacity is false while the controller has yet to ask for the current size.
func awaitsCapacity(snap *snapshot, status *statusBuilder) bool {
	group := snap.Scheduler.Group
	if group == nil || status.PlacementResetTime != nil {
		return false
	}
	if snap.Gate.Admit(admissionRequest(snap, status)).Action == gate.Resize {
		return false
	}
	return !group.IsAdmitted() || snap.pods.present == len(snap.pods.replicas) || lacksQuota(snap, status)
}

func lacksQuota(snap *snapshot, status *statusBuilder) bool {
	return cmp.Or(snap.CreateError, quotaShortage(snap, status)).Quota != ""
}

// sizeDoesNotFit reports whether the scheduler has had enough time to place the job at its current size.
func sizeDoesNotFit(snap *snapshot, status *statusBuilder, clock *clock) bool {
	group := snap.Scheduler.Group
	asked := status.Elastic.LastStepTime
	extra := time.Duration(snap.Gang.Pods()) * timeoutPerPod
	foundNoRoom := group.LastUnschedulable.After(asked.Time)
	hasUnschedulablePod := slices.ContainsFunc(snap.pods.replicas, func(replica replicaPods) bool {
		return unscheduledCondition(replica) != nil
	})
	switch {
	case group.AwaitsVictims:
		return clock.activeFor(victimsTimeout, asked)
	case hasUnschedulablePod || lacksQuota(snap, status) || !group.IsAdmitted() && foundNoRoom:
		return clock.activeFor(unschedulableTimeout+extra, asked)
	case group.IsAdmitted() && group.Examined && !foundNoRoom:
		return false // The scheduler explains every pod that it cannot place, so it is down or far behind.
	}
	return clock.activeFor(schedulingRoundsTimeout+extra, asked)
}

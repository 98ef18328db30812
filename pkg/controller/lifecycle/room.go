package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// These say how long an elastic job waits before it concludes that there is no room for a size.
const (
	// answeredTimeout is how long a size is tried if Volcano has found no room for it. Some releases
	// of Ascend's plugin ignore a freed node until the device plugin's next report, 5 seconds on.
	answeredTimeout = 10 * time.Second
	// A probe needs one round to be admitted, and another to be placed.
	pendingProbeTimeout, probeTimeout = 15 * time.Second, 45 * time.Second
	// victimsTimeout bounds the wait for pods that Volcano has evicted. Its plugin allows them 15 minutes.
	victimsTimeout = 20 * time.Minute
	timeoutPerPod  = 10 * time.Millisecond
)

// isBlockedOtherwise is true while something holds the job back that would hold any size back.
func (p *pass) isBlockedOtherwise() bool {
	switch {
	case p.Refusal != (Obstacle{}) && (p.Refusal.Reason != ReasonPodFailed || p.Refusal.ExceededQuota() == ""):
		return true
	case p.awaitedOfRestart() != "" || slices.ContainsFunc(p.census.seats, cannotBeScheduledAnywhere):
		return true
	}
	return p.Volcano.PodGroup != nil && (p.Volcano.queueIsShut() != "" || p.Volcano.latestCondition().rejectsJob())
}

// cannotBeScheduledAnywhere is true of a pod that is gated, lacks a volume, or meets an error of the scheduler.
func cannotBeScheduledAnywhere(seat occupancy) bool {
	if seat.pod == nil {
		return false
	}
	unscheduled := conditionWith(seat.pod, corev1.PodScheduled, corev1.ConditionFalse)
	if unscheduled == nil {
		return false
	}
	return unscheduled.Reason == corev1.PodReasonSchedulingGated || unscheduled.Reason == corev1.PodReasonSchedulerError ||
		strings.Contains(strings.ToLower(unscheduled.Message), "persistentvolumeclaim")
}

// awaitsRoom is false while the job waits for us.
func (p *pass) awaitsRoom() bool {
	group := p.Volcano.PodGroup
	if group == nil || p.missized(group) || p.Status.PlacementResetTime != nil {
		return false
	}
	return !isAdmitted(group) || p.census.seated == len(p.census.seats) || p.lacksQuota()
}

func (p *pass) lacksQuota() bool {
	return cmp.Or(p.Refusal, p.quotaObstacle()).ExceededQuota() != ""
}

// hasNoRoom reports whether the size that was asked for at a time has had its chance.
func (p *pass) hasNoRoom(asked *metav1.Time) bool {
	group, allowance := p.Volcano.PodGroup, time.Duration(p.Gang.Pods())*timeoutPerPod
	unschedulable := slices.ContainsFunc(p.census.seats, func(seat occupancy) bool {
		return seat.pod != nil && conditionWith(seat.pod, corev1.PodScheduled, corev1.ConditionFalse) != nil
	})
	switch {
	case awaitsVictims(group):
		return p.servedFor(victimsTimeout, asked)
	case unschedulable || p.lacksQuota() || !isAdmitted(group) && p.Volcano.hasComplainedSince(asked.Time):
		return p.servedFor(answeredTimeout+allowance, asked)
	case isAdmitted(group) && hasSpoken(group) && !p.Volcano.hasComplainedSince(asked.Time):
		return false // The scheduler explains every pod that it cannot place, so it is down or far behind.
	}
	return p.servedFor(schedulingRoundsTimeout+allowance, asked)
}

// hasSpoken is true if a scheduling round has ever left its mark on a PodGroup.
func hasSpoken(group *scheduling.PodGroup) bool {
	return slices.ContainsFunc(group.Status.Conditions, func(c scheduling.PodGroupCondition) bool { return c.TransitionID != "" })
}

// probeHasFailed reports whether a probe, which may not exist yet, has had its chance.
func (p *pass) probeHasFailed(probe *scheduling.PodGroup, search *v1.ElasticStatus) bool {
	timeout := probeTimeout
	switch {
	case probe == nil:
	case p.Volcano.ProbeError != "":
		p.notef(corev1.EventTypeWarning, "ProbeDenied", "the job cannot grow to %d Workers: %s", search.ProbedWorkers, p.Volcano.ProbeError)
		return true // Part of a probe must not sit on a quota.
	case awaitsVictims(probe):
		timeout = victimsTimeout // Volcano before 1.11 can evict for a probe, and that must not be in vain.
	case probe.Status.Phase == scheduling.PodGroupPending:
		timeout = pendingProbeTimeout
	}
	pods := int(search.ProbedWorkers) - p.Gang.Workers()
	return p.servedFor(timeout+time.Duration(pods)*timeoutPerPod, search.LastStepTime)
}

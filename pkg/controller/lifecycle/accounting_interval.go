package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// queueReasons are the waits that count for status.queuedSeconds, while the job has too few nodes. A job has no reason
// for a moment when it is new, and while its pods are being created.
var queueReasons = []v1.WaitingReason{
	"", v1.WaitingAdmission, v1.WaitingQueueNotOpen, v1.WaitingQueueQuota, v1.WaitingUnschedulable,
	v1.WaitingRejected, v1.WaitingPlacementReset, v1.WaitingResourceQuota, v1.WaitingScalingRule, v1.WaitingRankTable,
	v1.WaitingKueueQuota, v1.WaitingKueueCheck, v1.WaitingKueueBlocked,
}

// boundPodReasons are about a pod that has a node. They can hide that the job's other pods wait in the queue.
var boundPodReasons = []v1.WaitingReason{
	v1.WaitingPodStarting, v1.WaitingNodeLost, v1.WaitingDeviceFault, v1.WaitingSidecar, v1.WaitingWorkers,
}

// currentInterval returns an interval that begins now, or nil if the job's time counts for nothing.
func currentInterval(category v1.UsageCategory, snap *snapshot, status *statusBuilder) *v1.UsageInterval {
	now := storedTime(snap.Now)
	interval := &v1.UsageInterval{Since: now, Category: category, CategorySince: now}
	softShare := snap.Gang.SoftShare()
	for _, pod := range snap.Pods {
		if !hasEnded(pod) {
			interval.NPUs += chipsOf(pod, softShare)
		}
	}
	isActive := !status.isFinished() && status.State != v1.JobSuspended
	if !isActive && interval.NPUs == 0 {
		return nil
	}
	interval.Queued = isActive && isQueued(snap, status)
	return interval
}

func isQueued(snap *snapshot, status *statusBuilder) bool {
	switch {
	case snap.pods.scheduled >= snap.Gang.Quorum():
		return false
	case slices.Contains(queueReasons, status.WaitingReason):
		return true
	case slices.Contains(boundPodReasons, status.WaitingReason):
		blocked := ptr.Deref(status.condition(v1.JobCreated), v1.JobCondition{}).Reason
		return snap.pods.present >= snap.Gang.Quorum() || lacksQuota(snap, status) ||
			blocked == ascend.ReasonPodGroupPending || blocked == ascend.ReasonPodGroupNotInitialized
	}
	return false
}

// chipsOf returns the chips that a pod holds or has held.
func chipsOf(pod *corev1.Pod, softShare bool) int64 {
	if pod.Spec.NodeName == "" {
		return 0
	}
	return ascend.PodNPUs(&pod.Spec).Chips(softShare)
}

func categoryOf(snap *snapshot, status *statusBuilder, clock *clock) v1.UsageCategory {
	switch {
	case status.isFinished() || snap.invalid != nil:
		return v1.UsageUnknown
	case status.State == v1.JobRestarting || status.State == v1.JobSuspended:
		return v1.UsageRestarting
	case status.isHung():
		return v1.UsageHung
	case !allPodsRun(snap) && isFirstStart(&snap.job.Status, status):
		return v1.UsageStarting
	case !allPodsRun(snap):
		return v1.UsageRestarting
	case status.WaitingReason == v1.WaitingNodeLost || silenceHasLasted(snap, clock):
		return v1.UsageUnknown
	}
	return v1.UsageRunning
}

// allPodsRun ignores the pods that have no node, if the job can run without them.
func allPodsRun(snap *snapshot) bool {
	started := snap.pods.running + snap.pods.succeeded
	return snap.pods.running > 0 && started >= snap.Gang.Quorum() && started == snap.pods.scheduled
}

// isFirstStart reports whether the job has neither run nor failed since it was created or resumed.
func isFirstStart(before *v1.AscendJobStatus, status *statusBuilder) bool {
	open := before.UsageInterval
	switch last := status.attempts.last(); {
	case before.State == v1.JobSuspended:
		return true
	case open == nil || open.Category == v1.UsageUnknown:
		return status.Attempt == 0 || last != nil && last.Cause.Type == v1.CauseSuspended
	}
	return open.Category == v1.UsageStarting && status.Attempt == attemptNumber(before)
}

// silenceHasLasted gives supervisors time to connect after their pods have started. A restart of the server gives them
// that time too, but it does not end a silence.
func silenceHasLasted(snap *snapshot, clock *clock) bool {
	open := snap.job.Status.UsageInterval
	switch {
	case open == nil || snap.job.Spec.Supervisor == nil:
		return false
	case open.Category == v1.UsageUnknown:
		return supervisorsAreSilent(snap, clock) || slices.ContainsFunc(snap.pods.replicas, func(r replicaPods) bool {
			return commandRuns(r.pod) && snap.Reports[r.pod.UID] == nil
		})
	}
	hasRun := open.Category == v1.UsageRunning && snap.Now.Sub(open.CategorySince.Time) > heartbeat.Timeout
	return (hasRun || open.Category == v1.UsageHung) && supervisorsAreSilent(snap, clock)
}

package lifecycle

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// A status is stored before the controller acts on it, so it is normally ahead of the job's pods. A status from a
// backup can be behind them. Acting on it would delete running pods, so it is first corrected from the pods.

// statusIsBehindPods reports whether the job has pods that it could not have under its status.
func statusIsBehindPods(snap *snapshot, status *statusBuilder) bool {
	if status.isFinished() || snap.invalid != nil {
		return false
	}
	expectsNoPods := status.PlacementResetTime != nil || isResuming(snap.job, status)
	return hasUnknownGang(snap, status) || newestAttempt(snap, status) > status.Attempt ||
		expectsNoPods && snap.pods.present > 0
}

func isResuming(job *v1.AscendJob, status *statusBuilder) bool {
	return status.State == v1.JobSuspended && !layout.WantsSuspension(job)
}

// hasUnknownGang reports whether the pods belong to a gang that the status has not seen start.
func hasUnknownGang(snap *snapshot, status *statusBuilder) bool {
	return newestGang(snap, status) > status.GangGeneration || status.StartTime == nil && len(snap.Pods) > 0
}

func newestGang(snap *snapshot, status *statusBuilder) int32 {
	return highest(status.GangGeneration, snap.Pods, ascend.GangGeneration)
}

func newestAttempt(snap *snapshot, status *statusBuilder) int32 {
	return highest(max(status.Attempt, newestReportedAttempt(snap)), snap.Pods, ascend.Version)
}

func highest(least int32, pods []*corev1.Pod, number func(*corev1.Pod) int32) int32 {
	for _, pod := range pods {
		least = max(least, number(pod))
	}
	return least
}

// catchUp makes the status describe the newest pods.
func catchUp(snap *snapshot, status *statusBuilder) *snapshot {
	if hasUnknownGang(snap, status) {
		desired := layout.Of(snap.job).Workers()
		workers := desired
		if elastic := snap.job.Spec.Elastic; elastic != nil {
			workers = max(observedWorkers(snap, status), int(elastic.MinWorkers))
		}
		status.Workers = ptr.To(int32(snap.Gang.WithWorkers(workers).Workers()))
		status.DesiredWorkers = ptr.To(int32(desired))
		status.GangGeneration = newestGang(snap, status)
		status.SucceededPods = nil
		status.Elastic = nil
		snap = snap.forGang(&status.AscendJobStatus)
	}
	status.attempts.resumeAt(newestAttempt(snap, status))
	status.StartTime = cmp.Or(status.StartTime, status.now)
	status.PlacementResetTime = nil
	distrustInterval(status)
	if isResuming(snap.job, status) {
		resume(status)
	}
	recordSuccesses(snap, status)
	status.CurrentPods = countCurrentPods(snap, status)
	return snap
}

// observedWorkers returns the size of the newest gang, as the cluster shows it. Some of its pods may be missing, so
// the size follows from the highest index and from the PodGroup.
func observedWorkers(snap *snapshot, status *statusBuilder) (workers int) {
	largest := snap.Gang.WithWorkers(layout.MaxReplicas)
	role := largest.Worker()
	if role == nil {
		return 0
	}
	leaders := largest.Pods() - role.Replicas
	newest := newestGang(snap, status)
	for _, pod := range snap.Pods {
		position, ok := largest.PositionOf(ascend.ReplicaName(pod.Name))
		if ok && ascend.GangGeneration(pod) == newest {
			workers = max(workers, position-leaders+1)
		}
	}
	if group := snap.Scheduler.Group; group != nil {
		workers = max(workers, min(group.Workers, layout.MaxReplicas))
	}
	return workers
}

// AnyActive reports whether any of the pods has neither ended nor been deleted.
func AnyActive(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !hasEnded(pod) && pod.DeletionTimestamp == nil
	})
}

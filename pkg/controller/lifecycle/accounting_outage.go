package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// The controller normally sees a change when it happens. This file accounts for time in which it did not watch. Only
// the pods' own timestamps can then say when something changed.

// firstSyncPeriod is how long a controller that has just started may take to sync every job.
const firstSyncPeriod = 30 * time.Second

// mayHaveChangedUnseen reports whether a change that is seen now can have happened during an outage.
func mayHaveChangedUnseen(open *v1.UsageInterval, snap *snapshot) bool {
	return open.Since.Time.Before(snap.ActiveSince) && snap.Now.Before(snap.ActiveSince.Add(firstSyncPeriod))
}

// distrustInterval is for a status that has missed a restart, as one from a backup has.
func distrustInterval(status *statusBuilder) {
	if open := status.UsageInterval; open != nil {
		open.Category = v1.UsageUnknown
	}
}

// totalsBeforeTakeover is for a job that has run under Ascend Operator, or under a release that did not count. Only the
// pods that still exist leave a trace.
func totalsBeforeTakeover(snap *snapshot) (totals usage.Totals) {
	for _, held := range holdingsOf(snap) {
		totals.Add(v1.UsageUnknown, usage.Between(held.chips, held.from, held.to))
	}
	return totals
}

// totalsAfterOutage divides the open interval, which has ended at some time in the past. later is the job's
// category now.
func totalsAfterOutage(later v1.UsageCategory, stillQueued bool, snap *snapshot, status *statusBuilder) usage.Totals {
	totals := usage.Stored(&status.AscendJobStatus)
	open := status.UsageInterval
	since := open.Since.Time

	holdings := holdingsOf(snap)
	untraced := open.NPUs
	lastBound := since
	for _, held := range holdings {
		if !held.from.After(since) && held.to.After(since) {
			untraced -= held.chips
		}
		lastBound = latest(lastBound, held.from)
	}
	// Some pods have gone without a trace. They may have held their chips until now.
	totals.Add(v1.UsageUnknown, usage.Between(max(untraced, 0), since, snap.Now))

	change, known := categoryChangeTime(open.Category, later, snap, status)
	if !known || untraced > 0 && later != open.Category {
		change = since
		later = v1.UsageUnknown
	}
	change = earliest(latest(change, since), snap.Now)
	for _, held := range holdings {
		totals.Add(open.Category, usage.Between(held.chips, latest(held.from, since), earliest(held.to, change)))
		totals.Add(later, usage.Between(held.chips, latest(held.from, change), held.to))
	}

	if open.Queued && !stillQueued && lastBound.After(since) {
		totals.QueuedSeconds += usage.Between(1, since, lastBound)
	} else if open.Queued {
		totals.QueuedSeconds += usage.Between(1, since, snap.Now)
	}
	return totals
}

// holding is the time for which a pod has held its chips.
type holding struct {
	chips    int64
	from, to time.Time
}

// holdingsOf leaves out the pods whose timestamps do not tell.
func holdingsOf(snap *snapshot) (holdings []holding) {
	softShare := snap.Gang.SoftShare()
	for _, pod := range knownPods(snap) {
		to, known := endTimeOf(pod, snap.Now)
		if from := pod.Status.StartTime; from != nil && known {
			holdings = append(holdings, holding{chips: chipsOf(pod, softShare), from: from.Time, to: to})
		}
	}
	return holdings
}

// knownPods returns each pod that exists or has just gone, once.
func knownPods(snap *snapshot) (pods []*corev1.Pod) {
	seen := sets.New[types.UID]()
	for _, pod := range slices.Concat(snap.Pods, snap.DeletedPods) {
		if !seen.Has(pod.UID) {
			seen.Insert(pod.UID)
			pods = append(pods, pod)
		}
	}
	return pods
}

// endTimeOf returns when a pod's last container exited, or now if the pod has not ended.
func endTimeOf(pod *corev1.Pod, now time.Time) (end time.Time, known bool) {
	if !hasEnded(pod) {
		return now, true
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := container.State.Terminated; exit != nil {
			end = latest(end, exit.FinishedAt.Time)
		}
	}
	return earliest(end, now), !end.IsZero()
}

// categoryChangeTime returns when the job went from one category to another, if its pods tell.
func categoryChangeTime(from, to v1.UsageCategory, snap *snapshot, status *statusBuilder) (time.Time, bool) {
	switch {
	case from == to && !hasRestarted(&snap.job.Status, status):
		return snap.Now, true
	case from == v1.UsageRunning || from == v1.UsageHung:
		return firstFailureTime(snap, status)
	case to == v1.UsageRunning && !hasRestarted(&snap.job.Status, status):
		return lastReadyTime(snap)
	}
	return time.Time{}, false // The job may have run in between.
}

// firstFailureTime returns now if no pod has failed. The change is then the controller's own decision.
func firstFailureTime(snap *snapshot, status *statusBuilder) (first time.Time, known bool) {
	first = snap.Now
	if last := status.attempts.last(); status.attempts.hasNewCause && last.Cause.Type == v1.CausePodFailed {
		// A crash that a supervisor reports leaves its pod running.
		first = ptr.Deref(last.Cause.Time, *status.now).Time
	}
	for _, pod := range knownPods(snap) {
		if hasFailed(pod) || isBeingDisrupted(pod) || pod.DeletionTimestamp != nil && !hasCompleted(pod) {
			at := classifyFailure(pod).Time
			if at == nil {
				return time.Time{}, false
			}
			first = earliest(first, at.Time)
		}
	}
	return first, true
}

func lastReadyTime(snap *snapshot) (last time.Time, known bool) {
	for i := range snap.pods.replicas {
		if pod := snap.pods.replicas[i].pod; pod != nil && pod.Status.Phase == corev1.PodRunning {
			ready := trueCondition(pod, corev1.PodReady)
			if ready == nil || ready.LastTransitionTime.IsZero() {
				return time.Time{}, false
			}
			last = latest(last, ready.LastTransitionTime.Time)
		}
	}
	return last, true
}

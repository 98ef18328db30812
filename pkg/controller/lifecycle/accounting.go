package lifecycle

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// firstInterval is the status.usageInterval of a new job.
func firstInterval(now time.Time) *v1.UsageInterval {
	since := storedTime(now)
	return &v1.UsageInterval{Since: since, Category: v1.UsageStarting, CategorySince: since, Queued: true}
}

func storedTime(at time.Time) metav1.MicroTime {
	return metav1.NewMicroTime(at.Truncate(time.Microsecond))
}

// accountForTime adds status.usageInterval to the totals if the interval has ended, and begins the next one. It is the
// last stage, because it reads what the others have decided.
func accountForTime(snap *snapshot, status *statusBuilder, clock *clock) {
	before := &snap.job.Status
	if before.NPUSeconds == nil && isFinished(before) {
		return // The job ended before anybody counted.
	}
	open := status.UsageInterval
	category := categoryOf(snap, status, clock)
	next := currentInterval(category, snap, status)
	// A supervised job's status is written for its progress anyway, so its totals can follow at no cost.
	hasProgressed := !lastProgressUpdate(before).Equal(lastProgressUpdate(&status.AscendJobStatus))
	hasChanged := !isSameUse(open, next) || hasRestarted(before, status)
	if status.NPUSeconds != nil && !hasChanged && !hasProgressed {
		return
	}

	var totals usage.Totals
	switch {
	case status.NPUSeconds == nil:
		totals = totalsBeforeTakeover(snap)
	case open != nil && hasChanged && mayHaveChangedUnseen(open, snap):
		totals = totalsAfterOutage(category, next != nil && next.Queued, snap, status)
	default:
		totals = usage.At(&status.AscendJobStatus, snap.Now)
	}
	if open != nil && open.Category == v1.UsageRunning && category != v1.UsageRunning {
		correctRunningTime(&totals, snap, status, clock)
	}
	if open != nil && next != nil {
		next.Since = storedTime(latest(next.Since.Time, open.Since.Time)) // Replicas' clocks can differ.
		if next.Category == open.Category {
			next.CategorySince = open.CategorySince
		}
	}
	status.NPUSeconds = &totals.NPUSeconds
	status.QueuedSeconds = totals.QueuedSeconds
	status.UsageInterval = next
}

func lastProgressUpdate(status *v1.AscendJobStatus) *metav1.Time {
	return ptr.Deref(status.Progress, v1.Progress{}).LastUpdateTime
}

func hasRestarted(before *v1.AscendJobStatus, status *statusBuilder) bool {
	return status.Attempt != attemptNumber(before) || status.GangGeneration != before.GangGeneration
}

func isSameUse(a, b *v1.UsageInterval) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Category == b.Category && a.NPUs == b.NPUs && a.Queued == b.Queued
}

// correctRunningTime is for totals that include a running interval which has just ended. A hang or a silence is
// noticed only after it has lasted, so its first part has been counted as running.
func correctRunningTime(totals *usage.Totals, snap *snapshot, status *statusBuilder, clock *clock) {
	category := v1.UsageHung
	since := snap.Now
	switch last := status.attempts.last(); {
	case status.attempts.hasNewCause && last.Cause.Type == v1.CauseHung && last.Cause.Time != nil:
		since = last.Cause.Time.Time
	case status.isHung():
		since = status.Progress.HungSince.Time
	case silenceHasLasted(snap, clock):
		category = v1.UsageUnknown
		since = oldestReportTime(snap)
	}
	open := status.UsageInterval
	moved := min(usage.Between(open.NPUs, latest(since, open.CategorySince.Time), snap.Now), totals.NPUSeconds.Running)
	totals.Add(v1.UsageRunning, -moved)
	totals.Add(category, moved)
}

// oldestReportTime returns when the controller last heard from all supervisors, or else when it began to listen.
func oldestReportTime(snap *snapshot) time.Time {
	oldest := snap.Now
	for i := range snap.pods.replicas {
		if pod := snap.pods.replicas[i].pod; commandRuns(pod) {
			oldest = earliest(oldest, ptr.Deref(snap.Reports[pod.UID], Report{Received: snap.ActiveSince}).Received)
		}
	}
	return oldest
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

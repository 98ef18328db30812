package lifecycle

import (
	"time"

	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// progressPeriod is the least time between two status writes for the sake of progress.
const progressPeriod = time.Minute

// recordProgress copies the job's step and times into the status. It runs last, because a decision that ends an attempt
// or finds a hang is stored anyway, and can have the newest step for free.
func recordProgress(snap *snapshot, status *statusBuilder, clock *clock) {
	before := &snap.job.Status
	if isFinished(before) {
		return
	}
	attemptIsOver := status.isFinished() || hasRestarted(before, status)
	stored := ptr.Deref(status.Progress, v1.Progress{})
	next := withSigns(stored, &snap.signs)
	switch {
	case attemptIsOver:
		// The step stays, because the next attempt usually resumes near it.
		next = v1.Progress{Step: next.Step, TotalSteps: next.TotalSteps, LastProgressTime: next.LastProgressTime}
		if !status.isFinished() {
			next.LastProgressTime = nil
		}
	case !hasMoved(stored, next):
		next = stored
	case status.hasNewHang || stored.LastUpdateTime == nil || clock.reached(stored.LastUpdateTime.Add(progressPeriod)):
		// The time is rounded up, so that a whole period passes before the next write.
		next.LastUpdateTime = wholeSeconds(clock.now.Add(time.Second - 1))
	default:
		next = stored
	}
	status.Progress = &next
	if next == (v1.Progress{}) {
		status.Progress = nil
	}
}

func withSigns(progress v1.Progress, signs *jobSigns) v1.Progress {
	if !signs.lastProgress.IsZero() && !isSameTime(progress, signs.lastProgress) {
		progress.LastProgressTime = wholeSeconds(signs.lastProgress)
	}
	// While a supervisor is missing, the others may show an earlier step.
	if report := signs.furthest; report != nil && (signs.complete || report.Steps.Step > progress.Step) {
		progress.Step = report.Steps.Step
		progress.TotalSteps = report.Steps.Total
		progress.EstimatedCompletionTime = nil
		if remaining := report.Steps.Remaining.Duration(); remaining > 0 {
			progress.EstimatedCompletionTime = wholeSeconds(report.at(report.Steps.Age).Add(remaining))
		}
	}
	return progress
}

// isSameTime allows for the jitter of reports. It is also true of an earlier time, because progress never goes back.
func isSameTime(progress v1.Progress, at time.Time) bool {
	return progress.LastProgressTime != nil && at.Before(progress.LastProgressTime.Add(reportJitter+time.Second))
}

// hasMoved ignores the estimate, so that a job that stands still causes no write.
func hasMoved(before, after v1.Progress) bool {
	return before.Step != after.Step || before.TotalSteps != after.TotalSteps ||
		!before.LastProgressTime.Equal(after.LastProgressTime)
}

package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	attemptsKept = 10
	// CorrectionPeriod is how long after the end of an attempt a report about its pods can still arrive, and correct
	// the recorded cause.
	CorrectionPeriod = time.Minute
)

// attemptTracker owns the attempt's state. No other code writes status.attempt, status.attemptStartTime,
// status.attempts or status.restarts.
//
// An attempt is active from its admission until it ends, or until the job goes back to waiting.
type attemptTracker struct {
	status *v1.AscendJobStatus
	now    *metav1.Time

	// restartCause and hasNewCause say what this decision has changed.
	restartCause v1.CauseType
	hasNewCause  bool
}

// attemptNumber also reads the status of a release that kept only status.restarts.
func attemptNumber(status *v1.AscendJobStatus) int32 { return max(status.Attempt, status.Restarts) }

// upgrade gives status.attempt to a status from such a release.
func (t *attemptTracker) upgrade() { t.status.Attempt = attemptNumber(t.status) }

func (t *attemptTracker) isActive() bool { return t.status.AttemptStartTime != nil }

// activate starts the current attempt, unless it is active.
func (t *attemptTracker) activate() {
	t.status.AttemptStartTime = cmp.Or(t.status.AttemptStartTime, t.now)
}

// deactivate puts the job back to waiting. Its start timeout stops, and a restart leaves no record of the attempt.
func (t *attemptTracker) deactivate() { t.status.AttemptStartTime = nil }

// last returns the record of the last attempt that ended, or nil.
func (t *attemptTracker) last() *v1.Attempt { return t.ended(0) }

// beforeLast returns the record before that one, or nil.
func (t *attemptTracker) beforeLast() *v1.Attempt { return t.ended(1) }

func (t *attemptTracker) ended(ago int) *v1.Attempt {
	if i := len(t.status.Attempts) - 1 - ago; i >= 0 {
		return &t.status.Attempts[i]
	}
	return nil
}

// pendingRestart returns the record of the current attempt, or nil. The attempt has one if a pod has failed, and the
// restart will be counted when Volcano deletes that pod.
func (t *attemptTracker) pendingRestart() *v1.Attempt {
	if last := t.last(); last != nil && last.Number == t.status.Attempt && last.Action != v1.ActionRestartUncounted {
		return last
	}
	return nil
}

// isAtBarrier reports whether a restart in place waits for the processes of the last attempt to end.
func (t *attemptTracker) isAtBarrier() bool { return t.hasLastPods() && !t.isActive() }

// hasLastPods reports whether the current attempt has the pods of the last one.
func (t *attemptTracker) hasLastPods() bool {
	last := t.last()
	return last != nil && last.InPlace && last.Number == t.status.Attempt-1
}

// keepPods makes the restart that has just been recorded a restart in place.
func (t *attemptTracker) keepPods() {
	t.last().InPlace = true
	t.deactivate()
}

// dropPods puts the job back to waiting for a new gang. The last restart is then no longer in place.
func (t *attemptTracker) dropPods() {
	if t.hasLastPods() {
		t.last().InPlace = false
	}
	t.deactivate()
}

// record adds a record of the current attempt.
func (t *attemptTracker) record(cause v1.Cause, action v1.FailureAction) {
	records := append(t.status.Attempts, v1.Attempt{
		Number:    t.status.Attempt,
		StartTime: t.status.AttemptStartTime,
		EndTime:   *t.now,
		Action:    action,
		Cause:     cause,
	})
	t.status.Attempts = records[max(len(records)-attemptsKept, 0):]
	t.hasNewCause = true
}

// recordOnce is like record, but keeps the cause of a pending restart.
func (t *attemptTracker) recordOnce(cause v1.Cause, action v1.FailureAction) {
	if pending := t.pendingRestart(); pending != nil {
		pending.Action = action
	} else {
		t.record(cause, action)
	}
}

// correctCause replaces the cause in the last record.
func (t *attemptTracker) correctCause(cause v1.Cause) {
	t.last().Cause = cause
	t.hasNewCause = true
}

// withdrawAction takes back the action of the last record, and the restart that was counted for it.
func (t *attemptTracker) withdrawAction() {
	if t.last().Action == v1.ActionRestart {
		t.status.Restarts--
	}
	t.last().Action = ""
}

// setAction gives the last record its action, and counts a restart if the action is Restart.
func (t *attemptTracker) setAction(action v1.FailureAction) {
	t.last().Action = action
	if action == v1.ActionRestart {
		t.countRestarts(1)
	}
}

// countRestarts adds to the restarts that count against the job's limit.
func (t *attemptTracker) countRestarts(count int32) { t.status.Restarts += count }

// startNext moves on to the next attempt, which is active.
func (t *attemptTracker) startNext(cause v1.CauseType) {
	t.resumeAt(t.status.Attempt + 1)
	if slices.Contains(RestartCauses, cause) {
		t.restartCause = cause
	}
}

// resumeAt makes an attempt the current one, and starts it now.
func (t *attemptTracker) resumeAt(number int32) {
	t.renumber(number)
	t.status.AttemptStartTime = t.now
}

// renumber changes only the number of the current attempt.
func (t *attemptTracker) renumber(number int32) { t.status.Attempt = number }

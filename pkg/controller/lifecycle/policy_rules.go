package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// A job is failed only this long after the exit that causes it. A restart does not wait, because it can be corrected.
const (
	// A kubelet reports an eviction only once the pod is dead. By then its peers may have been reported as crashed.
	evictionReportDelay = 3 * time.Second
	// The device plugin reports every 5 seconds.
	deviceReportDelay = 8 * time.Second
)

// rulePolicy is the failurePolicy of a job that has spec.failurePolicy.
type rulePolicy struct {
	spec *v1.FailurePolicy
}

func (rulePolicy) isCurrent(*corev1.Pod, int32) bool { return true }

func (p rulePolicy) handleFailures(snap *snapshot, status *statusBuilder, clock *clock) failureResult {
	if status.attempts.isAtBarrier() {
		return p.passBarrier(snap, status, clock)
	}
	failures := p.findNewFailures(snap, status)
	podsAreWhole := len(failures) == 0
	if canRestartInPlace(snap, status) { // Otherwise the supervisor exits, and the pod's status tells more.
		if crash, ok := findReportedCrash(snap, status.Attempt); ok {
			failures = append(failures, crash)
		}
	}

	var cause failure
	ends := true
	if len(failures) > 0 {
		failures = append(failures, findDisruptedPods(snap)...)
		cause = rootCause(failures, snap, status)
		// A deleted pod may be gone by the next sync, and would then seem to have failed first. So nothing waits then.
		if !slices.ContainsFunc(failures, failure.isDeleted) && p.awaitsLateReports(cause, snap, status, clock) {
			message := "reports of an eviction or a dead chip, before the job fails: " + cause.String()
			return failureResult{pending: gate.Wait{Reason: v1.WaitingPodFailed, Message: message}}
		}
	} else if cause, ends = p.hangFailure(snap, status, clock); !ends {
		cause, ends = findStartTimeout(p.spec.StartTimeoutSeconds, snap, status, clock)
	}
	if ends {
		inPlace := podsAreWhole && keepsPods(cause, snap, status)
		p.endAttempt(cause, status)
		switch {
		case status.isFinished():
			return failureResult{}
		case inPlace:
			status.attempts.keepPods()
			return failureResult{}
		case snap.Gang.RestartsAsGang() || len(failures) == 0:
			return failureResult{replacesGang: true}
		}
	}
	return replaceBrokenPods(snap, status, clock)
}

// replaceBrokenPods lists the single pods to replace. If there are none, the job can be running.
func replaceBrokenPods(snap *snapshot, status *statusBuilder, clock *clock) failureResult {
	var broken []*corev1.Pod
	for i := range snap.pods.replicas {
		if pod := snap.pods.replicas[i].pod; pod != nil && (hasFailed(pod) || mustLeaveDeadChip(pod, snap, status)) {
			broken = append(broken, pod)
		}
	}
	status.CurrentPods = countCurrentPods(snap, status) - int32(len(broken))
	if snap.pods.running > 0 && len(broken) == 0 && restartIsOver(snap, status, clock) {
		status.setRunning()
	}
	return failureResult{podsToReplace: broken}
}

// findNewFailures returns the pods that have failed or gone since the last attempt ended.
func (p rulePolicy) findNewFailures(snap *snapshot, status *statusBuilder) []failure {
	var found []failure
	restartsAsGang := snap.Gang.RestartsAsGang()
	if lost := status.CurrentPods - countCurrentPods(snap, status); lost > 0 || restartsAsGang {
		found = findLostPods(&snap.pods, lost, func(pod *corev1.Pod) bool {
			return restartsAsGang || !wasDeletedBy(pod, status.attempts.last())
		})
	}
	for i := range snap.pods.replicas {
		switch replica := &snap.pods.replicas[i]; {
		case replica.pod == nil:
		case hasFailed(replica.pod):
			found = append(found, replica.classify(replica.pod))
		case mustLeaveDeadChip(replica.pod, snap, status):
			fault, _ := snap.DeadChips.faultOf(replica.pod)
			fault.role = replica.Role.Type
			found = append(found, fault)
		}
	}
	return slices.DeleteFunc(found, func(f failure) bool { return p.belongsToLastRestart(f, snap, status) })
}

// findDisruptedPods returns the pods that the cluster is ending. That is no failure yet, but it may explain one.
func findDisruptedPods(snap *snapshot) (found []failure) {
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		if replica.pod != nil && !hasFailed(replica.pod) && isBeingDisrupted(replica.pod) {
			found = append(found, replica.classify(replica.pod))
		}
	}
	return found
}

// wasDeletedBy reports whether a pod was already being deleted when an attempt ended. The attempt can be nil.
func wasDeletedBy(pod *corev1.Pod, attempt *v1.Attempt) bool {
	return attempt != nil && ascend.Version(pod) <= attempt.Number &&
		!attempt.EndTime.Add(time.Second).Before(deletionTime(pod).Time)
}

// belongsToLastRestart reports whether a surviving pod has failed before the job is complete again. That can happen
// under the restart scope Pod. Such a pod is replaced as part of the last restart.
func (p rulePolicy) belongsToLastRestart(f failure, snap *snapshot, status *statusBuilder) bool {
	last := status.attempts.last()
	switch {
	case snap.Gang.RestartsAsGang() || last == nil || status.State != v1.JobRestarting:
		return false
	case f.pod != nil && ascend.Version(f.pod) > last.Number:
		return false
	case last.Cause.Type != v1.CausePodFailed:
		return true
	}
	// A crash explains the failures of its peers only for a while. A rule that fails the job still applies to them.
	end := last.EndTime.Add(CorrectionPeriod)
	return p.actionFor(f) != v1.ActionFailJob && (f.Time == nil || f.Time.Time.Before(end) || snap.Now.Before(end))
}

// awaitsLateReports reports whether a crash would fail the job, and could still turn out to be an eviction or a dead
// chip.
func (p rulePolicy) awaitsLateReports(cause failure, snap *snapshot, status *statusBuilder, clock *clock) bool {
	action := p.actionFor(cause)
	failsJob := action == v1.ActionFailJob || action == v1.ActionRestart && status.Restarts >= p.maxRestarts()
	if !failsJob || cause.Type != v1.CausePodFailed || cause.Time == nil {
		return false
	}
	delay := evictionReportDelay
	if snap.HasDeviceReports {
		delay = deviceReportDelay
	} else if snap.pods.running == 0 {
		return false
	}
	return !clock.passedSinceExit(delay, cause.Time.Time)
}

// endAttempt records the attempt's cause. It then either fails the job or starts the next attempt.
func (p rulePolicy) endAttempt(cause failure, status *statusBuilder) {
	reportExit(cause, status)
	status.attempts.record(cause.Cause, "")
	p.applyAction(cause, status)
	if !status.isFinished() {
		status.setRestarting(cause.String())
		status.attempts.startNext(cause.Type)
	}
}

// applyAction gives the last record the action of the matching rule, and fails the job if the action says so.
func (p rulePolicy) applyAction(cause failure, status *statusBuilder) {
	action := p.actionFor(cause)
	switch {
	case action == v1.ActionFailJob:
		status.setFailed(cause.String())
	case action == v1.ActionRestart && status.Restarts >= p.maxRestarts():
		action = v1.ActionFailJob
		status.setFailed(fmt.Sprintf("the job has reached its limit of %d restarts: %s", p.maxRestarts(), cause))
	}
	status.attempts.setAction(action)
}

// restartIsOver reports whether the job is complete again. That takes time only under the restart scope Pod. A job
// that can run with fewer pods must first have had time to notice that the others are gone.
func restartIsOver(snap *snapshot, status *statusBuilder, clock *clock) bool {
	started := snap.pods.running + snap.pods.succeeded
	if snap.Gang.RestartsAsGang() || status.State != v1.JobRestarting || started == len(snap.pods.replicas) {
		return true
	}
	last := status.attempts.last()
	return started >= snap.Gang.Quorum() && (last == nil || clock.reached(last.EndTime.Add(CorrectionPeriod)))
}

// correctLastAttempt also applies the rules to the new cause, unless the job has finished or is suspended.
func (p rulePolicy) correctLastAttempt(snap *snapshot, status *statusBuilder) {
	restarting := status.State == v1.JobRestarting
	earlier := findLateHardwareFaults(snap, status)
	if restarting || status.isFinished() && LastAttemptIsCorrectable(&status.AscendJobStatus, snap.Now) {
		earlier = append(earlier, findEarlierFailures(snap, status, restarting)...)
	}
	if len(earlier) > 0 {
		p.correctCause(firstFailure(earlier), status)
	}
}

// correctCause replaces the cause of the last attempt, and applies the rules again unless it is too late for that.
func (p rulePolicy) correctCause(cause failure, status *statusBuilder) {
	restarting := status.State == v1.JobRestarting
	status.attempts.correctCause(cause.Cause)
	if restarting || status.State == v1.JobRunning {
		status.attempts.withdrawAction()
		p.applyAction(cause, status)
	}
	if restarting && !status.isFinished() {
		status.setRestarting(cause.String())
	}
}

func (rulePolicy) waitBeforeCreating(snap *snapshot, status *statusBuilder, clock *clock) createDelay {
	const immediateRestarts = 1
	if status.State != v1.JobRestarting {
		return createDelay{}
	}
	if status.attempts.isAtBarrier() {
		return createDelay{Wait: waitAtBarrier(snap, status, clock)}
	}
	// A pod that is created now would only fail, because its peer is missing.
	for i := range snap.pods.replicas {
		if replica := &snap.pods.replicas[i]; replica.lacksPod() && replica.terminating != nil {
			return createDelay{Wait: waitForTermination(replica.terminating)}
		}
	}
	return restartBackOff(status.Attempts, immediateRestarts, clock)
}

func (p rulePolicy) maxRestarts() int32 { return ptr.Deref(p.spec.MaxRestarts, v1.DefaultMaxRestarts) }

// actionFor returns the action of the first rule that matches, or the default for the cause.
func (p rulePolicy) actionFor(f failure) v1.FailureAction {
	if i := slices.IndexFunc(p.spec.Rules, f.matches); i >= 0 {
		return p.spec.Rules[i].Action
	}
	return traitsOf(f.Type).action
}

func (f failure) matches(rule v1.FailureRule) bool {
	hasCondition := func(kind corev1.PodConditionType) bool { return f.pod != nil && trueCondition(f.pod, kind) != nil }
	hasRole := func(role v1.ReplicaType) bool { return strings.EqualFold(string(role), string(f.role)) }
	return (len(rule.OnExitCodes) == 0 || f.hasOwnExitCode && slices.Contains(rule.OnExitCodes, f.ExitCode)) &&
		(len(rule.OnPodConditions) == 0 || slices.ContainsFunc(rule.OnPodConditions, hasCondition)) &&
		(len(rule.OnCauses) == 0 && f.Type != v1.CauseHung || slices.Contains(rule.OnCauses, f.Type)) &&
		(len(rule.Roles) == 0 || slices.ContainsFunc(rule.Roles, hasRole))
}

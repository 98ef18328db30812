package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// retryRecordTimeout is how long a job with a failed pod waits for Volcano's record of its retries. A running Volcano
// writes that record about once a second.
const retryRecordTimeout = 20 * time.Second

// operatorPolicy is the failurePolicy of a job without spec.failurePolicy. It follows Ascend Operator: each failed
// pod is handled by itself, by its role's restartPolicy.
//
// A pod carries the number of its attempt in the label "version", and status.currentPods says how many pods carried
// the current number. So a loss is noticed even if no controller ran at the time, and fifty losses are one restart.
type operatorPolicy struct{}

func (operatorPolicy) isCurrent(pod *corev1.Pod, attempt int32) bool {
	return pod.Labels[ascend.LabelVersion] == strconv.Itoa(int(attempt))
}

func (p operatorPolicy) handleFailures(snap *snapshot, status *statusBuilder, clock *clock) failureResult {
	var retryable, others []failure
	for i := range snap.pods.replicas {
		switch replica := &snap.pods.replicas[i]; {
		case replica.pod == nil || replica.pod.Status.Phase != corev1.PodFailed:
		case isRetryable(replica, snap.Gang):
			retryable = append(retryable, classifyFailure(replica.pod))
		default:
			others = append(others, classifyFailure(replica.pod))
		}
	}
	failed := slices.Concat(retryable, others)

	if len(others) > 0 {
		failUnlessVolcanoRetries(rootCause(others, snap, status), snap, status, clock)
	} else if len(retryable) > 0 {
		cause := rootCause(retryable, snap, status)
		reportExit(cause, status)
		status.setRestarting(cause.String())
	}
	if !status.isFinished() {
		p.restartIfPodsAreLost(retryable, failed, snap, status)
	}
	switch {
	case len(failed) > 0:
		p.recordFailure(retryable, failed, snap, status)
	case !status.isFinished() && snap.pods.running > 0:
		status.setRunning()
	}

	// The failed pods of a finished job are not replaced. cleanPodPolicy says what becomes of them and their logs.
	var result failureResult
	if !status.isFinished() {
		for _, f := range retryable {
			result.podsToReplace = append(result.podsToReplace, f.pod)
		}
	}
	return result
}

// isRetryable reports whether the controller replaces a replica's failed pod.
func isRetryable(replica *replicaPods, gang *layout.Gang) bool {
	exit := mainContainerExit(replica.pod)
	byExitCode := replica.Role.RestartPolicy == v1.RestartPolicyExitCode
	if _, disrupted := findDisruption(replica.pod); disrupted && exit != nil && exit.ExitCode == 0 {
		// The program saved its work and exited when it was evicted. Volcano sees a success, and would not retry it.
		retries, _ := gang.FaultRetryTimes()
		return byExitCode || retries > 0
	}
	return byExitCode && (exit == nil || exit.ExitCode >= firstSignalCode)
}

// failUnlessVolcanoRetries fails the job, unless Ascend's Volcano plugin is going to delete the failed pods.
func failUnlessVolcanoRetries(cause failure, snap *snapshot, status *statusBuilder, clock *clock) {
	reportExit(cause, status)
	retries, _ := snap.Gang.FaultRetryTimes()
	switch left := snap.Scheduler.RetriesLeft; {
	case retries <= 0 || len(snap.Schedulers.Grouped(snap.Gang)) == 0:
		status.setFailed(cause.String())
	case left != nil && *left > 0:
		message := fmt.Sprintf("%s; Volcano will delete it, with %d retries left", cause, *left)
		status.setState(v1.JobRestarting, reasonRestartingByVolcano, message)
	case left != nil:
		status.setFailed(cause.String() + "; Volcano has no retries left")
	default:
		message := cause.String() + "; Volcano has no record of the job's retries"
		status.setState(v1.JobRestarting, reasonRestartingByVolcano, message)
		if clock.reached(status.condition(v1.JobRestarting).LastUpdateTime.Add(retryRecordTimeout)) {
			status.setFailed(message)
		}
	}
}

// restartIfPodsAreLost counts a restart if a pod of the current attempt is gone, or is about to be replaced. It fails
// a job that has no restarts left.
func (p operatorPolicy) restartIfPodsAreLost(retryable, failed []failure, snap *snapshot, status *statusBuilder) {
	isCurrent := func(pod *corev1.Pod) bool { return p.isCurrent(pod, status.Attempt) }
	present := countCurrentPods(snap, status)
	staying := present
	for _, f := range retryable {
		if isCurrent(f.pod) {
			staying--
		}
	}
	if staying >= status.CurrentPods {
		status.CurrentPods = staying
		return
	}

	lost := findLostPods(&snap.pods, status.CurrentPods-present, isCurrent)
	cause := rootCause(append(lost, failed...), snap, status).Cause
	if pending := status.attempts.pendingRestart(); pending != nil {
		cause = pending.Cause
	}
	if limit := restartLimit(snap.Gang); limit > 0 && status.Restarts >= limit {
		status.attempts.recordOnce(cause, v1.ActionFailJob)
		message := fmt.Sprintf("the job has reached its backoff limit of %d restarts: %s", limit, Describe(cause))
		status.setFailed(message)
		return
	}
	status.attempts.recordOnce(cause, v1.ActionRestart)
	status.attempts.countRestarts(1)
	status.attempts.startNext(cause.Type)
	status.eventf("PodsReplaced", "restart %d: %s", status.Restarts, Describe(cause))
	status.CurrentPods = countCurrentPods(snap, status)
}

// recordFailure records a failure for which no restart has been counted, because Volcano can delete the pod at any
// moment. No restart is ever counted for a pod of an earlier attempt.
func (p operatorPolicy) recordFailure(retryable, failed []failure, snap *snapshot, status *statusBuilder) {
	cause := rootCause(failed, snap, status).Cause
	isCurrent := func(f failure) bool { return p.isCurrent(f.pod, status.Attempt) }
	wasRestarting := snap.job.Status.State == v1.JobRestarting
	switch last := status.attempts.last(); {
	case status.isFinished():
		status.attempts.recordOnce(cause, v1.ActionFailJob)
	case slices.ContainsFunc(failed, isCurrent) && len(retryable) == 0:
		status.attempts.recordOnce(cause, v1.ActionRestart)
	case last == nil || !wasRestarting && snap.Now.After(last.EndTime.Add(CorrectionPeriod)):
		status.attempts.record(cause, v1.ActionRestartUncounted)
	}
}

// restartLimit returns 0 or less if there is no limit.
func restartLimit(gang *layout.Gang) int32 {
	retries, _ := gang.FaultRetryTimes()
	return ptr.Deref(gang.Job.Spec.RunPolicy.BackoffLimit, retries)
}

// correctLastAttempt changes only the cause. Under this policy, the action does not depend on it.
func (operatorPolicy) correctLastAttempt(snap *snapshot, status *statusBuilder) {
	if !LastAttemptIsCorrectable(&status.AscendJobStatus, snap.Now) {
		return
	}
	earlier := append(findLateHardwareFaults(snap, status), findEarlierFailures(snap, status, false)...)
	if len(earlier) > 0 {
		status.attempts.correctCause(firstFailure(earlier).Cause)
	}
}

func (operatorPolicy) waitBeforeCreating(_ *snapshot, status *statusBuilder, clock *clock) createDelay {
	// Ascend Operator never waits, so more restarts are immediate than under a failurePolicy.
	const immediateRestarts = 4
	// The state does not show that the job waits for its next attempt: it is Running as long as any older pod runs.
	if status.State == v1.JobSuspended || status.CurrentPods != 0 {
		return createDelay{}
	}
	return restartBackOff(status.Attempts, immediateRestarts, clock)
}

package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// A restart in place has three steps. Each is stored before the supervisors learn of it, so it survives a crash of the
// server at any point.
//
//  1. The attempt ends as usual, but its record says inPlace. The supervisors end every process.
//  2. The job waits at the barrier until every supervisor has reported that no process is left.
//  3. The next attempt becomes active, and the supervisors start their commands.
//
// Whatever goes wrong at the barrier, the next attempt gets new pods instead. That is not a second restart.

// barrierTimeout is how long the processes may take to end. It starts again after an outage of the controller.
const barrierTimeout = time.Minute

// canRestartInPlace reports whether the job has a restart in place left, and all the pods for it.
func canRestartInPlace(snap *snapshot, status *statusBuilder) bool {
	policy := snap.job.Spec.FailurePolicy
	if snap.job.Spec.Supervisor == nil || !snap.Gang.RestartsAsGang() || policy.InPlaceRestarts == 0 {
		return false
	}
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		// A pod keeps the number of the attempt that created it, so the difference counts the restarts in place.
		if replica.done || replica.pod != nil && (mainContainerExit(replica.pod) != nil ||
			status.Attempt-ascend.Version(replica.pod) >= policy.InPlaceRestarts) {
			return false
		}
	}
	return true
}

// keepsPods reports whether the attempt that a failure is about to end will be followed by one in the same pods.
func keepsPods(cause failure, snap *snapshot, status *statusBuilder) bool {
	return (cause.isReported || cause.Type == v1.CauseHung) && canRestartInPlace(snap, status) &&
		snap.pods.scheduled == len(snap.pods.replicas)
}

// findReportedCrash returns the first command of an attempt that has failed, as its supervisor reports it. Such a pod
// still runs. The reports are more exact than a pod's status, so only the first crash needs to be ranked further.
func findReportedCrash(snap *snapshot, attempt int32) (crash failure, found bool) {
	var first time.Time
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		report := snap.reportOf(replica.pod, attempt)
		if report == nil || report.Exit == nil || report.Exit.Code == 0 {
			continue
		}
		if at := report.at(report.Exit.Age); !found || at.Before(first) {
			first = at
			found = true
			crash = failure{pod: replica.pod, role: replica.Role.Type, hasOwnExitCode: true, isReported: true}
			crash.Cause = v1.Cause{
				Type:      v1.CausePodFailed,
				Time:      wholeSeconds(at),
				Pod:       replica.pod.Name,
				Node:      replica.pod.Spec.NodeName,
				Container: ascend.ContainerName,
				ExitCode:  report.Exit.Code,
				Reason:    "Error",
				Message:   report.Exit.Message,
			}
		}
	}
	crash.Message = printable(truncateMiddle(crash.Message, maxMessageRunes))
	return crash, found
}

// passBarrier moves a restart in place on: to the next attempt, or to new pods.
func (p rulePolicy) passBarrier(snap *snapshot, status *statusBuilder, clock *clock) failureResult {
	last := status.attempts.last()
	escalate := func(why string) failureResult {
		status.warnf("InPlaceRestartFailed", "the job gets new pods, because %s", why)
		return failureResult{replacesGang: !status.isFinished()}
	}
	if failures := p.findNewFailures(snap, status); len(failures) > 0 {
		cause := rootCause(append(failures, findDisruptedPods(snap)...), snap, status)
		if compareCauses(cause.Cause, last.Cause) < 0 {
			p.correctCause(cause, status)
		}
		return escalate(cause.String())
	}
	if last.Cause.Type != v1.CausePodFailed && last.Cause.Type != v1.CauseHung {
		return escalate(Describe(last.Cause))
	}
	// The report of the first crash can arrive after that of a peer.
	if crash, ok := findReportedCrash(snap, last.Number); ok && last.Cause.Type == v1.CausePodFailed &&
		crash.Pod != last.Cause.Pod && hasReportedExit(snap, last) {
		if p.correctCause(crash, status); status.isFinished() {
			return failureResult{}
		}
	}

	switch late := findUnstoppedPod(snap, status); {
	case late == nil:
		status.attempts.activate()
		status.setRunning()
	case clock.activeFor(barrierTimeout, &last.EndTime):
		return escalate(fmt.Sprintf("pod %s on %s has not reported within %v that its processes have ended",
			late.Name, late.Spec.NodeName, barrierTimeout))
	}
	return failureResult{}
}

// hasReportedExit reports whether the pod in an attempt's record has reported its exit to this server.
func hasReportedExit(snap *snapshot, attempt *v1.Attempt) bool {
	return slices.ContainsFunc(snap.pods.replicas, func(replica replicaPods) bool {
		report := snap.reportOf(replica.pod, attempt.Number)
		return report != nil && report.Exit != nil && replica.pod.Name == attempt.Cause.Pod
	})
}

// findUnstoppedPod returns a pod that may still have a process of an earlier attempt, or nil.
func findUnstoppedPod(snap *snapshot, status *statusBuilder) *corev1.Pod {
	for i := range snap.pods.replicas {
		pod := snap.pods.replicas[i].pod
		if pod == nil {
			continue // findNewFailures has not found it lost, so it has succeeded.
		}
		report := snap.Reports[pod.UID]
		// A supervisor is ahead only of a status that has been restored from a backup.
		if report == nil || report.Attempt < status.Attempt &&
			(report.Phase != heartbeat.Stopped || report.Target < status.Attempt) {
			return pod
		}
	}
	return nil
}

// waitAtBarrier names no pod while several may be left, so that the status does not change with each of them.
func waitAtBarrier(snap *snapshot, status *statusBuilder, clock *clock) gate.Wait {
	const usualTime = 15 * time.Second
	wait := gate.Wait{Reason: v1.WaitingProcesses, Message: "a restart in place: the processes of every pod must end"}
	pod := findUnstoppedPod(snap, status)
	if pod != nil && clock.activeFor(usualTime, &status.attempts.last().EndTime) {
		wait.Message += fmt.Sprintf("; pod %s on %s has not reported that they have", pod.Name, pod.Spec.NodeName)
	}
	return wait
}

// firstAttemptInPods returns the attempt that created the pods in which the last recorded attempt ran.
func firstAttemptInPods(attempts []v1.Attempt) int32 {
	first := attempts[len(attempts)-1].Number
	for _, earlier := range slices.Backward(attempts[:len(attempts)-1]) {
		if !earlier.InPlace || earlier.Number != first-1 {
			return first
		}
		first = earlier.Number
	}
	if len(attempts) == attemptsKept {
		return 0 // The records do not reach back that far, and no older pod can be left.
	}
	return first
}

// newestReportedAttempt returns the highest attempt that a supervisor has been told of, or 0.
func newestReportedAttempt(snap *snapshot) (newest int32) {
	if !snap.Gang.RestartsAsGang() {
		return 0
	}
	for i := range snap.pods.replicas {
		pod := snap.pods.replicas[i].pod
		if pod == nil || snap.Reports[pod.UID] == nil {
			continue
		}
		report := snap.Reports[pod.UID]
		if attempt := max(report.Attempt, report.Target); attempt-ascend.Version(pod) <= v1.MaxInPlaceRestarts {
			newest = max(newest, attempt)
		}
	}
	return newest
}

package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// firstSignalCode is the lowest exit code that means a process was killed rather than gave up.
const firstSignalCode = 128

// retryRecordPatience is how long a job with a failed pod waits for Volcano's record of its
// retries. A running Volcano writes it every second or so.
const retryRecordPatience = 20 * time.Second

// followRestartPolicy judges a job without a failurePolicy, as Ascend Operator does. Each failed
// pod is judged afresh.
func (p *pass) followRestartPolicy() {
	var ours, others []failure
	for _, seat := range p.census.seats {
		if seat.pod == nil || seat.pod.Status.Phase != corev1.PodFailed {
			continue
		}
		if p.replacesFailedPod(seat) {
			ours = append(ours, explain(seat.pod))
		} else {
			others = append(others, explain(seat.pod))
		}
	}
	failed := slices.Concat(ours, others)

	if len(others) > 0 {
		p.leaveToVolcano(earliest(p.withHardwareFaults(others)))
	} else if len(ours) > 0 {
		cause := earliest(p.withHardwareFaults(ours))
		p.noteExit(cause)
		p.enter(v1.JobRestarting, reasonRestartingByUs, cause.String())
	}
	if !p.finished() {
		p.countRestart(ours, failed)
	}
	switch {
	case len(failed) > 0:
		p.recordFailed(failed)
	case !p.finished() && p.census.running > 0:
		p.enter(v1.JobRunning, reasonRunning, runningMessage)
	}
}

// replacesFailedPod reports whether a seat's failed pod is ours to replace.
func (p *pass) replacesFailedPod(seat occupancy) bool {
	exit, byExitCode := programExit(seat.pod), seat.Role.RestartPolicy == v1.RestartPolicyExitCode
	_, reported := reportOn(seat.pod)
	if exit != nil && exit.ExitCode == 0 && reported {
		// It saved and left when it was evicted. Volcano sees a pod that has succeeded, and would not retry it.
		times, _ := p.Gang.FaultRetryTimes()
		return byExitCode || times > 0
	}
	return byExitCode && (exit == nil || exit.ExitCode >= firstSignalCode)
}

// leaveToVolcano fails the job, unless Ascend's Volcano plugin is going to delete the failed pods.
func (p *pass) leaveToVolcano(cause failure) {
	p.noteExit(cause)
	times, _ := p.Gang.FaultRetryTimes()
	switch left := p.Volcano.RetriesLeft; {
	case times <= 0 || len(p.Schedulers.Grouped(p.Gang)) == 0:
		p.enter(v1.JobFailed, reasonFailed, cause.String())
	case left != nil && *left > 0:
		p.enter(v1.JobRestarting, reasonRestartingByVolcano, fmt.Sprintf("%s; Volcano is to delete it, with %d retries left", cause, *left))
	case left != nil:
		p.enter(v1.JobFailed, reasonFailed, cause.String()+"; Volcano has no retries left")
	default:
		message := cause.String() + "; Volcano has no record of the job's retries"
		p.enter(v1.JobRestarting, reasonRestartingByVolcano, message)
		if p.due(p.condition(v1.JobRestarting).LastUpdateTime.Add(retryRecordPatience)) {
			p.enter(v1.JobFailed, reasonFailed, message)
		}
	}
}

// noteExit tells of the exit that interrupts a job, but not of those that follow from it.
func (p *pass) noteExit(cause failure) {
	if cause.Container != "" && p.Status.State != v1.JobRestarting {
		p.notef(corev1.EventTypeNormal, "ExitedWithCode", "pod %s exited with code %d", cause.Pod, cause.ExitCode)
	}
}

// countRestart deletes the failed pods that are ours to replace, and counts a restart if a pod made
// since the last one is lost. Pods carry the attempt as their label "version", and the status
// remembers how many carried the present one. So a loss is noticed even if it happened while no
// controller ran, and fifty at once are one restart.
func (p *pass) countRestart(ours, failed []failure) {
	present := p.currentPods()
	staying := present
	for _, f := range ours {
		if p.DeletePods = append(p.DeletePods, PodToDelete{Pod: f.pod}); p.isCurrent(f.pod) {
			staying--
		}
	}
	if staying < p.Status.CurrentPods {
		cause := earliest(p.withHardwareFaults(append(p.losses(p.Status.CurrentPods-present, p.isCurrent), failed...))).Cause
		if open := p.openAttempt(); open != nil {
			cause = open.Cause
		}
		if limit := p.restartLimit(); limit > 0 && p.Status.Restarts >= limit {
			p.DeletePods = nil // The pod will not be replaced, so cleanPodPolicy says what becomes of it and its log.
			p.recordOnce(cause, v1.ActionFailJob)
			p.enter(v1.JobFailed, reasonFailed, fmt.Sprintf("the job has reached its backoff limit of %d restarts: %s", limit, Describe(cause)))
			return
		}
		p.recordOnce(cause, v1.ActionRestart)
		p.Status.Restarts++
		p.nextAttempt(cause)
		p.notef(corev1.EventTypeNormal, "PodsReplaced", "restart %d: %s", p.Status.Restarts, Describe(cause))
		staying = p.currentPods()
	}
	p.Status.CurrentPods = staying
}

// recordFailed records failures that no restart has been counted for, or not yet: Volcano may
// delete the pod at any moment. That of a pod from before the last restart never is.
func (p *pass) recordFailed(failed []failure) {
	cause, last := earliest(p.withHardwareFaults(failed)).Cause, p.lastAttempt()
	switch {
	case p.finished():
		p.recordOnce(cause, v1.ActionFailJob)
	case slices.ContainsFunc(failed, func(f failure) bool { return p.isCurrent(f.pod) }) && len(p.DeletePods) == 0:
		p.recordOnce(cause, v1.ActionRestart)
	case last == nil || p.job.Status.State != v1.JobRestarting && p.Now.After(last.EndTime.Add(aftermath)):
		p.record(cause, v1.ActionRestartUncounted)
	}
}

func (p *pass) isCurrent(pod *corev1.Pod) bool {
	return p.job.Spec.FailurePolicy != nil || pod.Labels[ascend.LabelVersion] == strconv.Itoa(int(p.Status.Attempt))
}

// currentPods counts the seated pods whose loss would be a restart.
func (p *pass) currentPods() (current int32) {
	for i := range p.census.seats {
		if seat := &p.census.seats[i]; seat.pod != nil && !seat.done && p.isCurrent(seat.pod) {
			current++
		}
	}
	return current
}

// restartLimit is 0 or less for none.
func (p *pass) restartLimit() int32 {
	if limit := p.job.Spec.RunPolicy.BackoffLimit; limit != nil {
		return *limit
	}
	times, _ := p.Gang.FaultRetryTimes()
	return times
}

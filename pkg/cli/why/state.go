package why

import (
	"fmt"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func unreadable(s *snapshot) *diagnosis {
	if !stored.IsPlaceholder(s.job) {
		return nil
	}
	return &diagnosis{
		Cause:   CauseUnreadable,
		Summary: "cannot be read, so its pods are left as they are",
		Details: s.waitingFor(),
		Advice:  "Delete the job and submit it again. With --cascade=orphan, its pods keep running.",
	}
}

func succeeded(s *snapshot) *diagnosis {
	if jobstatus.State(s.job) != v1.JobSucceeded {
		return nil
	}
	return &diagnosis{Cause: CauseNone, Summary: "has succeeded"}
}

func running(s *snapshot) *diagnosis {
	progress := jobstatus.Summarize(s.job)
	if !progress.IsRunning() {
		return nil
	}
	// The status also counts the succeeded pods that have been deleted since.
	finished := 0
	for _, role := range s.job.Status.ReplicaStatuses {
		finished += int(role.Succeeded)
	}
	active := max(progress.TotalPods-finished, 0)
	found := &diagnosis{Cause: CauseNone, Summary: "is running, with " + output.Count(active, "pod")}
	if finished > 0 {
		found.Details = []string{fmt.Sprintf("%d of its %d pods succeeded", finished, progress.TotalPods)}
	}
	found.Details = append(found.Details, s.progressDetails()...)
	return found
}

func suspended(s *snapshot) *diagnosis {
	if jobstatus.State(s.job) != v1.JobSuspended {
		return nil
	}
	return &diagnosis{
		Cause:   CauseSuspended,
		Summary: "is suspended",
		Details: s.waitingFor(),
		Advice:  "Unless a queueing system such as Kueue manages it, run `kubectl acjob resume " + s.job.Name + "`.",
	}
}

// betweenAttempts applies to a restart that has not created its pods yet.
func betweenAttempts(s *snapshot) *diagnosis {
	status := &s.job.Status
	// During a back-off, a job without a failurePolicy is Running if any of its pods runs.
	restarting := jobstatus.State(s.job) == v1.JobRestarting || status.WaitingReason == v1.WaitingBackOff
	if !restarting || status.AttemptStartTime != nil || s.restartIsBlocked() {
		return nil
	}
	return &diagnosis{
		Cause:   CauseRestarting,
		Summary: "is between two attempts",
		Details: s.waitingFor(),
		Advice:  s.adviceForOldPods(),
	}
}

// adviceForOldPods says to wait only if no old pod needs someone's help to go away.
func (s *snapshot) adviceForOldPods() string {
	policy := s.job.Spec.FailurePolicy
	hasTimeout := policy != nil && policy.TerminationTimeoutSeconds != nil
	for _, pod := range s.pods {
		switch {
		case !isTerminating(pod):
		case lifecycle.IsForceDeleted(pod) && len(pod.Finalizers) > 0:
			return fmt.Sprintf("Check the controller that must remove the finalizer %s from pod %s.",
				pod.Finalizers[0], pod.Name)
		case lifecycle.IsOnLostNode(pod) && !hasTimeout:
			const format = "Waiting will not help while %s is lost. Make sure that the node is off, and run " +
				"`kubectl -n %s delete pod %s --force`. spec.failurePolicy.terminationTimeoutSeconds automates that."
			return fmt.Sprintf(format, pod.Spec.NodeName, pod.Namespace, pod.Name)
		}
	}
	if !s.podsKnown && s.job.Status.WaitingReason == v1.WaitingPodTerminating {
		return "The next attempt starts when the old pods are gone. Check that their nodes are not lost."
	}
	return "Wait. The next attempt starts by itself."
}

func serverError(s *snapshot) *diagnosis {
	if s.job.Status.WaitingReason != v1.WaitingServerError {
		return nil
	}
	return &diagnosis{
		Cause:   CauseStarting,
		Summary: "is not running yet",
		Details: s.waitingFor(),
		Advice:  "Run `kubectl acjob doctor`, and read the server's log.",
	}
}

// restartIsBlocked reports whether the old pods are gone, and the job now waits for admission or quota like a new job.
func (s *snapshot) restartIsBlocked() bool {
	reason := s.job.Status.WaitingReason
	hasOldPods := reason == v1.WaitingPodTerminating || slices.ContainsFunc(s.pods, isTerminating)
	if s.waitsForAdmission() {
		return reason != v1.WaitingBackOff && (len(s.pods) == 0 || !hasOldPods)
	}
	return s.hasCreateError() && !hasOldPods
}

func createFailed(s *snapshot) *diagnosis {
	if !s.hasCreateError() {
		return nil
	}
	if s.waitsForQuota() {
		return blockedByQuota(s)
	}
	return &diagnosis{
		Cause:   CauseRefused,
		Summary: "is blocked, because one of its objects cannot be created",
		Details: []string{s.createdCondition().Message},
		Advice:  "Fix the problem that the message names. The controller retries automatically.",
	}
}

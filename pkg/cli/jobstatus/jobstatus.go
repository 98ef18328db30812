// Package jobstatus summarizes the status of a job for the commands of `kubectl acjob`. It is not for use outside this
// module.
package jobstatus

import (
	"fmt"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// State is read from the conditions, because a job of Ascend Operator's CRD has no status.state.
func State(job *v1.AscendJob) v1.JobConditionType { return StateCondition(job).Type }

// StateCondition returns the condition that gives the job its state.
func StateCondition(job *v1.AscendJob) v1.JobCondition {
	return lifecycle.StateCondition(job.Status.Conditions)
}

// IsFinished reports whether a job has succeeded or failed.
func IsFinished(job *v1.AscendJob) bool {
	state := State(job)
	return state == v1.JobSucceeded || state == v1.JobFailed
}

// IsHung reports whether a running job has stopped making progress.
func IsHung(job *v1.AscendJob) bool {
	progress := job.Status.Progress
	isReported := job.Status.WaitingReason == v1.WaitingHung || progress != nil && progress.HungSince != nil
	return isReported && State(job) == v1.JobRunning
}

// AwaitsAdmission reports whether a condition says that Volcano has not admitted the job.
func AwaitsAdmission(condition v1.JobCondition) bool {
	return condition.Reason == ascend.ReasonPodGroupPending || condition.Reason == ascend.ReasonPodGroupNotInitialized
}

// LastFailure returns the record of the last attempt of which the server keeps evidence, or nil.
func LastFailure(job *v1.AscendJob) *v1.Attempt {
	for i, record := range slices.Backward(job.Status.Attempts) {
		if archive.IsKeptFor(record.Cause.Type) {
			return &job.Status.Attempts[i]
		}
	}
	return nil
}

// DescribeStep returns a text such as "step 12 of 50", or "" if no step is known. progress may be nil.
func DescribeStep(progress *v1.Progress) string {
	switch {
	case progress == nil || progress.Step == 0 && progress.TotalSteps == 0:
		return ""
	case progress.TotalSteps == 0:
		return fmt.Sprintf("step %d", progress.Step)
	}
	return fmt.Sprintf("step %d of %d", progress.Step, progress.TotalSteps)
}

// DescribeProgress is DescribeStep, with the estimated end.
func DescribeProgress(progress *v1.Progress) string {
	text := DescribeStep(progress)
	if text != "" && progress.EstimatedCompletionTime != nil {
		text += ", estimated end " + output.Time(*progress.EstimatedCompletionTime)
	}
	return text
}

// Summary is the progress of a job. It is the result of `wait`.
type Summary struct {
	Namespace string              `json:"namespace"`
	Job       string              `json:"job"`
	State     v1.JobConditionType `json:"state"`
	// StartedPods counts the pods that run or have succeeded.
	StartedPods int   `json:"startedPods"`
	TotalPods   int   `json:"totalPods"`
	Restarts    int32 `json:"restarts"`
	// Message says how the job ended, or what it waits for.
	Message  string       `json:"message,omitempty"`
	Progress *v1.Progress `json:"progress,omitempty"`
	Hung     bool         `json:"hung,omitempty"`

	messageHasHang bool
}

// Summarize returns the progress of a job.
func Summarize(job *v1.AscendJob) Summary {
	summary := Summary{
		Namespace: job.Namespace,
		Job:       job.Name,
		State:     State(job),
		TotalPods: layout.Current(job).Pods(),
		Restarts:  job.Status.Restarts,
		Message:   job.Status.WaitingFor,
		Progress:  job.Status.Progress,
		Hung:      IsHung(job),

		messageHasHang: job.Status.WaitingReason == v1.WaitingHung,
	}
	for _, role := range job.Status.ReplicaStatuses {
		summary.StartedPods += int(role.Active + role.Succeeded)
	}
	if IsFinished(job) {
		summary.Message = StateCondition(job).Message
	}
	return summary
}

// IsRunning reports whether the job has started all its pods, and waits for nothing.
func (s Summary) IsRunning() bool {
	return s.State == v1.JobRunning && s.StartedPods >= s.TotalPods && s.Message == "" && !s.Hung
}

// Stage changes when the summary is worth a new line in a log. The server updates the step at most once a minute.
func (s Summary) Stage() string { return fmt.Sprint(s.State, s.Hung, DescribeStep(s.Progress)) }

func (s Summary) String() string {
	text := fmt.Sprintf("%s: %s", s.Job, s.State)
	if s.State != v1.JobSucceeded && s.State != v1.JobFailed {
		text += fmt.Sprintf(", %d of %d pods started", s.StartedPods, s.TotalPods)
	}
	if s.Restarts > 0 {
		text += ", " + output.Count(s.Restarts, "restart")
	}
	progress := DescribeStep(s.Progress)
	if s.State == v1.JobRunning && !s.Hung {
		progress = DescribeProgress(s.Progress)
	}
	if progress != "" {
		text += ", " + progress
	}
	if s.Hung && !s.messageHasHang {
		text += ", hung"
		if s.Progress != nil && s.Progress.HungSince != nil {
			text += " since " + output.Time(*s.Progress.HungSince)
		}
	}
	if s.Message != "" {
		text += ": " + s.Message
	}
	return text
}

// Describe implements output.Result.
func (s Summary) Describe(p *output.Page) { p.Linef("%s", s) }

// WaitsForKueue reports whether a job can get no pods until Kueue admits it.
func WaitsForKueue(job *v1.AscendJob) bool {
	reasons := []v1.WaitingReason{v1.WaitingKueueQuota, v1.WaitingKueueCheck, v1.WaitingKueueBlocked}
	return slices.Contains(reasons, job.Status.WaitingReason)
}

package why

import (
	"fmt"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// hung names a pod only if the status does. A guess would send the user to a healthy node.
func hung(s *snapshot) *diagnosis {
	reason := s.job.Status.WaitingReason
	if !jobstatus.IsHung(s.job) || reason == v1.WaitingNodeLost || reason == v1.WaitingDeviceFault {
		return nil // A lost node or a dead chip says more than the hang that follows from it.
	}
	found := &diagnosis{Cause: CauseHung, Summary: "is hung", Details: s.waitingFor()}
	progress := s.job.Status.Progress
	if progress == nil {
		progress = &v1.Progress{}
	}
	if progress.HungSince != nil {
		found.Summary = "has been hung since " + output.Time(*progress.HungSince)
		found.Details = nil // status.waitingFor would only repeat the time and the suspect.
	}
	if step := jobstatus.DescribeStep(progress); step != "" {
		found.Details = append(found.Details, "it last reported "+step)
	}

	found.Advice = fmt.Sprintf("Compare the logs of its pods: `kubectl acjob logs %s --tail 20`.", s.job.Name)
	if pod := progress.SuspectPod; pod != "" {
		found.Pod = &Pod{Name: pod, Node: progress.SuspectNode, Container: ascend.ContainerName, hasLog: true}
		found.Details = append(found.Details, describeSuspect(pod, progress.SuspectNode))
		found.Advice = fmt.Sprintf("Read the suspect's log: `kubectl -n %s logs %s -c %s`.",
			s.job.Namespace, pod, ascend.ContainerName)
	}
	found.Advice += fmt.Sprintf(" `kubectl acjob restart %s` gives the job new pods.", s.job.Name)
	if !hasRuleForHangs(s.job) {
		found.Advice += " To restart after every hang, " +
			"add `{action: Restart, onCauses: [Hung]}` to spec.failurePolicy.rules."
	}
	return found
}

func describeSuspect(pod, node string) string {
	if node != "" {
		pod += " on " + node
	}
	return "the suspect is pod " + pod
}

func hasRuleForHangs(job *v1.AscendJob) bool {
	policy := job.Spec.FailurePolicy
	return policy != nil && slices.ContainsFunc(policy.Rules, func(rule v1.FailureRule) bool {
		return slices.Contains(rule.OnCauses, v1.CauseHung)
	})
}

// addHang is for a job that a hang has failed or restarted.
func addHang(found *diagnosis, attempt *v1.Attempt, s *snapshot) {
	found.Cause = CauseHung
	found.Summary += ", because it was hung"
	found.Advice = "For the end of the log, run " + s.attemptLogCommand(attempt) + "."
	if cause := &attempt.Cause; cause.Pod != "" {
		found.Pod = &Pod{Name: cause.Pod, Node: cause.Node, Container: ascend.ContainerName, keptLog: attempt}
		found.Details = append(found.Details, describeSuspect(cause.Pod, cause.Node))
	}
}

func restartingInPlace(s *snapshot) *diagnosis {
	if jobstatus.State(s.job) != v1.JobRestarting || s.job.Status.WaitingReason != v1.WaitingProcesses {
		return nil
	}
	return &diagnosis{
		Cause:   CauseRestarting,
		Summary: "is restarting in place, and waits for the processes of its last attempt to end",
		Details: s.waitingFor(),
		Advice: "Wait. The next attempt starts in the same pods once no process is left in any of them. " +
			"If that takes too long, the controller replaces the pods.",
	}
}

// progressDetails describes the progress of a job that runs.
func (s *snapshot) progressDetails() []string {
	progress := s.job.Status.Progress
	step := jobstatus.DescribeProgress(progress)
	switch hasProgressed := progress != nil && progress.LastProgressTime != nil; {
	case hasProgressed && step != "":
		return []string{"it is at " + step}
	case hasProgressed:
		return []string{"it reports no steps; it last made progress at " + output.Time(*progress.LastProgressTime)}
	case s.job.Spec.Supervisor == nil:
		return nil
	}
	silence := "it has a supervisor, but has never reported progress"
	if step != "" { // A restart clears the time of the last progress, but keeps the step.
		silence = "it has reported no progress since its restart at " + step
	}
	return []string{
		silence,
		"that is normal while it starts; otherwise check that it prints steps (spec.supervisor.stepPattern), " +
			"and that its pods can reach the server",
	}
}

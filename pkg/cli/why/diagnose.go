package why

import (
	"fmt"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// diagnoses are tried in order. Each returns nil if it does not apply, and the first that applies gives the cause.
var diagnoses = []func(*snapshot) *diagnosis{
	unreadable,
	succeeded,
	suspended,
	notAdmittedByKueue,
	restartingInPlace,
	betweenAttempts,
	failed,
	createFailed,
	hung,
	held,
	rejected,
	notScheduled,
	stuckContainer,
	incompleteTable,
	splitSuperPod,
	heldByStatus,
	running,
	serverError,
}

const ifNothingChanges = "If nothing changes, " +
	"run `kubectl describe` on the job and its pods, and `kubectl acjob doctor`."

func diagnose(s *snapshot) diagnosis {
	for _, try := range diagnoses {
		if found := try(s); found != nil {
			return *found
		}
	}
	return diagnosis{
		Cause:   CauseStarting,
		Summary: "is not running yet",
		Details: s.waitingFor(),
		Advice:  "Wait. " + ifNothingChanges,
	}
}

func (s *snapshot) explain() Explanation {
	job := s.job
	answer := Explanation{
		Namespace:      job.Namespace,
		Job:            job.Name,
		State:          jobstatus.State(job),
		Restarts:       job.Status.Restarts,
		diagnosis:      diagnose(s),
		Progress:       job.Status.Progress,
		lastFailure:    jobstatus.LastFailure(job),
		Attempts:       job.Status.Attempts,
		RecurringNodes: recurringNodes(job.Status.Attempts),
		AvoidedNodes:   job.Status.AvoidedNodes,
		SuspectNodes:   s.suspectNodes(),
	}
	answer.blameSuspect()
	current := layout.Current(job).Workers()
	desired := layout.Of(job).Workers()
	if current < desired && job.Spec.Elastic != nil {
		answer.Details = append(answer.Details,
			fmt.Sprintf("it has %d of its %d Workers, because the cluster lacks capacity", current, desired))
	}
	if answer.Restarts > 0 {
		answer.Details = append(answer.Details, "the job has had "+output.Count(answer.Restarts, "restart"))
	}
	return answer
}

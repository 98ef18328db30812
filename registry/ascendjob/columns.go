package ascendjob

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/registry/printing"
)

// columns starts with Name and State, like Ascend Operator's CRD, because scripts read the second column.
//
// New columns go at the end, even those of the default output. The earlier columns then keep their positions, both
// with and without -o wide.
var columns = printing.Columns[*mindxdl.AscendJob]{
	Definitions: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "The job's name."},
		{Name: "State", Type: "string", Description: "The type of the job's last true condition."},
		{Name: "Ready", Type: "string", Description: "The number of Ready pods, out of the desired number."},
		{Name: "NPUs", Type: "integer", Description: "The NPUs that the job requests at its current size."},
		{Name: "Table", Type: "string", Description: "The state of the job's rank table."},
		{Name: "Restarts", Type: "integer", Description: "The restarts that count against the job's limit."},
		{Name: "Age", Type: "string", Description: "The time since the job was created."},
		{Name: "Queue", Type: "string", Priority: 1, Description: "The Volcano queue that the job asks for."},
		{Name: "Waiting For", Type: "string", Priority: 1, Description: "What the job is waiting for."},
		{Name: "Uncounted", Type: "integer", Description: "The restarts that do not count against the job's limit."},
		{Name: "Progress", Type: "string", Description: "The last step that the job has printed, and the total."},
		{Name: "ETA", Type: "string", Description: "The estimated time until the last step, or Hung."},
		{Name: "Failure", Type: "string", Priority: 1, Description: "Why the job has failed."},
	},
	Cells: func(job *mindxdl.AscendJob) []any {
		gang := layout.Current(versioned(job))
		status := &job.Status
		tableState := printing.None
		if status.RankTable != nil {
			tableState = string(status.RankTable.State)
		}
		return []any{
			job.Name,
			string(status.State),
			fmt.Sprintf("%d/%d", status.ReadyPods, gang.Pods()),
			gang.Chips(),
			tableState,
			int64(status.Restarts),
			table.ConvertToHumanReadableDateType(job.CreationTimestamp),
			gang.Queue(),
			cmp.Or(status.WaitingFor, printing.None),
			int64(uncountedRestarts(status)),
			progressCell(status.Progress),
			etaCell(status, time.Now()),
			failureCell(status),
		}
	},
}

func uncountedRestarts(status *mindxdl.AscendJobStatus) int32 {
	attempt := status.Attempt
	// A corrected cause can fail a job whose attempt was already raised. That restart never happened.
	if count := len(status.Attempts); count > 0 && string(status.Attempts[count-1].Action) == string(v1.ActionFailJob) {
		attempt = status.Attempts[count-1].Number
	}
	return max(attempt-status.Restarts, 0)
}

func progressCell(progress *mindxdl.Progress) string {
	switch {
	case progress == nil || progress.Step == 0 && progress.TotalSteps == 0:
		return printing.None
	case progress.TotalSteps == 0:
		return fmt.Sprint(progress.Step)
	}
	return fmt.Sprintf("%d/%d", progress.Step, progress.TotalSteps)
}

func etaCell(status *mindxdl.AscendJobStatus, now time.Time) string {
	switch progress := status.Progress; {
	case progress == nil || string(status.State) != string(v1.JobRunning):
		return printing.None
	case progress.HungSince != nil:
		return string(v1.WaitingHung)
	case progress.EstimatedCompletionTime == nil:
		return printing.None
	default:
		return duration.HumanDuration(max(progress.EstimatedCompletionTime.Sub(now), 0))
	}
}

func failureCell(status *mindxdl.AscendJobStatus) string {
	for _, condition := range status.Conditions {
		if string(condition.Type) == string(v1.JobFailed) && condition.Status == corev1.ConditionTrue {
			// The message can quote a termination message of several lines, and kubectl would print only the first.
			return cmp.Or(strings.Join(strings.Fields(condition.Message), " "), condition.Reason, printing.None)
		}
	}
	return printing.None
}

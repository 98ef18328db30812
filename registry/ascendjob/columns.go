package ascendjob

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/registry/printing"
)

// columns starts with Name and State, like Ascend Operator's CRD, because scripts read the second column.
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
		}
	},
}

package ranktable

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/registry/printing"
)

var columns = printing.Columns[*mindxdl.RankTable]{
	Definitions: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "The table's name."},
		{Name: "State", Type: "string", Description: "Whether the table is complete."},
		{Name: "Format", Type: "string", Description: "The version of hccl.json."},
		{Name: "Ranks", Type: "integer", Description: "The number of ranks in the completed table."},
		{Name: "Pods", Type: "string", Description: "The pods that have reported, out of the desired number."},
		{Name: "Age", Type: "string", Description: "The time since the workload was created."},
		{Name: "Waiting For", Type: "string", Description: "The first pod that the table is waiting for, and why."},
	},
	Cells: func(t *mindxdl.RankTable) []any {
		waitingFor := ""
		if len(t.Status.Conditions) > 0 { // A bookmark has none.
			waitingFor = t.Status.Conditions[0].Message
		}
		return []any{
			t.Name,
			string(t.Status.State),
			t.Status.Format,
			int64(t.Status.Ranks),
			fmt.Sprintf("%d/%d", t.Status.ReadyPods, t.Status.TotalPods),
			table.ConvertToHumanReadableDateType(t.CreationTimestamp),
			cmp.Or(waitingFor, printing.None),
		}
	},
}

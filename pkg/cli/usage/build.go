package usage

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// Build adds up the jobs in the cluster's scope. It needs only the part inventory.Jobs.
func Build(cluster *inventory.Cluster, by Grouping) View {
	view := View{
		Time: metav1.NewTime(cluster.Time), Namespace: cluster.Scope.Namespace, By: by,
		Rows: []Row{}, Total: noTotals(), Uncounted: []UncountedJob{},
	}
	if selector := cluster.Scope.Selector; selector != nil {
		view.Selector = selector.String()
	}
	for _, gap := range cluster.Gaps {
		// A list of one namespace is enough if that namespace is the scope.
		if gap.Part == inventory.Jobs && (gap.Namespace == "" || gap.Namespace != view.Namespace) {
			view.Gaps = append(view.Gaps, gap)
		}
	}

	lost := losses{}
	rowIndex := map[[3]string]int{}
	for _, job := range cluster.JobsInScope() {
		if reason := whyUncounted(job); reason != "" {
			uncounted := UncountedJob{Namespace: job.Namespace, Job: job.Name, Reason: reason}
			view.Uncounted = append(view.Uncounted, uncounted)
			continue
		}
		row := emptyRowOf(job, by)
		key := [...]string{row.Namespace, row.Queue, row.Job}
		if _, exists := rowIndex[key]; !exists {
			rowIndex[key] = len(view.Rows)
			view.Rows = append(view.Rows, row)
		}
		used := totalsOf(job, cluster.Time)
		view.Rows[rowIndex[key]].add(used)
		view.Total.add(used)
		lost.addJob(&job.Status, used)
	}
	slices.SortFunc(view.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.NPUHours.Total, a.NPUHours.Total), slices.Compare(a.names(by), b.names(by)))
	})
	view.Lost = lost.sorted()
	view.Notes = notes(view)
	return view
}

func whyUncounted(job *v1.AscendJob) UncountedReason {
	switch {
	case stored.IsPlaceholder(job):
		return Unreadable
	case job.Status.NPUSeconds == nil:
		return NoAccounting
	}
	return ""
}

func emptyRowOf(job *v1.AscendJob, by Grouping) Row {
	row := Row{Totals: noTotals()}
	if by != ByQueue {
		row.Namespace = job.Namespace
	}
	if by != ByNamespace {
		row.Queue = layout.Of(job).Queue()
	}
	if by == ByJob {
		row.Job = job.Name
		row.State = jobstatus.State(job)
	}
	return row
}

// columns returns the titles of what names returns.
func (g Grouping) columns() []string {
	if g == ByJob {
		return []string{"namespace", "job", "queue", "state"}
	}
	return []string{string(g)}
}

// names returns the cells that say whose row this is.
func (r Row) names(by Grouping) []string {
	switch by {
	case ByNamespace:
		return []string{r.Namespace}
	case ByQueue:
		return []string{r.Queue}
	}
	return []string{r.Namespace, r.Job, r.Queue, string(r.State)}
}

package usage

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const hour = 3600

var now = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func job(namespace, name, queue string, used v1.NPUSeconds, options ...fixture.Option) *v1.AscendJob {
	job := fixture.Job(fixture.Named(name), fixture.Scheduling(v1.SchedulingPolicy{Queue: queue}))
	job.Namespace = namespace
	job.Status.NPUSeconds = &used
	job.Status.Conditions = []v1.JobCondition{{Type: v1.JobRunning, Status: "True"}}
	for _, option := range options {
		option(job)
	}
	return job
}

// holds gives a job an open interval that began an hour ago.
func holds(npus int64, category v1.UsageCategory) fixture.Option {
	return func(job *v1.AscendJob) {
		since := metav1.NewMicroTime(now.Add(-time.Hour))
		job.Status.UsageInterval = &v1.UsageInterval{Since: since, CategorySince: since, Category: category, NPUs: npus}
	}
}

// ended adds a record that is an hour old, and keeps the last ten.
func ended(cause v1.CauseType, action v1.FailureAction) fixture.Option {
	return func(job *v1.AscendJob) {
		status := &job.Status
		records := append(status.Attempts, v1.Attempt{
			Number: status.Attempt, EndTime: metav1.NewTime(now.Add(-time.Hour)), Action: action,
			Cause: v1.Cause{Type: cause},
		})
		status.Attempts = records[max(len(records)-10, 0):]
	}
}

func restarted(times int, cause v1.CauseType) fixture.Option {
	return func(job *v1.AscendJob) {
		for range times {
			ended(cause, v1.ActionRestartUncounted)(job)
			job.Status.Attempt++
		}
	}
}

func clusterOf(scope inventory.Scope, jobs ...*v1.AscendJob) *inventory.Cluster {
	builder := inventory.NewBuilder(inventory.Jobs)
	for _, job := range jobs {
		builder.Add(job)
	}
	return builder.Build(now, scope)
}

func viewOf(by Grouping, jobs ...*v1.AscendJob) View {
	return Build(clusterOf(inventory.Scope{}, jobs...), by)
}

func aDay() []*v1.AscendJob {
	return []*v1.AscendJob{
		job("a", "llama", "gold", v1.NPUSeconds{Starting: hour, Running: 10 * hour, Restarting: 3 * hour},
			holds(16, v1.UsageRunning), restarted(2, v1.CausePodFailed), restarted(1, v1.CauseNodeLost)),
		job("a", "bert", "", v1.NPUSeconds{Starting: 8, Running: hour}, holds(8, v1.UsageHung),
			fixture.Label("team", "nlp")),
		job("b", "llama", "gold", v1.NPUSeconds{Running: 40 * hour}, holds(24, v1.UsageUnknown)),
	}
}

func text(view View) string {
	var page output.Page
	view.Describe(&page)
	return page.String()
}

func TestRowsIncludeTheOpenInterval(t *testing.T) {
	assert.Equal(t, `NPU-hours of 3 jobs in all namespaces:

NAMESPACE  JOBS  TOTAL   RUNNING  HUNG  RESTARTING  STARTING  UNKNOWN  RESTARTS
b          1     64.00   40.00    0     0           0         24.00    0
a          2     39.00   27.00    8.00  3.00        1.00      0        3 (PodFailed 2, NodeLost 1)
TOTAL      3     103.00  67.00    8.00  3.00        1.00      24.00    3

Time lost by cause, hung and restarting:
  CAUSE      RESTARTS  NPU-HOURS
  Hung       0         8.00
  PodFailed  2         2.00 (estimated)
  NodeLost   1         1.00 (estimated)
  If a job has several causes, each of its restarts gets an equal share of its time.

Notes:
  This covers only the jobs that still exist. The metric ascendjob_npu_seconds_total also has deleted jobs.
  Unknown time includes NPUs that finished jobs hold, lost nodes, and time that the server did not see.
`, text(viewOf(ByNamespace, aDay()...)))
}

func TestEveryGroupingHasTheSameTotal(t *testing.T) {
	want := v1.NPUSeconds{
		Starting: hour + 8, Running: 67 * hour, Hung: 8 * hour, Restarting: 3 * hour, Unknown: 24 * hour,
	}
	for by, names := range map[Grouping][][]string{
		ByNamespace: {{"b"}, {"a"}},
		ByQueue:     {{"gold"}, {"default"}},
		ByJob: {
			{"b", "llama", "gold", "Running"}, {"a", "llama", "gold", "Running"}, {"a", "bert", "default", "Running"},
		},
	} {
		view := viewOf(by, aDay()...)
		sum := noTotals()
		var got [][]string
		for _, row := range view.Rows {
			sum.add(row.Totals)
			got = append(got, row.names(by))
		}
		assert.Equal(t, names, got)
		assert.Equal(t, want, view.Total.NPUSeconds)
		assert.Equal(t, view.Total, sum)
	}
}

func TestTheScopeLimitsTheJobs(t *testing.T) {
	scope := inventory.Scope{Namespace: "a", Selector: labels.SelectorFromSet(labels.Set{"team": "nlp"})}
	assert.Contains(t, text(Build(clusterOf(scope, aDay()...), ByJob)), `1 job in the namespace a with team=nlp:

JOB   QUEUE    STATE    TOTAL  RUNNING  HUNG  RESTARTING  STARTING  UNKNOWN  RESTARTS
bert  default  Running  9.00   1.00     8.00  0           <0.01     0        0

`)
}

func TestTheTimeOfADeletedJobEnds(t *testing.T) {
	deleted := job("a", "j", "", v1.NPUSeconds{}, holds(8, v1.UsageRunning))
	deleted.DeletionTimestamp = &metav1.Time{Time: now.Add(-45 * time.Minute)}
	assert.Equal(t, v1.NPUSeconds{Running: 2 * hour}, viewOf(ByJob, deleted).Total.NPUSeconds)
}

func TestWhatIsNotCountedIsNamed(t *testing.T) {
	old := job("a", "old", "", v1.NPUSeconds{})
	old.Status.NPUSeconds = nil
	broken, _ := stored.Read("a/broken", []byte("{"))
	cluster := clusterOf(inventory.Scope{}, old, broken)
	cluster.Gaps = []inventory.Gap{
		{Part: inventory.Nodes, Error: "of no interest"}, {Part: inventory.Jobs, Namespace: "a", Error: "forbidden"},
	}
	view := Build(cluster, ByJob)

	assert.Equal(t, []UncountedJob{{"a", "broken", Unreadable}, {"a", "old", NoAccounting}}, view.Uncounted)
	assert.Equal(t, `There is no job to count in the namespace a.

Notes:
  This covers only the jobs that still exist. The metric ascendjob_npu_seconds_total also has deleted jobs.
  The figures are incomplete. Could not read jobs outside the namespace a: forbidden
  Not counted: 1 job that the server cannot read: a/broken.
  Not counted: 1 job from before the server counted time: a/old.
`, text(view))

	cluster.Scope.Namespace = "a"
	assert.Empty(t, Build(cluster, ByJob).Gaps, "nothing that was asked for is missing")
}

func TestANameCannotBreakTheTable(t *testing.T) {
	page := text(viewOf(ByQueue, job("a", "j", "x\t\x1b[2J\nTOTAL", v1.NPUSeconds{Running: hour})))
	assert.Contains(t, page, "\n"+`x \x1b[2J TOTAL  1     1.00`)
}

func TestJSON(t *testing.T) {
	view := viewOf(ByJob, job("a", "j", "q", v1.NPUSeconds{Running: hour, Restarting: 1}, restarted(1, v1.CauseHung)))
	view.Notes = []string{"note"}
	const totals = `"jobs": 1, "queuedSeconds": 0, "restarts": 1, "restartsByCause": {"Hung": 1},
		"npuSeconds": {"running": 3600, "hung": 0, "restarting": 1, "starting": 0, "unknown": 0},
		"npuHours": {"total": 1.0003, "running": 1, "hung": 0, "restarting": 0.0003, "starting": 0, "unknown": 0}`
	encoded, err := json.Marshal(view)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"time": "2026-03-02T12:00:00Z", "by": "job", "uncounted": [], "notes": ["note"], "total": {`+totals+`},
		"rows": [{"namespace": "a", "job": "j", "queue": "q", "state": "Running", `+totals+`}],
		"lost": [{"cause": "Hung", "restarts": 1, "npuSeconds": 1, "npuHours": 0.0003, "estimated": false}]
	}`, string(encoded))
}

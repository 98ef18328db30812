package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

// minute counts from the creation of a test's job. The report is made at minute 60.
func minute(n int) *metav1.Time {
	return &metav1.Time{Time: inventorytest.Now.Add(time.Duration(n-60) * time.Minute)}
}

func ended(number int32, start, end int, cause v1.Cause) v1.Attempt {
	return v1.Attempt{Number: number, StartTime: minute(start), EndTime: *minute(end), Cause: cause}
}

func since(state v1.JobConditionType, n int) []v1.JobCondition {
	return []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue, LastTransitionTime: *minute(n)}}
}

func using(category v1.UsageCategory, n int) *v1.UsageInterval {
	return &v1.UsageInterval{Category: category, CategorySince: metav1.NewMicroTime(minute(n).Time)}
}

func TestTimeline(t *testing.T) {
	crash := v1.Cause{Type: v1.CausePodFailed}
	counted := &v1.NPUSeconds{}
	for name, test := range map[string]struct {
		status v1.AscendJobStatus
		// want has the attempt, the phase and the last minute of each span.
		want string
	}{
		"never admitted": {v1.AscendJobStatus{}, "0 waiting 60"},
		"starting": {v1.AscendJobStatus{
			AttemptStartTime: minute(5), UsageInterval: using(v1.UsageStarting, 0),
		}, "0 waiting 5, 0 starting 60"},
		"running": {v1.AscendJobStatus{
			AttemptStartTime: minute(5), Conditions: since(v1.JobRunning, 8), UsageInterval: using(v1.UsageRunning, 8),
		}, "0 waiting 5, 0 starting 8, 0 running 60"},
		"running after something that is not kept": {v1.AscendJobStatus{
			AttemptStartTime: minute(5), Conditions: since(v1.JobRunning, 8), UsageInterval: using(v1.UsageRunning, 30),
		}, "0 waiting 5, 0 starting 8, 0 admitted 30, 0 running 60"},
		"hung before that was noticed": {v1.AscendJobStatus{
			AttemptStartTime: minute(5), Conditions: since(v1.JobRunning, 8), UsageInterval: using(v1.UsageHung, 50),
			Progress: &v1.Progress{HungSince: minute(40)},
		}, "0 waiting 5, 0 starting 8, 0 admitted 40, 0 hung 60"},
		"silent": {v1.AscendJobStatus{
			AttemptStartTime: minute(5), Conditions: since(v1.JobRunning, 5), UsageInterval: using(v1.UsageUnknown, 50),
		}, "0 waiting 5, 0 admitted 50, 0 unknown 60"},
		"restarted after a crash and a hang": {v1.AscendJobStatus{
			Attempt: 2, AttemptStartTime: minute(40), UsageInterval: using(v1.UsageRestarting, 40),
			Attempts: []v1.Attempt{
				ended(0, 5, 10, crash), ended(1, 12, 40, v1.Cause{Type: v1.CauseHung, Time: minute(30)}),
			},
		}, "0 waiting 5, 0 admitted 10, 1 waiting 12, 1 admitted 30, 1 hung 40, 2 starting 60"},
		"with attempts that are no longer kept": {v1.AscendJobStatus{
			Attempt: 13, StartTime: minute(5), NPUSeconds: counted, Attempts: []v1.Attempt{ended(12, 30, 40, crash)},
		}, "- waiting 5, - unknown 30, 12 admitted 40, 13 waiting 60"},
		"failed": {v1.AscendJobStatus{
			Conditions: since(v1.JobFailed, 20), CompletionTime: minute(20), AttemptStartTime: minute(5),
			Attempts: []v1.Attempt{ended(0, 5, 20, crash)},
		}, "0 waiting 5, 0 admitted 20"},
		"succeeded": {v1.AscendJobStatus{
			Conditions: since(v1.JobSucceeded, 20), CompletionTime: minute(20), AttemptStartTime: minute(5),
		}, "0 waiting 5, 0 admitted 20"},
		"of Ascend Operator": {v1.AscendJobStatus{
			Conditions: since(v1.JobRunning, 8), StartTime: minute(5),
		}, "- waiting 5, - unknown 60"},
		"with clocks that differ": {v1.AscendJobStatus{
			Attempt: 1, AttemptStartTime: minute(70), UsageInterval: using(v1.UsageRunning, 75),
			Attempts: []v1.Attempt{ended(0, -5, 10, v1.Cause{Type: v1.CauseHung, Time: minute(15)})},
		}, "0 admitted 10, 1 waiting 60"},
	} {
		job := inventorytest.Job("ns", "j", v1.JobCreated, 1, 8)
		job.Status = test.status
		var spans []string
		last := job.CreationTimestamp
		for _, span := range buildTimeline(job, inventorytest.Now) {
			assert.Equal(t, last, span.Start, "%s: the spans have no gaps", name)
			last = span.End
			attempt := "-"
			if span.Attempt != nil {
				attempt = fmt.Sprint(*span.Attempt)
			}
			spans = append(spans, fmt.Sprint(attempt, " ", span.Phase, " ", last.Sub(minute(0).Time).Minutes()))
		}
		assert.Equal(t, test.want, strings.Join(spans, ", "), name)
	}
}

package report

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// Phase is what a job did for a while, as far as its status still says.
type Phase string

// The values of phase. Users' scripts depend on them.
const (
	// PhaseWaiting is outside any attempt: the job waited for admission or for a restart, or was suspended.
	PhaseWaiting  Phase = "waiting"
	PhaseStarting Phase = "starting"
	// PhaseAdmitted is inside an attempt. The status no longer says which part of it was spent starting or running.
	PhaseAdmitted Phase = "admitted"
	PhaseRunning  Phase = "running"
	PhaseHung     Phase = "hung"
	PhaseUnknown  Phase = "unknown"
)

// Span is a part of a job's life. A job's spans are in order, and have no gaps.
type Span struct {
	// Attempt is the attempt that ran, or for which the job waited. It is nil if the status does not say.
	Attempt *int32      `json:"attempt,omitempty"`
	Phase   Phase       `json:"phase"`
	Start   metav1.Time `json:"start"`
	End     metav1.Time `json:"end"`
}

// timeline grows at its end. Clocks differ, so it clips each time to keep the spans in order.
type timeline struct {
	spans []Span
	end   time.Time
}

func (t *timeline) extend(attempt *int32, phase Phase, until time.Time) {
	if until.After(t.end) {
		t.spans = append(t.spans, Span{attempt, phase, metav1.NewTime(t.end), metav1.NewTime(until)})
		t.end = until
	}
}

// buildTimeline covers the time from a job's creation until its end, or until now.
func buildTimeline(job *v1.AscendJob, now time.Time) []Span {
	status := &job.Status
	t := &timeline{end: job.CreationTimestamp.Time}
	end := ptr.Deref(status.CompletionTime, metav1.NewTime(now)).Time

	next := int32(0)
	// waitUntil covers the time before an attempt. Earlier attempts that have no record may lie in that time.
	waitUntil := func(attempt int32, until time.Time) {
		if attempt <= next {
			t.extend(&attempt, PhaseWaiting, until)
			return
		}
		if next == 0 && status.StartTime != nil {
			t.extend(nil, PhaseWaiting, earliest(status.StartTime.Time, until))
		}
		t.extend(nil, PhaseUnknown, until)
	}
	for _, record := range status.Attempts {
		waitUntil(record.Number, cmp.Or(record.StartTime, &record.EndTime).Time)
		if cause := record.Cause; cause.Type == v1.CauseHung && cause.Time != nil {
			t.extend(&record.Number, PhaseAdmitted, earliest(cause.Time.Time, record.EndTime.Time))
			t.extend(&record.Number, PhaseHung, record.EndTime.Time)
		}
		t.extend(&record.Number, PhaseAdmitted, record.EndTime.Time)
		next = record.Number + 1
	}

	current := currentAttempt(job)
	switch start := status.AttemptStartTime; {
	case current < next: // The attempt has a record, so the job has failed, or its restart has yet to be counted.
		t.extend(&current, PhaseWaiting, end)
	case start != nil:
		waitUntil(current, earliest(start.Time, end))
		t.extendByCurrentAttempt(job, end)
	case status.StartTime != nil && status.NPUSeconds == nil: // Ascend Operator has written this status.
		t.extend(nil, PhaseWaiting, earliest(status.StartTime.Time, end))
		t.extend(nil, PhaseUnknown, end)
	case status.StartTime != nil && jobstatus.IsFinished(job) && next == current:
		t.extend(nil, PhaseWaiting, earliest(status.StartTime.Time, end))
		t.extend(&current, PhaseUnknown, end)
	default:
		waitUntil(current, end)
	}
	return t.spans
}

// extendByCurrentAttempt uses what the status knows only of the present: when the job became Running, and since when
// it has been in its category of usage.
func (t *timeline) extendByCurrentAttempt(job *v1.AscendJob, end time.Time) {
	status := &job.Status
	current := currentAttempt(job)
	state := jobstatus.StateCondition(job)
	usage := ptr.Deref(status.UsageInterval, v1.UsageInterval{})
	isStarting := slices.Contains([]v1.UsageCategory{v1.UsageStarting, v1.UsageRestarting}, usage.Category)

	phase := PhaseAdmitted
	since := end
	switch {
	case jobstatus.IsFinished(job):
	case jobstatus.IsHung(job) && status.Progress != nil && status.Progress.HungSince != nil:
		phase = PhaseHung
		since = status.Progress.HungSince.Time
	case isStarting:
		phase = PhaseStarting
		since = usage.CategorySince.Time
	case usage.Category == v1.UsageRunning:
		phase = PhaseRunning
		since = usage.CategorySince.Time
	case usage.Category != "":
		phase = PhaseUnknown
		since = usage.CategorySince.Time
	}
	since = earliest(since.Truncate(time.Second), end)
	if state.Type == v1.JobRunning {
		t.extend(&current, PhaseStarting, earliest(state.LastTransitionTime.Time, since))
	}
	t.extend(&current, PhaseAdmitted, since)
	t.extend(&current, phase, end)
}

// currentAttempt also reads the status of a release that kept only status.restarts.
func currentAttempt(job *v1.AscendJob) int32 { return max(job.Status.Attempt, job.Status.Restarts) }

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

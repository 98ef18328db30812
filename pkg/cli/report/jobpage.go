package report

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
)

// jobPage adds to a job's report what only the page needs.
type jobPage struct{ *Job }

// HTML returns the job's page.
func (j *Job) HTML() ([]byte, error) { return render("job.html", jobPage{j}) }

func (j *Job) unread() []string { return j.Unknown }

// Tone is the class of the page's first box.
func (p jobPage) Tone() string {
	switch {
	case p.Why.State == v1.JobFailed, p.Why.Cause == why.CauseHung:
		return "bad"
	case p.Why.Cause != why.CauseNone:
		return "warn"
	}
	return "fine"
}

// lane is a row of the timeline.
type lane struct {
	Attempt *int32
	// Ended is the attempt's record, if it has one.
	Ended    *v1.Attempt
	Segments []segment
	// Length leaves out the wait before the attempt.
	Length int64
}

// Lanes has a row for each attempt. All rows have the same scale.
func (p jobPage) Lanes() (lanes []*lane) {
	start := p.Timeline[0].Start.Time
	total := p.Timeline[len(p.Timeline)-1].End.Sub(start).Seconds()
	for _, span := range p.Timeline {
		if len(lanes) == 0 || !ptr.Equal(lanes[len(lanes)-1].Attempt, span.Attempt) {
			lanes = append(lanes, &lane{Attempt: span.Attempt, Ended: p.record(span.Attempt)})
		}
		row := lanes[len(lanes)-1]
		title := fmt.Sprintf("%s for %s, from %s", span.Phase, between(span.Start, span.End), formatTime(span.Start))
		row.Segments = append(row.Segments,
			newSegment(string(span.Phase), span.Start.Sub(start).Seconds(), span.End.Sub(start).Seconds(),
				total, title))
		if span.Phase != PhaseWaiting {
			row.Length += int64(span.End.Sub(span.Start.Time) / time.Second)
		}
	}
	return lanes
}

func (p jobPage) record(number *int32) *v1.Attempt {
	for i := range p.Attempts {
		if ptr.Equal(&p.Attempts[i].Number, number) {
			return &p.Attempts[i].Attempt
		}
	}
	return nil
}

// LastSpan needs a timeline that is not empty.
func (p jobPage) LastSpan() Span { return p.Timeline[len(p.Timeline)-1] }

// Phases lists those that the timeline has, for its legend.
func (p jobPage) Phases() []Phase {
	all := []Phase{PhaseWaiting, PhaseStarting, PhaseAdmitted, PhaseRunning, PhaseHung, PhaseUnknown}
	return slices.DeleteFunc(all, func(phase Phase) bool {
		return !slices.ContainsFunc(p.Timeline, func(span Span) bool { return span.Phase == phase })
	})
}

// Forgotten is the number of attempts before the first that has a record.
func (p jobPage) Forgotten() int32 {
	if len(p.Attempts) > 0 {
		return p.Attempts[0].Number
	}
	return p.Attempt
}

// NewestFirst returns the attempts that have ended.
func (p jobPage) NewestFirst() []Attempt {
	attempts := slices.Clone(p.Attempts)
	slices.Reverse(attempts)
	return attempts
}

// Steps is the progress bar.
func (p jobPage) Steps() []segment {
	progress := p.Why.Progress
	return []segment{newSegment("running", 0, float64(progress.Step), float64(progress.TotalSteps), "")}
}

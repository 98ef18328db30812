package report

import (
	"fmt"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// segment is a part of a horizontal bar. X and Width are percentages, so a bar fits any page without stretching its
// patterns.
type segment struct {
	// Kind is the class that gives the segment its pattern.
	Kind     string
	X, Width string
	Title    string
}

// newSegment returns the part between two values on a scale from 0 to total. A short part stays visible.
func newSegment(kind string, from, to, total float64, title string) segment {
	const minWidth = 0.3
	if total <= 0 || to <= from {
		return segment{Kind: kind, X: "0", Width: "0"}
	}
	width := min(max(100*(to-from)/total, minWidth), 100)
	x := min(max(100*from/total, 0), 100-width)
	return segment{Kind: kind, X: fmt.Sprintf("%.2f%%", x), Width: fmt.Sprintf("%.2f%%", width), Title: title}
}

func percent(part, total int64) string {
	if total <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(total))
}

func total(used v1.NPUSeconds) int64 {
	return used.Running + used.Hung + used.Restarting + used.Starting + used.Unknown
}

// share is one category of NPU time.
type share struct {
	segment
	Seconds int64
	Percent string
}

// shares divides NPU time into the segments of one bar.
func shares(used v1.NPUSeconds) []share {
	all := []share{
		{segment: segment{Kind: string(v1.UsageRunning)}, Seconds: used.Running},
		{segment: segment{Kind: string(v1.UsageHung)}, Seconds: used.Hung},
		{segment: segment{Kind: string(v1.UsageRestarting)}, Seconds: used.Restarting},
		{segment: segment{Kind: string(v1.UsageStarting)}, Seconds: used.Starting},
		{segment: segment{Kind: string(v1.UsageUnknown)}, Seconds: used.Unknown},
	}
	sum := total(used)
	var before int64
	for i, part := range all {
		title := part.Kind + ": " + hours(part.Seconds) + " NPU-hours"
		all[i].segment = newSegment(part.Kind, float64(before), float64(before+part.Seconds), float64(sum), title)
		all[i].Percent = percent(part.Seconds, sum)
		before += part.Seconds
	}
	return all
}

package signs

import (
	"slices"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// The speed is that of the last maxPoints steps, or of about two minutes if steps are faster than pointSpacing.
	maxPoints    = 60
	pointSpacing = 2 * time.Second
	// Lines that arrive within burst of each other were buffered, so only the last has a true time.
	burst        = 10 * time.Millisecond
	minSpan      = time.Second
	maxRemaining = 10 * 365 * 24 * time.Hour
)

type point struct {
	step int64
	time time.Time
}

// speedometer measures the recent speed of the training.
type speedometer struct {
	points []point
	newest point
}

func (s *speedometer) add(step int64, now time.Time) {
	s.newest = point{step: step, time: now}
	// The step goes back in a new epoch, and when a launcher resumes from a checkpoint.
	s.points = slices.DeleteFunc(s.points, func(p point) bool { return p.step >= step })
	if n := len(s.points); n > 0 {
		switch since := now.Sub(s.points[n-1].time); {
		case since < burst:
			s.points[n-1].step = step
			return
		case since < pointSpacing:
			return
		}
	}
	if len(s.points) == maxPoints {
		s.points = slices.Delete(s.points, 0, 1)
	}
	s.points = append(s.points, s.newest)
}

// timeFor returns 0 while the speed is not known.
func (s *speedometer) timeFor(steps int64) heartbeat.Millis {
	if len(s.points) == 0 {
		return 0
	}
	oldest := s.points[0]
	span := s.newest.time.Sub(oldest.time)
	if span < minSpan || s.newest.step <= oldest.step {
		return 0
	}
	perStep := float64(span) / float64(s.newest.step-oldest.step)
	return heartbeat.MillisOf(time.Duration(min(perStep*float64(steps), float64(maxRemaining))))
}

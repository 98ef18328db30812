package usage

import (
	"math"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// totalsOf returns the use of one job up to a time.
func totalsOf(job *v1.AscendJob, now time.Time) Totals {
	used := usage.OfJob(job, now)
	return Totals{
		Jobs:            1,
		NPUSeconds:      used.NPUSeconds,
		NPUHours:        hoursOf(used.NPUSeconds),
		QueuedSeconds:   used.QueuedSeconds,
		Restarts:        int64(restartCount(&job.Status)),
		RestartsByCause: restartsByCause(&job.Status),
	}
}

func noTotals() Totals { return Totals{RestartsByCause: map[v1.CauseType]int64{}} }

// add sums seconds and not hours, so that errors of rounding do not add up.
func (t *Totals) add(more Totals) {
	t.Jobs += more.Jobs
	t.NPUSeconds.Running += more.NPUSeconds.Running
	t.NPUSeconds.Hung += more.NPUSeconds.Hung
	t.NPUSeconds.Restarting += more.NPUSeconds.Restarting
	t.NPUSeconds.Starting += more.NPUSeconds.Starting
	t.NPUSeconds.Unknown += more.NPUSeconds.Unknown
	t.NPUHours = hoursOf(t.NPUSeconds)
	t.QueuedSeconds += more.QueuedSeconds
	t.Restarts += more.Restarts
	for cause, count := range more.RestartsByCause {
		t.RestartsByCause[cause] += count
	}
}

func hoursOf(s v1.NPUSeconds) Hours {
	return Hours{
		Total:      hours(s.Running + s.Hung + s.Restarting + s.Starting + s.Unknown),
		Running:    hours(s.Running),
		Hung:       hours(s.Hung),
		Restarting: hours(s.Restarting),
		Starting:   hours(s.Starting),
		Unknown:    hours(s.Unknown),
	}
}

// hours keeps four decimal places, which is enough to show one second.
func hours(seconds int64) float64 {
	const scale = 1e4
	return math.Round(float64(seconds)/time.Hour.Seconds()*scale) / scale
}

// list returns the hours in the order of the columns.
func (h Hours) list() []float64 {
	return []float64{h.Total, h.Running, h.Hung, h.Restarting, h.Starting, h.Unknown}
}

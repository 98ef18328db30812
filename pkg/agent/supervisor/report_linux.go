package supervisor

import (
	"encoding/json"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// state is what the reports say about an attempt.
type state struct {
	number int32
	// target is the highest attempt that the server has asked for.
	target int32
	phase  heartbeat.Phase
	// stopping is when the attempt left the phase Running.
	started, stopping time.Time
	exit              *heartbeat.Exit
	output            *output
}

func (s *state) report() heartbeat.Report {
	if s.output.isBlocked() {
		s.output.watcher.noteBusy()
	}
	report := heartbeat.Report{
		Attempt: s.number,
		Target:  s.target,
		Phase:   s.phase,
		Age:     heartbeat.MillisOf(time.Since(s.started)),
		Signs:   s.output.watcher.signs(),
	}
	if s.exit != nil {
		exit := *s.exit
		exit.Age = heartbeat.MillisOf(time.Since(s.stopping))
		report.Exit = &exit
	}
	return report
}

// encode returns a line that the server accepts. Escapes can make the names of groups too long for that.
func encode(report heartbeat.Report) ([]byte, error) {
	line, err := json.Marshal(report)
	if len(line) >= heartbeat.MaxLineBytes && report.Collectives != nil {
		report.Collectives = &heartbeat.Collectives{Age: report.Collectives.Age}
		line, err = json.Marshal(report)
	}
	return append(line, '\n'), err
}

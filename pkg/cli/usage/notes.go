package usage

import (
	"fmt"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// notes says what a view covers, and what it lacks. Every format of the output has these sentences.
func notes(v View) []string {
	notes := []string{
		"This covers only the jobs that still exist. The metric ascendjob_npu_seconds_total also has deleted jobs.",
	}
	for _, gap := range v.Gaps {
		notes = append(notes, "The figures are incomplete. Could not read "+gap.String())
	}
	if names, count := v.uncounted(Unreadable); count > 0 {
		notes = append(notes, fmt.Sprintf("Not counted: %s that the server cannot read: %s.",
			output.Count(count, "job"), names))
	}
	if names, count := v.uncounted(NoAccounting); count > 0 {
		notes = append(notes, fmt.Sprintf("Not counted: %s from before the server counted time: %s.",
			output.Count(count, "job"), names))
	}
	if v.Total.NPUSeconds.Unknown > 0 {
		notes = append(notes,
			"Unknown time includes NPUs that finished jobs hold, lost nodes, and time that the server did not see.")
	}
	if v.Total.RestartsByCause[CauseEarlier] > 0 {
		notes = append(notes, "A job keeps the causes of its last ten attempts. Its other restarts count as Earlier.")
	}
	return notes
}

// uncounted names the first few jobs that are not counted for a reason.
func (v View) uncounted(reason UncountedReason) (names string, count int) {
	const shown = 5
	var all []string
	for _, job := range v.Uncounted {
		if job.Reason == reason {
			all = append(all, job.Namespace+"/"+job.Job)
		}
	}
	names = strings.Join(all[:min(len(all), shown)], ", ")
	if len(all) > shown {
		names += fmt.Sprintf(" and %d more, which -o json lists", len(all)-shown)
	}
	return names, len(all)
}

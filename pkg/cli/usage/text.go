package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// Describe implements output.Result.
func (v View) Describe(p *output.Page) {
	if len(v.Rows) == 0 {
		p.Linef("There is no job to count %s.", v.scope())
	} else {
		p.Linef("NPU-hours of %s %s:", output.Count(v.Total.Jobs, "job"), v.scope())
		p.Linef("")
		for _, line := range align(v.table()) {
			p.Linef("%s", line)
		}
	}
	p.Section("Time lost by cause, hung and restarting", v.lostLines())
	p.Section("Notes", v.Notes)
}

func (v View) scope() string {
	namespace := v.Namespace
	for _, gap := range v.Gaps {
		namespace = cmp.Or(gap.Namespace, namespace)
	}
	scope := "in all namespaces"
	if namespace != "" {
		scope = "in the namespace " + namespace
	}
	if v.Selector != "" {
		scope += " with " + v.Selector
	}
	return scope
}

func (v View) table() [][]string {
	// The table is wide, so it leaves out what the title has said.
	first := 0
	if v.By == ByJob && v.Namespace != "" {
		first = 1
	}
	names := v.By.columns()[first:]
	line := func(names []string, t Totals) []string {
		if v.By != ByJob {
			names = append(names, strconv.Itoa(t.Jobs))
		}
		for _, value := range t.NPUHours.list() {
			names = append(names, formatHours(value))
		}
		return append(names, formatRestarts(t))
	}

	header := slices.Clone(names)
	if v.By != ByJob {
		header = append(header, "jobs")
	}
	header = append(header, "total", "running", "hung", "restarting", "starting", "unknown", "restarts")
	table := [][]string{strings.Fields(strings.ToUpper(strings.Join(header, " ")))}
	for _, row := range v.Rows {
		table = append(table, line(row.names(v.By)[first:], row.Totals))
	}
	if len(v.Rows) > 1 {
		total := make([]string, len(names))
		total[0] = "TOTAL" // No name has capitals.
		sums := v.Total
		sums.RestartsByCause = nil // The next table has them.
		table = append(table, line(total, sums))
	}
	return table
}

func (v View) lostLines() []string {
	if len(v.Lost) == 0 {
		return nil
	}
	table := [][]string{{"CAUSE", "RESTARTS", "NPU-HOURS"}}
	var footnote []string
	for _, loss := range v.Lost {
		lost := formatHours(loss.NPUHours)
		if loss.Estimated {
			lost += " (estimated)"
			footnote = []string{"If a job has several causes, each of its restarts gets an equal share of its time."}
		}
		table = append(table, []string{string(loss.Cause), strconv.FormatInt(loss.Restarts, 10), lost})
	}
	return append(align(table), footnote...)
}

// formatHours tells a short time from none.
func formatHours(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 0.01:
		return "<0.01"
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

// formatRestarts returns a text such as "3 (PodFailed 2, Hung 1)".
func formatRestarts(t Totals) string {
	if len(t.RestartsByCause) == 0 {
		return strconv.FormatInt(t.Restarts, 10)
	}
	var parts []string
	for _, cause := range slices.SortedFunc(maps.Keys(t.RestartsByCause), func(a, b v1.CauseType) int {
		return cmp.Or(cmp.Compare(t.RestartsByCause[b], t.RestartsByCause[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, fmt.Sprintf("%s %d", cause, t.RestartsByCause[cause]))
	}
	return fmt.Sprintf("%d (%s)", t.Restarts, strings.Join(parts, ", "))
}

func align(table [][]string) []string {
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range table {
		for i := range cells {
			cells[i] = output.Printable(cells[i])
		}
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t")) // A strings.Builder never fails.
	}
	_ = writer.Flush()
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

package output

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Table aligns the cells of rows, and returns a line for each row.
func Table(rows [][]string) (lines []string) {
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Printable(cell)
		}
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t")) // A strings.Builder never fails.
	}
	_ = writer.Flush()
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

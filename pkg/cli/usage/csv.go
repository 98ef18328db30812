package usage

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// csvCauses have a column each, also if they did not occur, so that the files of two days have the same columns.
// Scripts depend on their order, so a later cause goes at the end.
var csvCauses = []v1.CauseType{
	v1.CausePodFailed, v1.CauseHung, v1.CauseDeviceFault, v1.CauseNodeLost, v1.CausePodDisrupted, v1.CausePodDeleted,
	v1.CauseStartTimeout, v1.CauseSuspended, v1.CauseResized, v1.CauseRequested, v1.CauseEvicted, CauseEarlier,
}

// WriteCSV writes a header and the rows. It writes no total, so that a sum over a column is right.
func (v View) WriteCSV(out io.Writer) error {
	header := append(v.By.columns(), "jobs", "npuHours", "running", "hung", "restarting", "starting", "unknown",
		"queuedHours", "restarts", "restartsOther")
	for _, cause := range csvCauses {
		header = append(header, "restarts"+string(cause))
	}
	records := [][]string{header}
	for _, row := range v.Rows {
		records = append(records, csvRecord(row, v.By))
	}
	return csv.NewWriter(out).WriteAll(records)
}

func csvRecord(row Row, by Grouping) (record []string) {
	for _, name := range row.names(by) {
		record = append(record, spreadsheetText(name))
	}
	record = append(record, strconv.Itoa(row.Jobs))
	for _, value := range append(row.NPUHours.list(), hours(row.QueuedSeconds)) {
		record = append(record, strconv.FormatFloat(value, 'f', -1, 64))
	}
	other := row.Restarts // A newer server can have causes that this plugin does not know.
	var byCause []int64
	for _, cause := range csvCauses {
		byCause = append(byCause, row.RestartsByCause[cause])
		other -= row.RestartsByCause[cause]
	}
	for _, count := range slices.Concat([]int64{row.Restarts, other}, byCause) {
		record = append(record, strconv.FormatInt(count, 10))
	}
	return record
}

const month = `jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|` +
	`nov(ember)?|dec(ember)?`

// notText matches what a spreadsheet would not keep as it is.
var notText = regexp.MustCompile(`(?i)^(` + strings.Join([]string{
	// A formula such as =A1, a signed number, or a text that has its own apostrophe.
	`[^\pL\d].*`,
	// 007, 1e5, 3-4, 2pm or 1-jan, but not 910b.
	`\d(\PL|[aeptz]|[ap]m|` + month + `)*`,
	// mar-1 or dec2025.
	`(` + month + `)\PL*\d\PL*`,
	`true|false`,
}, "|") + `)$`)

// spreadsheetText puts an apostrophe before a text that a spreadsheet would run or convert. Quotes do not prevent that.
// A reader gets the name back by removing one leading apostrophe.
func spreadsheetText(text string) string {
	// In many countries, a spreadsheet splits a line at each semicolon, and the rest would be a cell of its own.
	text = strings.ReplaceAll(output.Printable(text), ";", `\x3b`)
	if notText.MatchString(text) {
		return "'" + text
	}
	return text
}

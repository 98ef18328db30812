package output

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Page collects text for people. Every line is passed through Printable.
type Page struct{ text strings.Builder }

func (p *Page) String() string { return p.text.String() }

// Linef adds a line.
func (p *Page) Linef(format string, args ...any) {
	p.text.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n")
}

// Section adds a title and indented lines. It adds nothing if there are no lines.
func (p *Page) Section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.Linef("")
	p.Linef("%s:", title)
	for _, line := range lines {
		p.Linef("  %s", line)
	}
}

// Printable turns untrusted text into one line without terminal control characters.
func Printable(text string) string {
	var line strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			line.WriteByte(' ')
		case unicode.IsGraphic(r):
			line.WriteRune(r)
		default:
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// PrintableLines is Printable for a log. A progress bar redraws its line after a carriage return, so that starts a line
// too.
func PrintableLines(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		lines.WriteString(Printable(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return lines.String()
}

// Time returns a time in UTC, as in a job's status.
func Time(at metav1.Time) string { return at.UTC().Format(time.RFC3339) }

// Count returns a number with its noun, such as "1 pod" or "2 pods".
func Count[N int | int32 | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

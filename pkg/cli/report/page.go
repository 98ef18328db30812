package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

//go:embed page
var pageFiles embed.FS

var functions = template.FuncMap{
	"clip":     clip,
	"some":     some,
	"count":    count,
	"number":   number,
	"hours":    hours,
	"seconds":  func(seconds int64) string { return duration.HumanDuration(time.Duration(seconds) * time.Second) },
	"between":  between,
	"time":     formatTime,
	"ranges":   ranges,
	"percent":  percent,
	"shares":   shares,
	"describe": lifecycle.Describe,
	"join":     strings.Join,
	"split":    strings.Split,
	"total":    total,
	"isOdd":    func(n int) bool { return n%2 == 1 },
	"plus":     func(a, b int) int { return a + b },
	"minus":    func(a, b int) int { return a - b },
}

// render executes a template of the directory page. It parses on each call, so other commands pay nothing for it.
func render(name string, data any) ([]byte, error) {
	templates, err := template.New("").Funcs(functions).ParseFS(pageFiles, "page/*")
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, data); err != nil {
		return nil, err
	}
	return escapeInvisible(page.String()), nil
}

// escapeInvisible spells out control characters, such as those that reverse the direction of text. html/template
// escapes only markup. This works on the whole page, so that no template can forget it.
func escapeInvisible(page string) []byte {
	escaped := make([]byte, 0, len(page))
	for _, r := range page {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
		} else {
			escaped = append(escaped, output.Printable(string(r))...)
		}
	}
	return escaped
}

// clip keeps one long message from filling the page.
func clip(maxRunes int, text string) string {
	if utf8.RuneCountInString(text) <= maxRunes {
		return text
	}
	return fmt.Sprintf("%.*s…", maxRunes, text)
}

// some returns the first names, and says how many more there are.
func some(names []string) string {
	const shown = 3
	text := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		text += fmt.Sprintf(" and %s more", number(len(names)-shown))
	}
	return text
}

// number writes an integer of any type with commas between its thousands.
func number(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n any, noun string) string {
	if number(n) != "1" {
		noun += "s"
	}
	return number(n) + " " + noun
}

func hours(seconds int64) string {
	switch value := float64(seconds) / 3600; {
	case seconds == 0:
		return "0"
	case value < 0.1:
		return "<0.1"
	case value < 100:
		return strconv.FormatFloat(value, 'f', 1, 64)
	default:
		return number(int64(value + 0.5))
	}
}

func between(from, to metav1.Time) string { return duration.HumanDuration(max(to.Sub(from.Time), 0)) }

func formatTime(at metav1.Time) string { return at.UTC().Format(time.DateTime) + " UTC" }

// ranges writes 0, 1, 2, 5 as "0–2, 5".
func ranges(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[first])
		if last > first {
			part += "–" + strconv.Itoa(numbers[last])
		}
		parts = append(parts, part)
		first = last + 1
	}
	return strings.Join(parts, ", ")
}

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

type format string

const (
	forPeople format = ""
	asJSON    format = "json"
	asYAML    format = "yaml"
)

// output is the flag --output.
type output struct{ choice[format] }

func (o *output) addFlag(command *cobra.Command) {
	o.addTo(command, "output", "o", "Print the result for a program to read.", asJSON, asYAML)
}

// result is an answer that encodes as JSON, and can also describe itself to people.
type result interface{ describe(*page) }

func (o *output) print(out io.Writer, answer result) error {
	if o.value != forPeople {
		return o.encode(out, answer)
	}
	var p page
	answer.describe(&p)
	_, err := io.WriteString(out, p.String())
	return err
}

func (o *output) encode(out io.Writer, value any) error {
	text, err := marshalJSON(value)
	if err == nil && o.value == asYAML {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// marshalJSON also escapes the control characters that JSON allows, which a terminal would obey and
// the conversion to YAML would refuse.
func marshalJSON(value any) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", "    ")
	var escaped []byte
	for _, r := range string(text) {
		if r == '\n' || unicode.IsGraphic(r) || utf16.RuneLen(r) > 1 {
			escaped = append(escaped, string(r)...)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return append(escaped, '\n'), err
}

// page collects text for people. All of it passes through Printable.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) {
	p.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n")
}

// section adds a title and indented lines, if there are any.
func (p *page) section(title string, lines []string) {
	if len(lines) > 0 {
		p.WriteByte('\n')
		p.linef("%s:", title)
	}
	for _, line := range lines {
		p.linef("  %s", line)
	}
}

// sayf tells the user something that is no part of the result.
func (e *environment) sayf(format string, args ...any) {
	_, _ = fmt.Fprintln(e.ErrOut, Printable(fmt.Sprintf(format, args...))) // There is nowhere else to complain.
}

// Printable makes others' text one line that cannot command a terminal.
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

// counted gives "1 pod" or "2 pods".
func counted[N int | int32 | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

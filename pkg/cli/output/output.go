// Package output prints the results and the progress of the commands of `kubectl acjob`. Text from the cluster may
// hold terminal control sequences, so every format escapes them. It is not for use outside this module.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
)

type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatCSV  format = "csv"
)

// Result is the answer of a command. It is printed as JSON or YAML, or as the text that Describe writes.
type Result interface{ Describe(*Page) }

// Printer prints a result in the format that the flag --output selects.
type Printer struct{ format flags.Choice[format] }

// AddFlag adds --output to a command.
func (p *Printer) AddFlag(command *cobra.Command) { p.addFlag(command, formatJSON, formatYAML) }

// AddFlagWithCSV is AddFlag for a command that writes CSV by itself if IsCSV is true.
func (p *Printer) AddFlagWithCSV(command *cobra.Command) {
	p.addFlag(command, formatJSON, formatYAML, formatCSV)
}

func (p *Printer) addFlag(command *cobra.Command, formats ...format) {
	p.format.AddTo(command, "output", "o", "Print the result in a machine-readable format.", formats...)
}

// IsCSV reports whether the user has asked for CSV.
func (p *Printer) IsCSV() bool { return p.format.Value == formatCSV }

// IsText reports whether the output is for people.
func (p *Printer) IsText() bool { return p.format.Value == formatText }

// Print writes a result.
func (p *Printer) Print(out io.Writer, result Result) error {
	if !p.IsText() {
		return p.Encode(out, result)
	}
	var page Page
	result.Describe(&page)
	_, err := io.WriteString(out, page.String())
	return err
}

// Encode writes a value as YAML if the flag says so, and otherwise as JSON.
func (p *Printer) Encode(out io.Writer, value any) error {
	text, err := marshalJSON(value)
	if err == nil && p.format.Value == formatYAML {
		text, err = toYAML(text)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}

// marshalJSON also escapes the control characters that JSON allows. A terminal would act on them, and the conversion
// to YAML would reject them.
func marshalJSON(value any) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", "    ")
	escaped := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r == '\n' || unicode.IsGraphic(r) || utf16.RuneLen(r) > 1 {
			escaped = append(escaped, string(r)...)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return append(escaped, '\n'), err
}

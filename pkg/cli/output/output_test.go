package output

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type note struct {
	Message string `json:"message"`
}

func (n note) Describe(p *Page) { p.Linef("%s", n.Message) }

func TestEveryFormatEscapesControlCharacters(t *testing.T) {
	const message = "训练\x1b[2J\a\r\u009b\u202e\x7f\nforged"
	for _, chosen := range []format{formatText, formatJSON, formatYAML} {
		var out strings.Builder
		var printer Printer
		printer.format.Value = chosen
		require.NoError(t, printer.Print(&out, note{Message: message}))
		assert.False(t, strings.ContainsAny(out.String(), "\x1b\a\r\u009b\x7f"), "%q", out.String())
		assert.NotContains(t, out.String(), "\nforged")
		assert.Contains(t, out.String(), "训练")
		if chosen == formatText {
			assert.NotContains(t, out.String(), "\u202e", "it would reverse the rest of the line")
		} else {
			var read note
			require.NoError(t, yaml.Unmarshal([]byte(out.String()), &read))
			assert.Equal(t, message, read.Message)
		}
	}
}

func TestProgress(t *testing.T) {
	play := func(isTerminal bool) string {
		var out strings.Builder
		p := Progress{out: &out, isTerminal: isTerminal}
		p.Show("Created", "0 pods")
		p.Show("Created", "1 pod")
		p.Show("Running", "2 pods")
		p.Clear()
		return strings.NewReplacer(eraseLine, "<", wrappingOff, "", wrappingOn, "").Replace(out.String())
	}
	assert.Equal(t, "<0 pods<1 pod<2 pods<", play(true))
	assert.Equal(t, "0 pods\n2 pods\n", play(false))
}

func TestPrintableLines(t *testing.T) {
	assert.Equal(t, "1%\n2%\n\\x1b[2J 训练\n", PrintableLines("1%\r2%\r\n\x1b[2J\t训练"))
}

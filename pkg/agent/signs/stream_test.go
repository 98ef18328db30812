package signs

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each pattern matches the lines of iteration.
var patterns = map[string]string{
	"built in":    "",
	"pattern":     `iteration +(?P<step>\d+)/ *(?P<total>\d+)`,
	"ignore case": `(?i)iteration +(?P<step>\d+)/ *(?P<total>\d+)`,
	"no keyword":  `(?P<step>\d+)[/|]\s*(?P<total>\d+)\s[|/]`,
}

// floods returns a megabyte of each kind of output that has no step.
func floods() map[string][]byte {
	const size = 1 << 20
	binary := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	var warnings, misses []byte
	for i := 0; len(warnings) < size; i++ {
		warnings = fmt.Appendf(warnings, "[W301 10:00:00.%d socket.cpp:469] still waiting, retry %d\n", i, i)
		misses = fmt.Appendf(misses, "[rank%d]: iteration %d has a step: of 100%%| and it [is] slow as usual\n", i%8, i)
	}
	return map[string][]byte{
		"warnings":     warnings,
		"near misses":  misses,
		"numbers":      bytes.Repeat([]byte("1234567\n"), size/8),
		"one line":     bytes.Repeat([]byte("x"), size),
		"colours":      bytes.Repeat([]byte("\x1b[33mwarning\x1b[0m: this operator falls back to the CPU\n"), size/52),
		"empty lines":  bytes.Repeat([]byte("\n"), size),
		"keyword line": bytes.Repeat([]byte("iteration "), size/10),
		"binary":       binary,
	}
}

func TestTheLastOfManyStepsCounts(t *testing.T) {
	for name, pattern := range patterns {
		var text strings.Builder
		for step := range 20_000 {
			text.WriteString(iteration(step+1, 50_000))
		}
		assert.EqualValues(t, 20_000, newFixture(pattern).print(text.String()).Steps.Step, name)
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range stepLines {
		f.Add(c.pattern, []byte(c.text), uint8(7))
	}
	f.Fuzz(func(t *testing.T, pattern string, output []byte, size uint8) {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return
		}
		w := newFixture(pattern)
		for chunk := range slices.Chunk(output, int(size)+1) {
			if steps := w.print(string(chunk)).Steps; steps != nil {
				require.GreaterOrEqual(t, min(steps.Step, steps.Total, int64(steps.Remaining)), int64(0))
				require.True(t, steps.Total == 0 || steps.Step <= steps.Total)
			}
		}

		// The filter must pass every line that matches. Unicode has two more letters that fold to "k" and "s".
		filter := filterFor(compiled)
		for _, text := range bytes.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if !compiled.Match(text) || bytes.ContainsAny(text, "\u212a\u017f\ufffd") {
				continue
			}
			if filter.ignoreCase {
				text = appendLower(nil, text)
			}
			passed := false
			for range filter.candidates(text) {
				passed = true
			}
			require.True(t, passed, "%q", text)
		}
	})
}

// BenchmarkStream includes the parsing in the background. At 1,000 MB/s, output of 100 MB/s takes a tenth of a core.
func BenchmarkStream(b *testing.B) {
	outputs := floods()
	for step := 0; len(outputs["steps"]) < 1<<20; step++ {
		outputs["steps"] = append(outputs["steps"], iteration(step, 1e6)...)
	}
	for patternName, pattern := range patterns {
		for outputName, output := range outputs {
			b.Run(patternName+"/"+outputName, func(b *testing.B) {
				w := New(newFixture(pattern).config)
				go w.Run(b.Context())
				stream := w.Stream()
				b.SetBytes(int64(len(output)))
				b.ReportAllocs()
				for b.Loop() {
					_, _ = stream.Write(output)
				}
			})
		}
	}
}

//go:build !race

// These tests use one goroutine, and the race detector would make them take minutes.

package signs

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFloodDoesNotHideTheNewestStep(t *testing.T) {
	for patternName, pattern := range patterns {
		for floodName, flood := range floods() {
			t.Run(patternName+"/"+floodName, func(t *testing.T) {
				f := newFixture(pattern)
				for step := range 3 {
					_, _ = f.stream.Write(flood)
					_, _ = io.WriteString(f.stream, iteration(step+1, 9))
				}
				// Without a keyword, every line is a candidate. These floods have too many lines or shapes for that.
				if patternName != "no keyword" || floodName != "binary" && floodName != "numbers" {
					_, _ = f.stream.Write(flood)
				}

				held := cap(f.stream.(*stream).text)
				for _, queue := range f.queues {
					for _, line := range queue.lines() {
						held += cap(line.text)
					}
				}
				assert.Less(t, held, 1<<20)
				require.NotNil(t, f.Signs().Steps)
				assert.EqualValues(t, 3, f.Signs().Steps.Step)
			})
		}
	}
}

func TestAStepIsFoundAnywhereInALongLine(t *testing.T) {
	for name, pattern := range patterns {
		for before := 2*reach - 100; before < 2*reach+100; before++ {
			text := "iteration " + strings.Repeat("x", before) + " iteration 123/456 | " + strings.Repeat("x", 3*reach)
			steps := newFixture(pattern).print(text[reach:], text).Steps
			require.NotNil(t, steps, "%s after %d bytes", name, before)
			require.EqualValues(t, 123, steps.Step, "%s after %d bytes", name, before)
			steps = newFixture(pattern).print(text[:10] + text[10+reach:]).Steps
			require.NotNil(t, steps, "%s after %d bytes", name, before-reach)
			require.EqualValues(t, 123, steps.Step, "%s after %d bytes", name, before-reach)
		}
	}
}

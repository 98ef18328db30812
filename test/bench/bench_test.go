package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		line line
		want []string
	}{
		{
			line{
				figure:   figure{unit: seconds, target: timesFloor(1.15)},
				measured: []float64{9, 2.2, 2},
				floor:    []float64{2, 2, 2},
			},
			[]string{"2.2 s (2 to 9)", "2 s", "1.10×", "≤ 1.15×", "yes"},
		},
		{
			line{figure: figure{unit: milliseconds, target: atMost(100)}, measured: []float64{0.1, 0.104}},
			[]string{"102 ms (100 to 104)", "", "", "≤ 100 ms", "**no**"},
		},
		{
			line{figure: figure{unit: megabytesPerSecond, target: atLeast(100)}, measured: []float64{99e6}},
			[]string{"99 MB/s", "", "", "≥ 100 MB/s", "**no**"},
		},
		{
			line{figure: figure{unit: items, target: never}, measured: []float64{0, 1, 0}},
			[]string{"0 (0 to 1)", "", "", "≤ 0", "**no**"},
		},
	} {
		assert.Equal(t, c.want, c.line.cells()[2:])
	}
}

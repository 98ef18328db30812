package main

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// One sandbox serves all rows, because starting one for each would take most of a minute.
func TestEveryRowYieldsFigures(t *testing.T) {
	sandbox := harness.Start(t, "--simulate=none")
	var b bench
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	b.addFlags(flags)
	require.NoError(t, flags.Parse([]string{
		"--kubeconfig=" + filepath.Join(sandbox.Dir, "kubeconfig"), "--pid=" + strconv.Itoa(sandbox.ServerPID(t)),
		"--pods=4", "--runs=1", "--floor=protobuf:8", "--timeout=" + harness.Timeout.String(),
	}))
	require.NoError(t, b.validate(flags.Args()))
	require.NoError(t, b.run(t.Context()))
	for _, row := range rowNames() {
		if row == "storage" {
			continue // It starts its own sandboxes, and has its own test.
		}
		hasSample := func(l *line) bool { return l.row == row && len(l.measured) == 1 }
		found := slices.ContainsFunc(b.report.lines, hasSample)
		assert.True(t, found, "no figure for %s in\n%s", row, b.report.markdown())
	}
	podChanges := b.report.lineOf(figure{row: "inplace", work: "Pods created or deleted"})
	assert.Equal(t, []float64{0}, podChanges.measured)
	reviews := b.report.lineOf(figure{row: "reporting", work: "Requests to kube-apiserver: token reviews"})
	assert.Equal(t, []float64{float64(b.scaled(5000))}, reviews.measured)
}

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

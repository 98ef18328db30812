//go:build resilience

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

// These tests are too slow for `make test`, so `make test-cluster-storage` runs them.

// One sandbox serves all rows, because starting one for each would take most of a minute.
func TestEveryRowYieldsFigures(t *testing.T) {
	sandbox := harness.Start(t, harness.OnEmbedded, "--simulate=none")
	b := runOn(t, sandbox, "--pods=4")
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

	larger := runOn(t, sandbox, "--pods=12", "--rows=views")
	for _, view := range []string{"nodes", "queue", "usage", "report"} {
		requests := figure{row: "views", work: "`" + view + "`: " + requestsOfView}
		require.NotEmpty(t, b.report.lineOf(requests).measured, view)
		assert.Equal(t, b.report.lineOf(requests).measured, larger.report.lineOf(requests).measured,
			"the requests of %s must not grow with the nodes or the jobs", view)
	}
}

func runOn(t *testing.T, sandbox *harness.Cluster, args ...string) *bench {
	t.Helper()
	var b bench
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	b.addFlags(flags)
	require.NoError(t, flags.Parse(append(args,
		"--kubeconfig="+filepath.Join(sandbox.Dir, "kubeconfig"), "--pid="+strconv.Itoa(sandbox.ServerPID(t)),
		"--runs=1", "--floor=protobuf:8", "--timeout="+harness.Timeout.String())))
	require.NoError(t, b.validate(flags.Args()))
	require.NoError(t, b.run(t.Context()))
	return &b
}

func TestStorageRowMeasuresBothBackEnds(t *testing.T) {
	var b bench
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	b.addFlags(flags)
	require.NoError(t, flags.Parse([]string{"--rows=storage", "--pods=4", "--runs=1", "--floor=protobuf:8"}))
	require.NoError(t, b.run(t.Context()))
	compared := 0
	for _, l := range b.report.lines {
		assert.Len(t, l.measured, 1, l.work)
		if l.floorIs == embeddedName && len(l.floor) == 1 {
			compared++
		}
	}
	assert.Equal(t, 9, compared, b.report.markdown())
}

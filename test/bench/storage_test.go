//go:build resilience

package main

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This row starts four sandboxes, so its test is part of `make test-cluster-storage`.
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

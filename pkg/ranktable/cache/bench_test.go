package cache

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// BenchmarkLastPodToBytes is the server's part of the time from a job's last annotation to its table.
func BenchmarkLastPodToBytes(b *testing.B) {
	c, _, pods := completedCache(b, fixture.Size(2047, 8))
	b.ReportAllocs()
	for b.Loop() {
		c.podChanged(pods[1], nil)
		c.podChanged(nil, pods[1])
		snapshot := get(b, c)
		require.True(b, snapshot.Table.Completed())
		snapshot.ETag()
		b.ReportMetric(float64(len(snapshot.Gzipped())), "gzipped-bytes")
	}
}

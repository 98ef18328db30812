package etcd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestDataOutlastsARestartInAnyDirectory(t *testing.T) {
	directories := map[string]string{"plain": "d", "odd": "a b,100%?#", "long": strings.Repeat("x", 120)}
	for name, directory := range directories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), directory)
			for run := range 2 {
				etcd, err := StartEmbedded(t.Context(), dir)
				require.NoError(t, err)
				socketDir, err := os.Stat(filepath.Dir(strings.TrimPrefix(etcd.Endpoint, "unix://")))
				require.NoError(t, err)
				assert.Equal(t, os.FileMode(0o700), socketDir.Mode().Perm())

				client, err := clientv3.NewFromURL(etcd.Endpoint)
				require.NoError(t, err)
				put, err := client.Put(t.Context(), "key", "value", clientv3.WithPrevKV())
				require.NoError(t, err)
				assert.Equal(t, run == 1, put.PrevKv != nil)
				require.NoError(t, client.Close())
				etcd.Close()
			}
		})
	}
}

// etcd unlocks all segments of its WAL as it stops. A purge after that would remove some that the next start needs.
func TestStoppingPurgesNoSegment(t *testing.T) {
	defer func(usual time.Duration) { walPurgeInterval = usual }(walPurgeInterval)
	walPurgeInterval = time.Microsecond
	dir := t.TempDir()
	etcd, err := StartEmbedded(t.Context(), dir)
	require.NoError(t, err)
	client, err := clientv3.NewFromURL(etcd.Endpoint)
	require.NoError(t, err)
	for range 12 {
		_, err := client.Put(t.Context(), "key", strings.Repeat("x", walSegmentBytes/4))
		require.NoError(t, err)
	}
	require.NoError(t, client.Close())
	etcd.Close()

	// There has been no snapshot, so a start reads the log from its beginning.
	wal := filepath.Join(dir, etcdSubdir, "member", "wal")
	assert.FileExists(t, filepath.Join(wal, "0000000000000000-0000000000000000.wal"))
	segments, err := filepath.Glob(filepath.Join(wal, "*.wal"))
	require.NoError(t, err)
	assert.Greater(t, len(segments), 2)
}

func TestADirectoryServesOneEtcd(t *testing.T) {
	dir := t.TempDir()
	first, err := StartEmbedded(t.Context(), dir)
	require.NoError(t, err)
	defer first.Close()
	_, err = StartEmbedded(t.Context(), dir)
	assert.ErrorContains(t, err, "another process is using the directory")
	_, err = os.Stat(strings.TrimPrefix(first.Endpoint, "unix://"))
	assert.NoError(t, err, "the first keeps its socket")
}

package etcd

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func openStore(t *testing.T) (*Store, Location) {
	location := Location{DataDir: t.TempDir(), Prefix: DefaultPrefix}
	backend, err := location.Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(backend.Close)
	return backend, location
}

func TestConformance(t *testing.T) {
	backend, _ := openStore(t)
	storetest.RunConformance(t, backend)
}

func TestAnEncryptedJobIsNotTakenForADamagedOne(t *testing.T) {
	backend, _ := openStore(t)
	_, err := backend.client.Put(t.Context(), backend.jobsPrefix()+"n/secret", "k8s:enc:aesgcm:v1:key:")
	require.NoError(t, err)
	_, err = backup.Dump(t.Context(), backend, &bytes.Buffer{})
	assert.ErrorContains(t, err, "encrypted at rest")
}

func TestARestoredStoreDumpsWhatItWasGiven(t *testing.T) {
	backend, location := openStore(t)
	joined, err := location.Join(t.Context(), false)
	require.NoError(t, err)
	defer joined.Close()
	// More jobs, and then more bytes, than one request to etcd may have.
	backups := []*backup.Backup{storetest.Backup(350, 0), storetest.Backup(6, 600_000), storetest.Backup(0, 0)}
	for i, want := range backups {
		if i > 0 {
			assert.ErrorContains(t, backup.Restore(t.Context(), joined, want, false), "give --replace")
		}
		require.NoError(t, backup.Restore(t.Context(), joined, want, i > 0))
		var dump bytes.Buffer
		summary, err := backup.Dump(t.Context(), backend, &dump)
		require.NoError(t, err)
		assert.Len(t, want.Jobs, summary.Jobs)
		storetest.AssertHolds(t, want, dump.Bytes())
	}
	_, err = Location{DataDir: filepath.Join(t.TempDir(), "typo")}.Join(t.Context(), false)
	assert.ErrorContains(t, err, "there is no store in")
}

func TestDefragmentingGivesSpaceBack(t *testing.T) {
	backend, _ := openStore(t)
	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(40, 500_000), false))
	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(1, 0), true))
	_, revision, err := backend.Identity(t.Context())
	require.NoError(t, err)
	_, err = backend.client.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
	require.NoError(t, err)

	before, err := backend.Usage(t.Context())
	require.NoError(t, err)
	require.NoError(t, backend.Defragment(t.Context()))
	after, err := backend.Usage(t.Context())
	require.NoError(t, err)
	assert.Less(t, after.Size, before.Size/10)
	var dump bytes.Buffer
	_, err = backup.Dump(t.Context(), backend, &dump)
	require.NoError(t, err)
	storetest.AssertHolds(t, storetest.Backup(1, 0), dump.Bytes())
}

func TestAFullStoreRecovers(t *testing.T) {
	smallQuota := func(config *embed.Config) { config.QuotaBackendBytes = 4 << 20 }
	etcd, err := StartEmbedded(t.Context(), t.TempDir(), smallQuota)
	require.NoError(t, err)
	backend, err := Location{Prefix: DefaultPrefix}.connect(t.Context(), etcd.Endpoint)
	require.NoError(t, err)
	backend.Embedded = etcd
	defer backend.Close()
	rewrite := func() error {
		_, err := backend.client.Put(t.Context(), "key", strings.Repeat("x", 500_000))
		etcd.server.Server.Backend().ForceCommit()
		return err
	}
	for i := 0; err == nil; i++ {
		require.Less(t, i, 100)
		err = rewrite()
	}
	require.ErrorContains(t, err, "space exceeded")
	require.NoError(t, backend.reclaim(t.Context()))
	assert.NoError(t, rewrite())
}

func TestAHalfRestoredStoreIsNotBackedUp(t *testing.T) {
	backend, _ := openStore(t)
	assert.ErrorContains(t, backup.Restore(t.Context(), backend, storetest.Backup(2, 3<<20), false), "writing")
	_, err := backup.Dump(t.Context(), backend, &bytes.Buffer{})
	assert.ErrorContains(t, err, "only a part of its jobs")
	assert.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(2, 0), false))
}

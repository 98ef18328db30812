package etcd

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestSpaceCountsStoredJobsAndWritesUnderWay(t *testing.T) {
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(150, 0), false))
	space, err := NewSpace(t.Context(), store, SpaceOptions{Quota: DefaultQuota, NamespaceLimit: 151 * minJobBytes})
	require.NoError(t, err)
	smallJob := Growth(0, 600)

	done, err := space.Reserve("n", "first", smallJob)
	require.NoError(t, err)
	_, err = space.Reserve("n", "second", smallJob)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	_, err = space.Reserve("other", "first", smallJob)
	assert.NoError(t, err)
	done(0)
	_, err = space.Reserve("n", "second", smallJob)
	assert.NoError(t, err, "a failed write gives its room back")

	require.NoError(t, store.Restore(t.Context(), backupOf(100, 0), true))
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := space.Reserve("n", "large", 50*minJobBytes)
		assert.NoError(t, err)
	}, time.Minute, 10*time.Millisecond)
}

func TestTenThousandJobsFitInANamespaceByDefault(t *testing.T) {
	store, _ := openStore(t)
	space, err := NewSpace(t.Context(), store, SpaceOptions{Quota: DefaultQuota})
	require.NoError(t, err)
	_, err = space.Reserve("n", "j", 10_000*Growth(0, 20_000))
	assert.NoError(t, err)
}

func TestSmallEditsHaveALimitedOverdraft(t *testing.T) {
	const limit = 16 * minJobBytes
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(16, 0), false))
	space, err := NewSpace(t.Context(), store, SpaceOptions{Quota: DefaultQuota, NamespaceLimit: limit})
	require.NoError(t, err)

	_, err = space.Reserve("n", "j", MaxSmallEdit+1)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	for range limit / overdraftDivisor / MaxSmallEdit {
		_, err = space.Reserve("n", "j", MaxSmallEdit)
		require.NoError(t, err)
	}
	_, err = space.Reserve("n", "j", 1)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}

// compactingWriter drops the store's history at each write, as a busy server would while a slow reader waits.
type compactingWriter struct {
	bytes.Buffer
	t     *testing.T
	store *Store
}

func (w *compactingWriter) Write(data []byte) (int, error) {
	_, revision, err := w.store.ChangeIdentity(w.t.Context(), func(*Identity) error { return nil })
	require.NoError(w.t, err)
	require.NoError(w.t, w.store.compact(w.t.Context(), revision))
	return w.Buffer.Write(data)
}

func TestABackupOutlastsCompaction(t *testing.T) {
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(2*jobsPerRequest, 0), false))
	out := &compactingWriter{t: t, store: store}
	_, err := store.Dump(t.Context(), out)
	require.NoError(t, err)
	backup, err := ReadBackup(&out.Buffer)
	require.NoError(t, err)
	assert.Len(t, backup.Jobs, 2*jobsPerRequest)
}

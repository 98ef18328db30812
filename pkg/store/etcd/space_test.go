package etcd

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func TestSpaceCountsStoredJobsAndWritesUnderWay(t *testing.T) {
	backend, _ := openStore(t)
	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(150, 0), false))
	options := SpaceOptions{Quota: DefaultQuota, NamespaceLimit: 151 * store.MinJobBytes}
	space, err := NewSpace(t.Context(), backend, options)
	require.NoError(t, err)
	smallJob := store.Growth(0, 600)

	done, err := space.Reserve("n", "first", smallJob)
	require.NoError(t, err)
	_, err = space.Reserve("n", "second", smallJob)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	_, err = space.Reserve("other", "first", smallJob)
	assert.NoError(t, err)
	done(0)
	_, err = space.Reserve("n", "second", smallJob)
	assert.NoError(t, err, "a failed write gives its space back")

	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(100, 0), true))
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := space.Reserve("n", "large", 50*store.MinJobBytes)
		assert.NoError(t, err)
	}, time.Minute, 10*time.Millisecond)
}

func TestTenThousandJobsFitInANamespaceByDefault(t *testing.T) {
	backend, _ := openStore(t)
	space, err := NewSpace(t.Context(), backend, SpaceOptions{Quota: DefaultQuota})
	require.NoError(t, err)
	_, err = space.Reserve("n", "j", 10_000*store.Growth(0, 20_000))
	assert.NoError(t, err)
}

// compactingWriter drops the store's history at each write, as a busy server would while a slow reader waits.
type compactingWriter struct {
	bytes.Buffer
	t       *testing.T
	backend *Store
}

func (w *compactingWriter) Write(data []byte) (int, error) {
	_, revision, err := w.backend.UpdateIdentity(w.t.Context(), func(*store.Identity) error { return nil })
	require.NoError(w.t, err)
	require.NoError(w.t, w.backend.compact(w.t.Context(), revision))
	return w.Buffer.Write(data)
}

func TestABackupOutlastsCompaction(t *testing.T) {
	backend, _ := openStore(t)
	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(2*jobsPerRequest, 0), false))
	out := &compactingWriter{t: t, backend: backend}
	_, err := backup.Dump(t.Context(), backend, out)
	require.NoError(t, err)
	saved, err := backup.Read(&out.Buffer)
	require.NoError(t, err)
	assert.Len(t, saved.Jobs, 2*jobsPerRequest)
}

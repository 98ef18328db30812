package backup_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func TestSnapshotsFollowChangesAndAreBounded(t *testing.T) {
	backend := &storetest.Memory{}
	snapshots := &backup.Snapshots{Dir: t.TempDir(), Kept: 2}
	foreign := filepath.Join(snapshots.Dir, "notes.txt")
	require.NoError(t, os.WriteFile(foreign, nil, 0o600))
	for jobs := 1; jobs <= 3; jobs++ {
		require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(jobs, 0), true))
		require.NoError(t, snapshots.Take(t.Context(), backend))
		require.NoError(t, snapshots.Take(t.Context(), backend))
	}
	files, err := filepath.Glob(filepath.Join(snapshots.Dir, "*.gz"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	for i, name := range files {
		file, err := os.ReadFile(name)
		require.NoError(t, err)
		storetest.AssertHolds(t, storetest.Backup(i+2, 0), file)
	}
	assert.FileExists(t, foreign)
}

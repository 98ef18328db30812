package etcd

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

const pageSize = 4096

func zeroPages(data []byte, first, count int) []byte {
	clear(data[first*pageSize : (first+count)*pageSize])
	return data
}

// lastPage is the last that is not all zeroes.
func lastPage(data []byte) int { return (len(bytes.TrimRight(data, "\x00")) - 1) / pageSize }

func TestDamageIsFoundAndSetAside(t *testing.T) {
	sound := Location{DataDir: t.TempDir(), Prefix: DefaultPrefix}
	backend, err := sound.Open(t.Context())
	require.NoError(t, err)
	for range 8 { // So that the database cannot be rebuilt from the WAL.
		require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(5, 2000), true))
	}
	backend.Close()

	const wal = "etcd/member/wal/0000000000000000-0000000000000000.wal"
	const database = "etcd/member/snap/db"
	for name, test := range map[string]struct {
		file string
		// damage returns nil to remove the file.
		damage func([]byte) []byte
	}{
		"the WAL's start":            {wal, func(data []byte) []byte { return zeroPages(data, 0, 1) }},
		"the WAL's middle":           {wal, func(data []byte) []byte { return zeroPages(data, lastPage(data)/2, 1) }},
		"the WAL's end":              {wal, func(data []byte) []byte { return zeroPages(data, lastPage(data)-1, 2) }},
		"a short WAL":                {wal, func(data []byte) []byte { return data[:3*pageSize+1] }},
		"no WAL":                     {wal, func([]byte) []byte { return nil }},
		"the database's first pages": {database, func(data []byte) []byte { return zeroPages(data, 0, 2) }},
		"the database's later pages": {database, func(data []byte) []byte {
			return zeroPages(data, 2, lastPage(data)-1)
		}},
		"a short database": {database, func(data []byte) []byte { return data[:5*pageSize] }},
		"no database":      {database, func([]byte) []byte { return nil }},
		"the identity": {database, func(data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(`"mark":7`), make([]byte, 8))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location := Location{DataDir: t.TempDir(), Prefix: DefaultPrefix}
			require.NoError(t, os.CopyFS(location.DataDir, os.DirFS(sound.DataDir)))
			path := filepath.Join(location.DataDir, test.file)
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.Remove(path))
			if data = test.damage(data); data != nil {
				require.NoError(t, os.WriteFile(path, data, 0o600))
			}

			_, err = location.Open(t.Context())
			require.ErrorAs(t, err, new(store.UnusableError))
			assert.ErrorContains(t, err, "restore --replace")
			t.Log(err)

			var aside string
			location.SetAsideDamaged = func(movedTo string) { aside = movedTo }
			backend, err := location.Join(t.Context(), true)
			require.NoError(t, err)
			defer backend.Close()
			assert.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(1, 0), false))
			if test.file == wal {
				kept, _ := os.ReadFile(filepath.Join(aside, "member", "wal", filepath.Base(wal)))
				assert.True(t, bytes.Equal(data, kept), "the WAL is kept as it was found")
			}
			assert.DirExists(t, aside)
		})
	}
}

func TestASoundStoreIsNotSetAside(t *testing.T) {
	location := Location{DataDir: t.TempDir(), Prefix: DefaultPrefix}
	location.SetAsideDamaged = func(string) { t.Error("it was set aside") }
	for run := range 2 {
		backend, err := location.Open(t.Context())
		require.NoError(t, err)
		jobs, err := backend.Revisions(t.Context())
		require.NoError(t, err)
		assert.Len(t, jobs, 10*run)
		// This is more than one segment of the WAL.
		require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(10, 500_000), true))
		backend.Close()
	}
}

func TestAFaultOfTheMachineIsNotTakenForDamage(t *testing.T) {
	for _, cause := range []string{
		"the database: open db: permission denied",
		`failed to open database {"error": "no space left on device"}`,
		"signal: killed",
	} {
		err := classifyPreflightFailure(cause)
		assert.ErrorAs(t, err, new(store.UnusableError))
		assert.NotErrorAs(t, err, new(damagedError))
		assert.NotContains(t, err.Error(), "restore")
	}
}

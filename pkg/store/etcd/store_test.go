package etcd

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"golang.org/x/text/encoding/unicode"
)

func openStore(t *testing.T) (*Store, Location) {
	location := Location{DataDir: t.TempDir(), Prefix: DefaultPrefix}
	store, err := location.Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store, location
}

func backupOf(jobs, padding int) *Backup {
	backup := &Backup{Store: Identity{Format: Format, ID: "a", Mark: 7}}
	for i := range jobs {
		backup.Jobs = append(backup.Jobs, fmt.Appendf(nil,
			`{"kind":"AscendJob","apiVersion":"mindxdl.gitee.com/v1","metadata":{"name":"j%04d","namespace":"n","uid":"u%[1]d","annotations":{"a":"训练%s"}}}`,
			i, strings.Repeat("x", padding)))
	}
	return backup
}

func fileOf(t *testing.T, backup *Backup) string {
	var file bytes.Buffer
	require.NoError(t, backup.Write(&file))
	return file.String()
}

func assertHolds(t *testing.T, want *Backup, file []byte) {
	t.Helper()
	got, err := ReadBackup(bytes.NewReader(file))
	require.NoError(t, err)
	wantJobs, _ := want.Decode()
	gotJobs, _ := got.Decode()
	assert.Equal(t, want.Store, got.Store)
	assert.Equal(t, wantJobs, gotJobs)
}

func TestARestoredStoreDumpsWhatItWasGiven(t *testing.T) {
	store, location := openStore(t)
	tool, err := location.Join(t.Context(), false)
	require.NoError(t, err)
	defer tool.Close()
	// More jobs, and then more bytes, than one request to etcd may have.
	for i, backup := range []*Backup{backupOf(350, 0), backupOf(6, 600_000), backupOf(0, 0)} {
		if i > 0 {
			assert.ErrorContains(t, tool.Restore(t.Context(), backup, false), "give --replace")
		}
		require.NoError(t, tool.Restore(t.Context(), backup, i > 0))
		var dump bytes.Buffer
		summary, err := store.Dump(t.Context(), &dump)
		require.NoError(t, err)
		assert.Len(t, backup.Jobs, summary.Jobs)
		assertHolds(t, backup, dump.Bytes())
	}
	_, err = Location{DataDir: filepath.Join(t.TempDir(), "typo")}.Join(t.Context(), false)
	assert.ErrorContains(t, err, "there is no store in")
}

func TestBackupsAsShellsSaveThem(t *testing.T) {
	backup := backupOf(2, 0)
	file := fileOf(t, backup)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	require.NoError(t, err)
	for _, variant := range []string{"\ufeff" + file, strings.ReplaceAll(file, "\n", "\r\n"), wide, strings.TrimSpace(file)} {
		assertHolds(t, backup, []byte(variant))
	}
}

func TestBadBackupsAreRefused(t *testing.T) {
	file := fileOf(t, backupOf(2, 0))
	lines := strings.SplitAfter(file, "\n")
	for text, want := range map[string]string{
		"":                  "this is not a backup",
		lines[1]:            "this is not a backup",
		`{"jobs":"3"}`:      "its first line is damaged: json: cannot unmarshal string",
		"\x1f\x8b":          "damaged",
		lines[0] + lines[1]: "has 1 jobs, but its first line says 2",
		file[:len(file)-9]:  "cut short after 1 of its 2 jobs",
		strings.Replace(file, `"format":1`, `"format":2`, 1):   "its format is 2, and this release reads up to 1",
		strings.Replace(file, "j0001", "j0000", 1):             `job 2 of 2, "n/j0000", cannot be read: it appears twice`,
		strings.Replace(file, "j0001", "../store", 1):          "it needs a UID, a namespace and a name",
		strings.Replace(file, `"uid":"u1"`, `"labels":[1]`, 1): "cannot unmarshal",
	} {
		_, err := ReadBackup(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestSnapshotsFollowChangesAndAreBounded(t *testing.T) {
	store, _ := openStore(t)
	snapshots := &Snapshots{Dir: t.TempDir(), Kept: 2}
	foreign := filepath.Join(snapshots.Dir, "notes.txt")
	require.NoError(t, os.WriteFile(foreign, nil, 0o600))
	for jobs := 1; jobs <= 3; jobs++ {
		require.NoError(t, store.Restore(t.Context(), backupOf(jobs, 0), true))
		require.NoError(t, snapshots.Take(t.Context(), store))
		require.NoError(t, snapshots.Take(t.Context(), store))
	}
	files, err := filepath.Glob(filepath.Join(snapshots.Dir, "*.gz"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	for i, name := range files {
		file, err := os.ReadFile(name)
		require.NoError(t, err)
		assertHolds(t, backupOf(i+2, 0), file)
	}
	assert.FileExists(t, foreign)
}

func TestDefragmentingGivesSpaceBack(t *testing.T) {
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(40, 500_000), false))
	require.NoError(t, store.Restore(t.Context(), backupOf(1, 0), true))
	_, _, revision, err := store.readIdentity(t.Context())
	require.NoError(t, err)
	_, err = store.client.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
	require.NoError(t, err)

	before, err := store.Usage(t.Context())
	require.NoError(t, err)
	require.NoError(t, store.Defragment(t.Context()))
	after, err := store.Usage(t.Context())
	require.NoError(t, err)
	assert.Less(t, after.Size, before.Size/10)
	var dump bytes.Buffer
	_, err = store.Dump(t.Context(), &dump)
	require.NoError(t, err)
	assertHolds(t, backupOf(1, 0), dump.Bytes())
}

func TestAFullStoreRecovers(t *testing.T) {
	etcd, err := StartEtcd(t.Context(), t.TempDir(), func(config *embed.Config) { config.QuotaBackendBytes = 4 << 20 })
	require.NoError(t, err)
	store, err := Location{Prefix: DefaultPrefix}.connect(t.Context(), etcd.Endpoint)
	require.NoError(t, err)
	store.Embedded = etcd
	defer store.Close()
	rewrite := func() error {
		_, err := store.client.Put(t.Context(), "key", strings.Repeat("x", 500_000))
		etcd.server.Server.Backend().ForceCommit()
		return err
	}
	for i := 0; err == nil; i++ {
		require.Less(t, i, 100)
		err = rewrite()
	}
	require.ErrorContains(t, err, "space exceeded")
	require.NoError(t, store.reclaim(t.Context()))
	assert.NoError(t, rewrite())
}

func TestAHalfRestoredStoreIsNotBackedUp(t *testing.T) {
	store, _ := openStore(t)
	assert.ErrorContains(t, store.Restore(t.Context(), backupOf(2, 3<<20), false), "writing")
	_, err := store.Dump(t.Context(), &bytes.Buffer{})
	assert.ErrorContains(t, err, "only a part of its jobs")
	assert.NoError(t, store.Restore(t.Context(), backupOf(2, 0), false))
}

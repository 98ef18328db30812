package delivery

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

func completed(uid string, created int64) *tablecache.Snapshot {
	return &tablecache.Snapshot{
		Workload: &tablecache.Workload{UID: types.UID(uid), Created: time.Unix(created, 0)},
		Table:    &ranktable.Table{Status: v1.RankTableStatus{State: v1.RankTableCompleted}, JSON: []byte(uid)},
	}
}

func TestNoNameOrLinkLeadsToAnotherDirectory(t *testing.T) {
	root := filepath.Join(t.TempDir(), "tables")
	require.NoError(t, os.Mkdir(root, 0o700))
	victim := directory{root, "ns.victim"}
	require.NoError(t, victim.put(t.Context(), completed("victim", 0), false))
	require.NoError(t, os.Symlink("ns.victim", filepath.Join(root, "ns.link")))

	for _, name := range []string{"ns.link", "../ns.outside"} {
		assert.Error(t, directory{root, name}.put(t.Context(), completed("other", 0), false), name)
	}
	assert.NoError(t, directory{root, "ns.link"}.remove())
	assert.True(t, victim.holds(t.Context(), completed("victim", 0)))
	assert.NoDirExists(t, filepath.Join(root, "..", "ns.outside"))
}

func TestDirectoryIsOpenToAllAndKeepsOthersFiles(t *testing.T) {
	f := directory{t.TempDir(), "ns.j"}
	path := filepath.Join(f.root, f.name)
	require.NoError(t, os.Mkdir(path, 0o744))
	require.NoError(t, os.WriteFile(filepath.Join(path, "notes"), nil, 0o600))
	require.NoError(t, f.put(t.Context(), completed("a", 0), false))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, dirMode, info.Mode().Perm())

	require.NoError(t, f.remove())
	left, err := filepath.Glob(filepath.Join(path, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(path, "notes")}, left)
}

func TestMissingStorageIsNamed(t *testing.T) {
	dir := directory{filepath.Join(t.TempDir(), "absent"), "ns.j"}
	assert.ErrorContains(t, dir.put(t.Context(), completed("a", 0), false), "--ranktable-dir")
}

func TestATieGoesToTheCurrentOwner(t *testing.T) {
	f := directory{t.TempDir(), "ns.j"}
	a := completed("a", 5)
	b := completed("b", 5)
	tied := []*tablecache.Snapshot{a, b}
	assert.Same(t, b, oldest(t.Context(), f, tied, "b"))
	assert.Same(t, a, oldest(t.Context(), f, tied, ""))
	require.NoError(t, f.put(t.Context(), b, false))
	assert.Same(t, b, oldest(t.Context(), f, tied, ""))

	older := completed("older", 4)
	assert.Same(t, older, oldest(t.Context(), f, append(tied, older), "b"))
}

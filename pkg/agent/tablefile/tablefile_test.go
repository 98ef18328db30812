package tablefile

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var now = time.Unix(1000, 0)

type testDir struct {
	*os.Root
	t *testing.T
}

func newTestDir(t *testing.T) testDir {
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	return testDir{root, t}
}

// write returns the version afterwards.
func (f testDir) write(table string, at time.Time) string {
	require.NoError(f.t, Write(f.Root, []byte(table), 0o644, at))
	require.True(f.t, Holds(f.Root, []byte(table)))
	return f.version()
}

// withdraw returns the version afterwards.
func (f testDir) withdraw() string {
	require.NoError(f.t, Withdraw(f.Root, 0o644))
	require.True(f.t, Holds(f.Root, []byte(Initializing)))
	return f.version()
}

func (f testDir) version() string {
	version, err := f.ReadFile(VersionName)
	require.NoError(f.t, err)
	return string(version)
}

func TestVersionRisesWithEachTableAfterTheFirst(t *testing.T) {
	f := newTestDir(t)
	assert.Equal(t, "0", f.write("first", now))
	assert.Equal(t, "0", f.write("first", now.Add(time.Hour)))
	assert.Equal(t, "1000", f.write("a", now))
	assert.Equal(t, "1000", f.write("a", now.Add(time.Hour)))
	assert.Equal(t, "1001", f.write("b", now), "within one second")
	assert.Equal(t, "1002", f.write("a", now.Add(-time.Minute)), "when the clock goes back")
	assert.Equal(t, "1060", f.write("b", now.Add(time.Minute)))

	require.NoError(t, f.Chtimes(VersionName, now, now))
	assert.Equal(t, "1061", f.write("b", now), "after a death between the two files")
	for _, useless := range []string{"", "-5", "soon", "9223372036854775807"} {
		require.NoError(t, f.WriteFile(VersionName, []byte(useless), 0o644))
		assert.Equal(t, "1000", f.write("b", now), "after %q", useless)
	}
}

func TestInitializingHasTheBaseVersion(t *testing.T) {
	f := newTestDir(t)
	require.NoError(t, Withdraw(f.Root, 0o644))
	assert.NoFileExists(t, filepath.Join(f.Name(), TableName), "nothing is written before the first table")

	require.NoError(t, f.WriteFile(TableName, []byte(`{ "status": "initializing" }`), 0o644))
	require.NoError(t, Withdraw(f.Root, 0o644))
	assert.Equal(t, "0", f.write("a", now), "the user's placeholder was no table")

	assert.Equal(t, "0", f.withdraw())
	assert.Equal(t, "1000", f.write("a", now), "a replacement may bring the same table")
	assert.Equal(t, "0", f.withdraw())
	assert.Equal(t, "0", f.withdraw())
	assert.Equal(t, "1001", f.write("b", now.Add(-time.Hour)), "the version of a withdrawn table is not forgotten")
	assert.NoFileExists(t, filepath.Join(f.Name(), lastVersionName))

	f.withdraw()
	require.NoError(t, WriteFirst(f.Root, []byte("c"), 0o644))
	assert.Equal(t, "0", f.write("c", now))
}

func TestReadersNeverSeeHalfATable(t *testing.T) {
	f := newTestDir(t)
	tables := [][]byte{bytes.Repeat([]byte("a"), 1<<18), bytes.Repeat([]byte("b"), 1<<17)}
	f.write(string(tables[0]), now)
	done := make(chan struct{})
	var reader sync.WaitGroup
	defer reader.Wait()
	defer close(done)
	reader.Go(func() {
		for {
			content, err := f.ReadFile(TableName)
			if !assert.NoError(t, err) ||
				!assert.True(t, bytes.Equal(content, tables[0]) || bytes.Equal(content, tables[1])) {
				return
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for i := range 40 {
		f.write(string(tables[i%2]), now)
	}
}

func TestWhatAPodLeavesInTheDirectoryIsReplacedNotFollowed(t *testing.T) {
	f := newTestDir(t)
	victim := filepath.Join(t.TempDir(), "victim")
	require.NoError(t, os.WriteFile(victim, []byte("a"), 0o600))
	require.NoError(t, f.Symlink(victim, TableName))
	require.NoError(t, f.Symlink(victim, temporary(TableName)))
	require.NoError(t, syscall.Mkfifo(filepath.Join(f.Name(), VersionName), 0o600))
	assert.False(t, Holds(f.Root, []byte("a")))

	f.write("b", now)
	content, err := os.ReadFile(victim)
	require.NoError(t, err)
	assert.Equal(t, "a", string(content))
	info, err := f.Lstat(TableName)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o644), info.Mode())

	require.NoError(t, Remove(f.Root))
	left, err := os.ReadDir(f.Name())
	require.NoError(t, err)
	assert.Empty(t, left)
}

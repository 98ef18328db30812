//go:build resilience && linux

package resilience

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// assertUnavailable checks that the server is alive and answers 503. It returns the ID of its process.
func assertUnavailable(t *testing.T, ns *harness.Namespace, words string, pods map[string]types.UID) (pid int) {
	t.Helper()
	ns.AwaitUnavailable(t, words)
	pid = ns.ServerPID(t)
	server := ns.Server(t)
	for _, path := range []string{"/readyz", "/apis/mindxdl.gitee.com/v1/ascendjobs"} {
		harness.Eventually(t, func(ct *assert.CollectT) {
			body, err := server.Get(t.Context(), path)
			assert.True(ct, apierrors.IsServiceUnavailable(err), "%s: %v", path, err)
			assert.Contains(ct, body, words)
		})
	}
	_, err := server.Get(t.Context(), "/livez")
	assert.NoError(t, err)
	assert.Contains(t, ns.Plugin("doctor").Exits(1).Stdout.String(), "the server refuses its store")
	assert.Equal(t, pods, ns.LivePods())
	return pid
}

func changeFile(t *testing.T, pattern string, change func([]byte)) {
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, files, 1)
	data, err := os.ReadFile(files[0])
	require.NoError(t, err)
	change(data)
	require.NoError(t, os.WriteFile(files[0], data, 0o600))
}

func TestADamagedStoreIsRefusedAndRestored(t *testing.T) {
	harness.SkipOnCluster(t, "the server has no WAL and no database file to damage")
	cluster := harness.Start(t, "--simulate", "none")
	ns := cluster.NewNamespace(t)
	data := filepath.Join(cluster.Dir, "server-data")
	tool := func(stdin string, args ...string) harness.Output {
		return harness.Run(cluster.Tool(t.Context(), args...), stdin)
	}
	zeroWAL := func() {
		changeFile(t, filepath.Join(data, "etcd/member/wal/*.wal"), func(wal []byte) {
			middle := len(bytes.TrimRight(wal, "\x00")) / 2
			clear(wal[middle : middle+4096])
		})
	}
	zeroDatabase := func() {
		changeFile(t, filepath.Join(data, "etcd/member/snap/db"), func(database []byte) { clear(database[:4*4096]) })
	}
	ns.Admit(Job())
	ns.RunPods(3)
	ns.AwaitTable("j", "")
	ns.AwaitReady("j", 3)
	pods := ns.LivePods()

	for round, damage := range []func(){zeroWAL, zeroDatabase} {
		backup := tool("", "backup").Succeeded(t)
		cluster.WhileServerIsAway(t, damage)
		pid := assertUnavailable(t, ns, "The store's files are damaged", pods)
		for _, command := range []string{"backup", "accept-store", "restore"} {
			assert.Contains(t, tool(backup, command).Failed(t), "restore --replace")
		}
		assert.Contains(t, tool(backup[:len(backup)/2], "restore", "--replace").Failed(t), "cut short")
		assert.Contains(t, tool(backup, "restore", "--replace").Succeeded(t), "have been set aside")

		cluster.AwaitServing(t)
		assert.Equal(t, pid, cluster.ServerPID(t), "the server was not restarted")
		aside, _ := filepath.Glob(filepath.Join(data, "damaged-*", "member", "snap", "db"))
		assert.Len(t, aside, round+1)
		assert.Zero(t, ns.AwaitReady("j", 3).Status.Restarts)
		ns.AwaitCollector(pods)
		assert.Equal(t, pods, ns.LivePods())
	}

	t.Log("Files that have lost their last writes, and are sound otherwise, are refused by the guard.")
	earlier := filepath.Join(data, "earlier")
	cluster.WhileServerIsAway(t, func() {
		require.NoError(t, os.CopyFS(earlier, os.DirFS(filepath.Join(data, "etcd"))))
	})()
	ns.Admit(Job(Named("later"), Size(0, 2)))
	ns.AwaitPods(4)
	pods = ns.LivePods()
	cluster.WhileServerIsAway(t, func() {
		require.NoError(t, os.RemoveAll(filepath.Join(data, "etcd")))
		require.NoError(t, os.Rename(earlier, filepath.Join(data, "etcd")))
	})
	assertUnavailable(t, ns, "The store is stale", pods)
	tool("", "accept-store", "--orphan-pods").Succeeded(t)
	cluster.AwaitServing(t)
}

// mountVolume puts a small file system on a new directory, until the test ends.
func mountVolume(t *testing.T, dir string, size string) {
	require.NoError(t, os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skipf("This test needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

// fillVolume adds a file that leaves so many bytes free.
func fillVolume(t *testing.T, dir, name string, free int64) {
	var volume syscall.Statfs_t
	require.NoError(t, syscall.Statfs(dir, &volume))
	err := os.WriteFile(filepath.Join(dir, name), make([]byte, max(int64(volume.Bavail)*volume.Bsize-free, 0)), 0o600)
	if err != nil {
		require.ErrorIs(t, err, syscall.ENOSPC) // The server writes too.
	}
}

func TestSnapshotsAreEvictedAndAFullVolumeIsRefused(t *testing.T) {
	harness.SkipOnCluster(t, "the store has no volume to fill")
	dir := t.TempDir()
	data := filepath.Join(dir, "server-data")
	mountVolume(t, data, "200m")
	serverArgs := harness.ServerArgs("--snapshot-interval=50ms", "--snapshots-kept=1000")
	cluster := harness.StartIn(t, dir, append(serverArgs, "--simulate", "none")...)
	ns := cluster.NewNamespace(t)
	snapshots := func() []string {
		files, _ := filepath.Glob(filepath.Join(data, "snapshots", "*.gz"))
		return files
	}
	ns.Admit(Job())
	ns.RunPods(3)
	pods := ns.LivePods()
	for i := range 7 {
		ns.Create(largeJob(fmt.Sprint("large-", i)))
	}

	t.Log("Snapshots fill the volume, and new ones evict the oldest.")
	pid := cluster.ServerPID(t)
	taken := map[string]bool{}
	change := 0
	harness.Eventually(t, func(t *assert.CollectT) {
		change++
		assert.NoError(t, patchJob(ns, "j", fmt.Sprintf(`{"metadata":{"annotations":{"change":"%d"}}}`, change)))
		for _, name := range snapshots() {
			taken[name] = true
		}
		assert.Greater(t, len(taken), 50, "which is more than fit")
	})
	assert.Equal(t, pid, cluster.ServerPID(t))
	assert.Equal(t, 1.0, cluster.Server(t).Metric(t, "ascendjob_snapshots_short_of_space"))
	awaitDoctor(t, ns, "snapshots give way to the store")
	log, err := os.ReadFile(filepath.Join(dir, "server.log"))
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(log), "Removed a snapshot"))

	t.Log("They are evicted at a start on a full volume too.")
	before := len(snapshots())
	cluster.WhileServerIsAway(t, func() { fillVolume(t, data, "other-1", 0) })()
	assert.Less(t, len(snapshots()), before)
	ns.Create(Job(Named("after-the-start"), Suspended(true)))

	t.Log("Without snapshots to remove, the server refuses until there is room. The newest is kept.")
	// The newest goes too if it is just what the store lacks. So wait for a new one, and leave far too little space.
	require.NoError(t, os.Remove(filepath.Join(data, "other-1")))
	harness.Eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, snapshots()) })
	pid = cluster.ServerPID(t)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	all := snapshots()
	for _, old := range all[:len(all)-1] {
		require.NoError(t, os.RemoveAll(old))
	}
	fillVolume(t, data, "other-2", 0)
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	pid = assertUnavailable(t, ns, "The store's volume is full", pods)
	assert.Len(t, snapshots(), 1)

	harness.Eventually(t, func(t *assert.CollectT) {
		assert.NoError(t, syscall.Mount("", data, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "size=400m"))
	})
	assertUnavailable(t, ns, "read-only file system", pods)
	require.NoError(t, syscall.Mount("", data, "", syscall.MS_REMOUNT, ""))
	cluster.AwaitServing(t)
	assert.Equal(t, pid, cluster.ServerPID(t), "the server was not restarted")
	ns.Create(Job(Named("after-the-outage"), Suspended(true)))
	ns.AwaitReady("j", 3)
	assert.Equal(t, pods, ns.LivePods())
}

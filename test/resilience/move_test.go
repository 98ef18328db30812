//go:build resilience

package resilience

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/informers/externalversions"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestMoveInEveryDirection(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	s := startMovingSite(t)
	for _, name := range []string{"racing", "deleted"} {
		s.Create(suspendedJob(name))
		s.AwaitState(name, v1.JobSuspended)
	}
	const damaged = "\x00\xff\x1b[2J"
	damagedKey := etcd.DefaultPrefix + "/" + v1.GroupName + "/ascendjobs/" + s.Name + "/damaged"
	_, err := s.etcd.Put(t.Context(), damagedKey, damaged)
	require.NoError(t, err)
	moveTo := func(kind store.Kind) func() {
		return func() { assert.Contains(t, s.run("--to", string(kind)).Succeeded(t), "serves 4 of the 4 exported") }
	}

	t.Log("External to embedded, while a second replica takes writes.")
	checkWrites := s.raceWrites(s.StartReplica(t, append(s.etcd.Flags, "--shutdown-delay-duration=5s")...))
	s.assertKept(store.Embedded, moveTo(store.Embedded))
	checkWrites()
	s.Kubectl("delete", "acjob", "deleted")
	s.Create(suspendedJob("new"))
	s.AwaitState("new", v1.JobSuspended)

	t.Log("Embedded to cluster, with the command killed at each step.")
	s.assertKept(store.Cluster, func() {
		for step := 1; step <= 6; step++ {
			s.killAt(fmt.Sprintf("[%d/6]", step), "--to", "cluster")
		}
		assert.Contains(t, s.run("--to", "cluster").Succeeded(t), "Done")
	})

	t.Log("Cluster to external, which still has the deleted job and lacks the new one.")
	_, err = s.etcd.Put(t.Context(), damagedKey, "outdated")
	require.NoError(t, err)
	checkWrites = s.raceWrites(s.StartReplica(t, "--storage=cluster", "--shutdown-delay-duration=5s"))
	awaitKill := s.killServerAt("loading")
	s.assertKept(store.External, moveTo(store.External))
	assert.Equal(t, state.Exported, awaitKill(), "the server was killed during the import")
	checkWrites()
	copied, err := s.etcd.Get(t.Context(), damagedKey)
	require.NoError(t, err)
	assert.Equal(t, damaged, string(copied.Kvs[0].Value))

	t.Log("External to cluster, with the server killed during the export.")
	awaitKill = s.killServerAt("frozen")
	s.assertKept(store.Cluster, moveTo(store.Cluster))
	assert.Equal(t, state.Exporting, awaitKill())

	t.Log("Cluster to embedded, and on to external.")
	s.assertKept(store.Embedded, moveTo(store.Embedded))
	s.assertKept(store.External, moveTo(store.External))

	t.Log("The controller goes on.")
	s.Exit("running-master-0", 0)
	s.Exit("running-worker-0", 0)
	s.AwaitState("running", v1.JobSucceeded)
}

func TestMoveThatCannotGoOn(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	s := startMovingSite(t)
	jobs, _ := s.jobs()
	before := s.record(t)

	t.Log("A dry run and bad input change nothing.")
	assert.Contains(t, s.run("--to", "cluster", "--dry-run", "--", "false").Succeeded(t), "Moving 1 jobs")
	assert.Contains(t, s.run("--to", "cluster", "--", "no-such-program").Failed(t), "cannot be run")
	assert.Contains(t, s.run("cluster").Failed(t), "give the back end with --to")
	assert.Contains(t, s.run("--to", "external").Succeeded(t), "already in the external back end")
	assert.Equal(t, before, s.record(t))

	t.Log("The new store has another site's jobs.")
	theirs := `{"kind":"AscendJobBackup","store":{"format":1,"id":"theirs"},"jobs":1}
		{"kind":"AscendJob","apiVersion":"mindxdl.gitee.com/v1","metadata":{"name":"j","namespace":"n","uid":"u"}}`
	data := "--data-dir=" + filepath.Join(s.Dir, "server-data")
	harness.Run(s.Tool(t.Context(), "restore", data), theirs).Succeeded(t)
	assert.Contains(t, s.run("--to", "embedded", "--", "false").Failed(t), `["false"] has failed`)
	said := s.run("--to", "embedded", "--", "echo", "$HOME; no shell").Failed(t)
	assert.Contains(t, said, "\n$HOME; no shell\n")
	assert.Contains(t, said, "give --replace-store")
	s.AwaitUnavailable(t, "give --replace-store")
	for _, command := range [][]string{{"migrate"}, {"accept-store", data}, {"move-store", "--to", "cluster"}} {
		assert.Contains(t, harness.Run(s.Tool(t.Context(), command...), "").Failed(t), "move-store --to embedded")
	}
	s.AwaitCollector(s.pods)

	t.Log("An abort returns to the old store.")
	s.run("--abort").Succeeded(t)
	s.assertNoMove()
	assert.Equal(t, before.ID, s.record(t).ID)
	kept, _ := s.jobs()
	assert.Equal(t, jobs, kept)
	s.assertKept(store.Embedded, func() { s.run("--to", "embedded", "--replace-store").Succeeded(t) })
	assert.NotContains(t, s.Kubectl("get", "acjob", "-A", "-o", "name"), "/j\n")

	t.Log("A server on the old back end says so. Once it has gone, the record is right again.")
	stray := s.StartUnreadyReplica(t, s.etcd.Flags...)
	harness.Eventually(t, func(ct *assert.CollectT) {
		body, _ := stray.Get(t.Context(), "/readyz")
		assert.Contains(ct, body, "uses the external back end, but this cluster's jobs are in the embedded back end")
	})
	s.AwaitUnavailable(t, "move-store --to external")
	require.NoError(t, stray.Process.Kill())
	harness.Eventually(t, func(ct *assert.CollectT) { assert.Empty(ct, s.record(ct).Unavailable) })
}

func TestMoveTheStoresOfEveryRelease(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	stores, err := filepath.Glob(harness.Path("test", "integration", "testdata", "stores", "*", "server-data.tar.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, stores)
	for _, archive := range stores {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) { testMoveOfRelease(t, archive) })
	}
}

func testMoveOfRelease(t *testing.T, archive string) {
	served, err := os.ReadFile(filepath.Join(filepath.Dir(archive), "jobs.json"))
	require.NoError(t, err)
	var want v1.AscendJobList
	require.NoError(t, json.Unmarshal(served, &want))
	dir := t.TempDir()
	harness.Run(exec.Command("tar", "-xzf", archive, "-C", dir), "").Succeeded(t)
	cluster := harness.StartIn(t, dir, "--simulate", "none", harness.OnEmbedded)
	informers := externalversions.NewSharedInformerFactory(cluster.Ascend, 0)
	cached := informers.Mindxdl().V1().AscendJobs().Lister()
	informers.Start(t.Context().Done())
	informers.WaitForCacheSync(t.Context().Done())

	harness.Run(cluster.Tool(t.Context(), "move-store", "--to", "cluster"), "").Succeeded(t)
	first := want.Items[0]
	_, err = cluster.Ascend.MindxdlV1().AscendJobs(first.Namespace).Patch(t.Context(), first.Name, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"moved":"yes"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	harness.Eventually(t, func(t *assert.CollectT) {
		job, err := cached.AscendJobs(first.Namespace).Get(first.Name)
		require.NoError(t, err)
		assert.Equal(t, "yes", job.Labels["moved"], "an informer from before the move sees a change after it")
	})

	t.Log("The sandbox remembers its back end.")
	require.NoError(t, cluster.Stop())
	cluster = harness.StartIn(t, dir, "--simulate", "none", harness.OnEmbedded)
	for _, was := range want.Items {
		job, err := cluster.Ascend.MindxdlV1().AscendJobs(was.Namespace).Get(t.Context(), was.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, was.UID, job.UID)
		assert.Equal(t, was.Spec, job.Spec)
		assert.Equal(t, was.Status.State, job.Status.State)
		assert.Equal(t, was.Status.Restarts, job.Status.Restarts)
	}
}

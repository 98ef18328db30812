package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// snapshotsIn returns the flags that turn snapshots on. The embedded etcd needs none.
func snapshotsIn(dir string) []string {
	if harness.Storage == "" {
		return nil
	}
	return []string{"--snapshot-dir=" + dir}
}

func TestStoreGuard(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	data := filepath.Join(dir, "server-data")
	flags := append(snapshotsIn(filepath.Join(data, "snapshots")), "--snapshot-interval=1s", "--snapshots-kept=2")
	cluster := harness.StartIn(t, dir, append(harness.ServerArgs(flags...), "--simulate", "none")...)
	ns := cluster.NewNamespace(t)
	server := cluster.Server(t)
	tool := func(stdin string, args ...string) harness.Output {
		return harness.Run(cluster.Tool(t.Context(), args...), stdin)
	}
	assertRefused := func(words string, pods map[string]types.UID) {
		t.Helper()
		cluster.AwaitUnavailable(t, words)
		for _, path := range []string{
			"/readyz", "/apis", "/apis/mindxdl.gitee.com/v1",
			"/apis/mindxdl.gitee.com/v1/namespaces/default/ascendjobs/absent",
		} {
			harness.Eventually(t, func(ct *assert.CollectT) {
				body, err := server.Get(t.Context(), path)
				assert.True(ct, apierrors.IsServiceUnavailable(err), "%s: %v", path, err)
				assert.Contains(ct, body, words)
			})
		}
		_, err := server.Get(t.Context(), "/livez")
		assert.NoError(t, err)
		ns.AwaitCollector(pods)
		assert.Subset(t, ns.LivePods(), pods)
	}

	old := ns.Admit(Job(Named("old"), Size(1, 2)))
	ns.RunPods(2)
	oldPods := ns.LivePods()
	ns.Admit(Job(Named("done"), Size(0, 2), Clean(v1.CleanPodPolicyAll)))
	ns.AwaitPods(3)
	early := tool("", "backup").Succeeded(t)
	ns.Exit("done-master-0", 0)
	ns.AwaitState("done", v1.JobSucceeded)
	ns.AwaitGone("done-master-0")
	ns.Admit(Job(Named("new"), Size(0, 2)))
	ns.AwaitPods(3)
	pods := ns.LivePods()
	current := tool("", "backup").Succeeded(t)
	assert.Contains(t, tool(early, "restore").Failed(t), "the store has 3 jobs already")
	assert.Contains(t, tool("", "accept-store").Succeeded(t), "nothing to accept")

	t.Log("An empty store is refused until a snapshot is restored. A made-up owner changes nothing.")
	var snapshot []byte
	harness.Eventually(t, func(t *assert.CollectT) {
		files, _ := filepath.Glob(filepath.Join(data, "snapshots", "*.gz"))
		require.Len(t, files, 2)
		text, err := exec.Command("gzip", "-dc", files[1]).Output()
		require.NoError(t, err)
		store, _, _ := strings.Cut(current, `"taken"`)
		require.Contains(t, string(text), store)
		snapshot, err = os.ReadFile(files[1])
		require.NoError(t, err)
	})
	assert.Regexp(t, `Name one of its snapshots.*(\n  ascendjobs-\S+.jsonl.gz){2}`,
		tool("", "restore", "--file", filepath.Join(data, "snapshots")).Failed(t))
	awaitReturn := cluster.WhileServerIsAway(t, func() { cluster.LoseStore(t) })
	assertRefused("The store is empty", pods)
	ns.CreatePodOf(metav1.OwnerReference{
		APIVersion: v1.SchemeGroupVersion.String(), Kind: "AscendJob", Name: "made-up", UID: "made-up",
	}, "forged")
	assert.Contains(t, tool(current[:len(current)-100], "restore").Failed(t), "cut short after 2 of its 3 jobs")
	assert.Contains(t, tool(string(snapshot), "restore").Succeeded(t), "Restored 3 jobs")
	awaitReturn()
	ns.AwaitGone("forged")
	assert.Equal(t, old.UID, ns.AwaitReady("old", 2).UID)
	ns.AwaitState("done", v1.JobSucceeded)
	assert.Equal(t, pods, ns.LivePods())

	t.Log("A foreign store is refused, even one that is put under a running server.")
	var header struct{ Store struct{ ID string } }
	require.NoError(t, json.NewDecoder(strings.NewReader(early)).Decode(&header))
	tool(strings.Replace(early, header.Store.ID, "another", 1), "restore", "--replace").Succeeded(t)
	assertRefused("The store is foreign", pods)

	t.Log("So is a stale one, until it is accepted.")
	tool(early, "restore", "--replace").Succeeded(t)
	assertRefused("The store is stale", pods)
	said := tool("", "accept-store").Failed(t)
	assert.Contains(t, said, "Without a job: pods "+ns.Name+`/new-master-0, of "new"`)
	assert.Contains(t, said, "Give --orphan-pods")
	assert.NotContains(t, said, "old-master-0")
	assert.Contains(t, tool("", "accept-store", "--dry-run", "--run-unfinished").Succeeded(t),
		"Will run: "+ns.Name+"/done")
	assert.Contains(t, tool("", "accept-store", "--orphan-pods").Succeeded(t), "is marked Failed: "+ns.Name+"/done")
	cluster.AwaitServing(t)
	ns.AwaitState("done", v1.JobFailed)
	assert.Zero(t, ns.AwaitReady("old", 2).Status.Restarts)
	ns.AwaitCollector(oldPods)
	assert.Equal(t, pods, ns.LivePods(), "every pod lives, and the finished job has not run again")

	t.Log("A deleted record comes back.")
	system := cluster.Namespace(t, names.DefaultNamespace)
	system.Kubectl("delete", "configmap", state.RecordName, "--wait=false")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.NoError(t, system.Try("", "get", "configmap", state.RecordName).Err)
	})
}

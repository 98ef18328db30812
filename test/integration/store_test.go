package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/installation"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// livePods returns the UID of each pod that is not being deleted.
func livePods(t *testing.T, ns *harness.Namespace) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range ns.ListPods(t) {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

func podOwnedBy(t *testing.T, ns *harness.Namespace, name string, owner metav1.OwnerReference) {
	owner.Controller = ptr.To(true)
	_, err := ns.Pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func awaitGone(t *testing.T, ns *harness.Namespace, pod string) {
	t.Helper()
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Pods.Get(t.Context(), pod, metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), "%s is still there", pod)
	})
}

// awaitCollector has the garbage collector ask for each job, and returns once it has done later work.
func awaitCollector(t *testing.T, ns *harness.Namespace, pods map[string]types.UID) {
	t.Helper()
	changeOwners := func(change string) {
		for name := range pods {
			patch := `{"metadata":{"ownerReferences":[{"uid":"` + ns.Name + `",` + change + `}]}}`
			_, err := ns.Pods.Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
			require.NoError(t, err)
		}
	}
	changeOwners(`"apiVersion":"v1","kind":"ConfigMap","name":"absent"`) // It looks at every owner of a pod that has an absent one.
	defer changeOwners(`"$patch":"delete"`)
	podOwnedBy(t, ns, "canary", metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: types.UID(ns.Name)})
	awaitGone(t, ns, "canary")
}

func TestStoreGuard(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--simulate", "none", "--server-arg", "--snapshot-interval=1s", "--server-arg", "--snapshots-kept=2")
	ns, server, data := cluster.NewNamespace(t), cluster.Server(t), filepath.Join(cluster.Dir, "server-data")
	tool := func(stdin string, args ...string) harness.Output {
		return harness.Run(cluster.Tool(t.Context(), args...), stdin)
	}
	assertRefused := func(words string, pods map[string]types.UID) {
		t.Helper()
		cluster.AwaitRefusal(t, words)
		for _, path := range []string{"/readyz", "/apis", "/apis/mindxdl.gitee.com/v1", "/apis/mindxdl.gitee.com/v1/namespaces/default/ascendjobs/absent"} {
			harness.Eventually(t, func(ct *assert.CollectT) {
				body, err := server.Get(t.Context(), path)
				assert.True(ct, apierrors.IsServiceUnavailable(err), "%s: %v", path, err)
				assert.Contains(ct, body, words)
			})
		}
		_, err := server.Get(t.Context(), "/livez")
		assert.NoError(t, err)
		awaitCollector(t, ns, pods)
		assert.Subset(t, livePods(t, ns), pods)
	}

	old := ns.Admit(Job(Named("old"), Size(1, 2)))
	ns.RunPods(2)
	oldPods := livePods(t, ns)
	ns.Admit(Job(Named("done"), Size(0, 2), Clean(v1.CleanPodPolicyAll)))
	ns.AwaitPods(3)
	early := tool("", "backup").Succeeded(t)
	ns.Exit("done-master-0", 0)
	ns.AwaitState("done", v1.JobSucceeded)
	awaitGone(t, ns, "done-master-0")
	ns.Admit(Job(Named("new"), Size(0, 2)))
	ns.AwaitPods(3)
	pods := livePods(t, ns)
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
	awaitReturn := cluster.WhileServerIsAway(t, func() { require.NoError(t, os.RemoveAll(data)) })
	assertRefused("The store is empty", pods)
	podOwnedBy(t, ns, "forged", metav1.OwnerReference{APIVersion: v1.SchemeGroupVersion.String(), Kind: "AscendJob", Name: "made-up", UID: "made-up"})
	assert.Contains(t, tool(current[:len(current)-100], "restore").Failed(t), "cut short after 2 of its 3 jobs")
	assert.Contains(t, tool(string(snapshot), "restore").Succeeded(t), "Restored 3 jobs")
	awaitReturn()
	awaitGone(t, ns, "forged")
	assert.Equal(t, old.UID, ns.AwaitReady("old", 2).UID)
	ns.AwaitState("done", v1.JobSucceeded)
	assert.Equal(t, pods, livePods(t, ns))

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
	assert.Contains(t, tool("", "accept-store", "--dry-run", "--run-unfinished").Succeeded(t), "Will run: "+ns.Name+"/done")
	assert.Contains(t, tool("", "accept-store", "--orphan-pods").Succeeded(t), "is marked Failed: "+ns.Name+"/done")
	cluster.AwaitServing(t)
	ns.AwaitState("done", v1.JobFailed)
	assert.Zero(t, ns.AwaitReady("old", 2).Status.Restarts)
	awaitCollector(t, ns, oldPods)
	assert.Equal(t, pods, livePods(t, ns), "every pod lives, and the finished job has not run again")

	t.Log("A deleted record comes back.")
	system := cluster.Namespace(t, installation.DefaultNamespace)
	system.Kubectl("delete", "configmap", installation.RecordName, "--wait=false")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.NoError(t, system.Try("", "get", "configmap", installation.RecordName).Err)
	})
}

// Each folder in testdata/stores has a store as a release wrote it, and its jobs as that release served them.
func TestStoresOfEveryReleaseOpen(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob(filepath.Join("testdata", "stores", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			dir := t.TempDir()
			unpackStore(t, release, dir)
			assertHasJobsOf(t, release, harness.StartIn(t, dir, "--simulate", "none"))
		})
	}
}

func unpackStore(t *testing.T, release, into string) {
	harness.Run(exec.Command("tar", "-xzf", filepath.Join(release, "server-data.tar.gz"), "-C", into), "").Succeeded(t)
}

func assertHasJobsOf(t *testing.T, release string, cluster *harness.Cluster) {
	served, err := os.ReadFile(filepath.Join(release, "jobs.json"))
	require.NoError(t, err)
	var want v1.AscendJobList
	strict := json.NewDecoder(bytes.NewReader(served))
	strict.DisallowUnknownFields()
	require.NoError(t, strict.Decode(&want))
	require.NotEmpty(t, want.Items)
	for _, was := range want.Items {
		job, err := cluster.Ascend.MindxdlV1().AscendJobs(was.Namespace).Get(t.Context(), was.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, was.Spec, job.Spec)
		job.ResourceVersion, job.ManagedFields = was.ResourceVersion, was.ManagedFields
		assert.Equal(t, was.ObjectMeta, job.ObjectMeta)
		assert.Equal(t, was.Status.State, job.Status.State)
		assert.Equal(t, was.Status.Restarts, job.Status.Restarts)
		if len(was.Status.Attempts) > 0 {
			assert.Equal(t, was.Status.Attempts, job.Status.Attempts)
		}
		if was.Status.CompletionTime != nil {
			assert.Equal(t, was.Status.Conditions, job.Status.Conditions)
		}
	}
}

//go:build resilience

package resilience

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// largeJob is suspended, and has 900 KB that do not compress well.
func largeJob(name string) *v1.AscendJob {
	random := make([]byte, 675_000)
	_, _ = rand.Read(random) // It never fails.
	padding := Env("PADDING", base64.StdEncoding.EncodeToString(random))
	return Job(Named(name), Size(0, 2), Without("Worker"), Suspended(true), padding)
}

func createJob(ns *harness.Namespace, job *v1.AscendJob) error {
	_, err := ns.Jobs.Create(context.Background(), job, metav1.CreateOptions{})
	return err
}

func patchJob(ns *harness.Namespace, name, patch string, subresources ...string) error {
	_, err := ns.Jobs.Patch(context.Background(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{},
		subresources...)
	return err
}

// rewriteStatus stores new versions of a job, as the controller does of one that keeps failing.
func rewriteStatus(t *testing.T, ns *harness.Namespace, name string, times int) {
	for i := range times {
		require.NoError(t, patchJob(ns, name, fmt.Sprintf(`{"status":{"restarts":%d}}`, i+1), "status"))
	}
}

func awaitDoctor(t *testing.T, ns *harness.Namespace, words string) {
	t.Helper()
	harness.Eventually(t, func(ct *assert.CollectT) {
		record, err := state.ReadRecord(t.Context(), ns.Kube.CoreV1().ConfigMaps(names.DefaultNamespace))
		require.NoError(ct, err)
		assert.NotZero(ct, record.Shortage)
	})
	ns.Plugin("doctor").Stdout.Await(t, words)
}

func awaitStoreFullEvent(t *testing.T, cluster *harness.Cluster, namespace string) {
	t.Helper()
	harness.Eventually(t, func(ct *assert.CollectT) {
		storeFull := metav1.ListOptions{FieldSelector: "reason=StoreFull"}
		events, err := cluster.Kube.CoreV1().Events(namespace).List(t.Context(), storeFull)
		require.NoError(ct, err)
		assert.NotEmpty(ct, events.Items)
	})
}

// assertReportsFull checks every place that says that the store is full.
func assertReportsFull(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	server := ns.Server(t)
	harness.Eventually(t, func(ct *assert.CollectT) {
		body, _ := server.Get(t.Context(), "/readyz")
		assert.Contains(ct, body, "[-]store-not-full failed")
		assert.Equal(ct, 1.0, server.Metric(ct, "ascendjob_store_full"))
	})
	probe := server.Discovery().RESTClient().Get().AbsPath("/readyz").Param("exclude", "store-not-full")
	assert.NoError(t, probe.Do(t.Context()).Error(), "the pod stays in its Service")
	awaitDoctor(t, ns, "the store is full")
	awaitStoreFullEvent(t, ns.Cluster, names.DefaultNamespace)

	var createErr *apierrors.StatusError
	require.ErrorAs(t, createJob(ns, Job(Named("refused"))), &createErr)
	assert.EqualValues(t, http.StatusInsufficientStorage, createErr.ErrStatus.Code)
	assert.ErrorContains(t, createErr, "the store of AscendJobs is full")
}

func awaitFreeSpace(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	server := ns.Server(t)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := server.Get(t.Context(), "/readyz")
		require.NoError(ct, err)
		record, err := state.ReadRecord(t.Context(), ns.Kube.CoreV1().ConfigMaps(names.DefaultNamespace))
		require.NoError(ct, err)
		require.Zero(ct, record.Shortage)
		assert.NoError(ct, createJob(ns, Job(Named("accepted"), Suspended(true))))
	})
}

// startRestartable runs a job of one pod that is replaced when it fails, and returns a wait for that.
func startRestartable(ns *harness.Namespace) (awaitReplacement func()) {
	ns.Admit(Job(Size(0, 2), Restart(v1.RestartPolicyExitCode)))
	ns.RunPods(1)
	first := ns.LivePods()["j-master-0"]
	return func() {
		ns.AwaitPod("j-master-0", func(t *assert.CollectT, pod *corev1.Pod) { assert.NotEqual(t, first, pod.UID) })
	}
}

func TestOneTenantCannotFillTheStore(t *testing.T) {
	const jobsInLimit = 4 // An eighth of the quota.
	cluster := harness.Start(t, "--simulate", "none", "--server-arg", "--store-quota=32Mi")
	tenant := cluster.NewNamespace(t)
	other := cluster.NewNamespace(t)
	pid := cluster.ServerPID(t)
	awaitReplacement := startRestartable(other)

	t.Log("History does not fill it.")
	tenant.Create(largeJob("rewritten"))
	for i := range 40 {
		require.NoError(t, patchJob(tenant, "rewritten", fmt.Sprintf(`{"metadata":{"labels":{"round":"%d"}}}`, i)))
	}

	t.Log("Concurrent creates stop at the namespace's limit.")
	var creating sync.WaitGroup
	var created atomic.Int32
	for i := range 12 {
		creating.Go(func() {
			if err := createJob(tenant, largeJob(fmt.Sprint("large-", i))); err == nil {
				created.Add(1)
			} else {
				assert.True(t, apierrors.IsForbidden(err), "%v", err)
				assert.ErrorContains(t, err, "exceeded the storage limit of the namespace")
			}
		})
	}
	creating.Wait()
	assert.LessOrEqual(t, int(created.Load()), jobsInLimit-1)
	other.Create(Job(Named("padded"), Suspended(true), Annotation("padding", strings.Repeat("x", 20_000))))

	t.Log("A job in a full namespace cannot grow, but can be edited a little, suspended and deleted.")
	tenant.Create(Job(Named("queued"), Annotation("padding", strings.Repeat("x", 20_000))))
	for size := 200_000; size > 100; size /= 2 {
		padding := Annotation("padding", strings.Repeat("x", size))
		filler := func(i int) *v1.AscendJob {
			return Job(Named(fmt.Sprint("filler-", size, "-", i)), Suspended(true), padding)
		}
		for i := 0; createJob(tenant, filler(i)) == nil; i++ {
			require.Less(t, i, 100)
		}
	}
	grow := `{"metadata":{"annotations":{"more":"` + strings.Repeat("x", 20_000) + `"}}}`
	assert.ErrorContains(t, patchJob(tenant, "queued", grow), "exceeded the storage limit")
	assert.NoError(t, patchJob(tenant, "queued", `{"spec":{"runPolicy":{"suspend":true}}}`))
	tenant.AwaitState("queued", v1.JobSuspended)
	const resume = `{"spec":{"runPolicy":{"suspend":false,"activeDeadlineSeconds":86400}}}`
	assert.NoError(t, patchJob(tenant, "queued", resume))
	tenant.Kubectl("delete", "acjob", "queued", "--cascade=foreground")

	t.Log("Many tenants do fill it. The reserve keeps jobs running, and deleting jobs cures it.")
	harness.Eventually(t, func(ct *assert.CollectT) {
		next := cluster.NewNamespace(t)
		for i := range jobsInLimit {
			_ = createJob(next, largeJob(fmt.Sprint("large-", i))) // History can fill the store for a moment too.
		}
		assert.GreaterOrEqual(ct, cluster.Server(t).Metric(ct, "ascendjob_store_used_ratio"), 1.0)
	})
	assertReportsFull(t, other)
	assert.NoError(t, patchJob(other, "padded", `{"spec":{"runPolicy":{"activeDeadlineSeconds":86400}}}`))
	other.Exit("j-master-0", 137)
	awaitReplacement()
	tenant.Kubectl("delete", "acjob", "--all", "--cascade=foreground")
	awaitFreeSpace(t, other)
	assert.Equal(t, pid, cluster.ServerPID(t))
}

func TestDeletingJobsCuresAnExternalEtcdWithoutSpace(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	const quota = 32 << 20
	etcd := harness.StartEtcd(t, 1, func(config *embed.Config) { config.QuotaBackendBytes = quota })
	flags := append(etcd.Flags, "--namespace-storage-limit=10Mi")
	cluster := harness.Start(t, append(harness.ServerArgs(flags...), "--simulate", "none")...)
	tenant := cluster.NewNamespace(t)
	other := cluster.NewNamespace(t)
	awaitReplacement := startRestartable(other)
	other.AwaitReady("j", 1)
	for i := range 10 {
		tenant.AwaitState(tenant.Create(largeJob(fmt.Sprint("large-", i))).Name, v1.JobSuspended)
	}

	t.Log("Another user of etcd takes the rest of it, and all that can be freed.")
	keys := 0
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := etcd.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
		for ; err == nil; keys++ {
			_, err = etcd.Put(t.Context(), fmt.Sprint("/other/", keys), strings.Repeat("x", 30_000))
		}
		require.ErrorIs(ct, err, rpctypes.ErrNoSpace)
		member := etcd.Endpoints()[0]
		status, err := etcd.Status(t.Context(), member)
		require.NoError(ct, err)
		// The server may have compacted already.
		_, _ = etcd.Compact(t.Context(), status.Header.Revision, clientv3.WithCompactPhysical())
		_, err = etcd.Defragment(t.Context(), member)
		require.NoError(ct, err)
		status, err = etcd.Status(t.Context(), member)
		require.NoError(ct, err)
		assert.Greater(ct, status.DbSize, int64(quota))
	})
	assertReportsFull(t, other)
	other.Exit("j-master-0", 137)
	awaitStoreFullEvent(t, cluster, other.Name)

	tenant.Kubectl("delete", "acjob", "--all")
	awaitReplacement()
	awaitFreeSpace(t, other)
}

func TestLargeWritesDoNotPileUpInMemory(t *testing.T) {
	cluster := harness.Start(t, "--simulate", "none")
	ns := cluster.NewNamespace(t)
	ns.Create(largeJob("j"))
	rewriteStatus(t, ns, "j", 200)
	assert.Less(t, serverPeakMiB(t, cluster), 250)

	ns.Kubectl("delete", "acjob", "j")
	cluster.KillServer(t)()
	assert.Less(t, serverPeakMiB(t, cluster), 250)
}

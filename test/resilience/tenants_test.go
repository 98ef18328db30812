//go:build resilience

package resilience

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func createTableConfigMap(t *testing.T, ns *harness.Namespace, job string) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ascend.TableConfigMapPrefix + job}}
	configMap.Data = map[string]string{"hccl.json": `{"status":"completed"}`} // So that it is patched at once.
	_, err := ns.Kube.CoreV1().ConfigMaps(ns.Name).Create(t.Context(), configMap, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestWebhooksThatHangInManyNamespacesBlockNoOther(t *testing.T) {
	const jobs = 40
	cluster := harness.Start(t, "--simulate", "none")
	ungrouped := fixture.Scheduler(corev1.DefaultSchedulerName)
	hang := func(operation registrationv1.OperationType, resource string,
		create func(ns *harness.Namespace, name string)) *harness.HangingWebhook {
		ns := cluster.NewNamespace(t)
		webhook := ns.Hang(operation, resource)
		for i := range jobs {
			create(ns, "j"+strconv.Itoa(i))
		}
		require.NoError(t, webhook.AwaitRequests(t.Context(), 1), "%s %s", operation, resource)
		return webhook
	}
	job := func(options ...fixture.Option) func(*harness.Namespace, string) {
		return func(ns *harness.Namespace, name string) {
			ns.Create(fixture.Job(append(options, fixture.Named(name), fixture.Size(1, 1))...))
		}
	}
	hang(registrationv1.Create, "pods", job(ungrouped))
	hang(registrationv1.Create, "pods", job(ungrouped))
	hang(registrationv1.Create, "services", job(ungrouped))
	hang(registrationv1.Create, "podgroups", job())
	hang(registrationv1.Delete, "pods", job(ungrouped, fixture.Deadline(2)))
	hang(registrationv1.Create, "events", job(ungrouped))
	last := hang(registrationv1.Update, "configmaps", func(ns *harness.Namespace, name string) {
		createTableConfigMap(t, ns, name)
		job()(ns, name)
	})

	// Behind any one of these namespaces, the job would wait for longer than the test does.
	healthy := cluster.NewNamespace(t)
	createTableConfigMap(t, healthy, "j")
	healthy.Admit(fixture.Job(fixture.Restart(v1.RestartPolicyExitCode)))
	healthy.RunPods(3)
	harness.Eventually(t, func(ct *assert.CollectT) {
		configMap := healthy.Kubectl("get", "configmap", ascend.TableConfigMapPrefix+"j", "-o", "yaml")
		assert.Contains(ct, configMap, "server_list")
		assert.NotEmpty(ct, healthy.Events(ct))
	})
	healthy.Exit("j-worker-0", 137)
	healthy.AwaitPod("j-worker-0", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.EqualValues(t, 1, ascend.Version(pod))
	})
	assert.Less(t, last.Requests(), jobs)
}

// serverPeakMiB is the most memory that the server has had resident.
func serverPeakMiB(t *testing.T, cluster *harness.Cluster) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cluster.ServerPID(t)))
	require.NoError(t, err)
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(value, &kib)
	require.NoError(t, err)
	return kib >> 10
}

func TestLoopsOfOneJobBackOff(t *testing.T) {
	cluster := harness.Start(t)

	t.Run("a large job that keeps crashing", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		args := []string{strings.Repeat("x", 900_000)}
		large := fixture.Container(func(c *corev1.Container) { c.Args = args }, "Master")
		crashes := fixture.PodAnnotation(simulator.AnnotationExitCode, "137")
		ns.Create(fixture.Job(large, fixture.Restart(v1.RestartPolicyExitCode), crashes))

		job := ns.AwaitWaitingFor("j", "a back-off of 1m0s, since 10 attempts in a row")
		assert.LessOrEqual(t, job.Status.Restarts, int32(10))
		assert.Contains(t, ns.Plugin("why", "j").Exits(3).Stdout.String(), "a back-off of ")
		peak := serverPeakMiB(t, cluster)
		t.Logf("the server's peak is %d MiB", peak)
		assert.Less(t, peak, 250)

		ns.Kubectl("delete", "acjob", "j")
		cluster.KillServer(t)()
		assert.Less(t, serverPeakMiB(t, cluster), 250)
	})

	t.Run("a Service that keeps being deleted", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		ns.Create(fixture.Job())
		ns.AwaitReady("j", 3)
		harness.Eventually(t, func(ct *assert.CollectT) {
			// The Service may not have been recreated yet.
			_ = ns.Kube.CoreV1().Services(ns.Name).Delete(t.Context(), "j-master-0", metav1.DeleteOptions{})
			job, err := ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
			require.NoError(ct, err)
			assert.Contains(ct, job.Status.WaitingFor, "keep being deleted")
		})
		assert.Zero(t, ns.AwaitReady("j", 3).Status.Restarts)
		assert.Len(t, ns.Services(t), 1)
	})
}

func TestTheAPIServesWithoutTheController(t *testing.T) {
	dir := t.TempDir()
	cluster, err := harness.Launch(dir, "--simulate", "none")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cluster.Stop()) })
	ns := cluster.Namespace(t, "default")
	ns.Admit(fixture.Job())
	ns.RunPods(3)
	table := ns.AwaitTable("j", "").HCCL.Raw
	require.NoError(t, cluster.Stop())

	off := harness.StartIn(t, dir, "--simulate", "none", "--server-arg", "--enable-controller=false")
	ns = off.Namespace(t, "default")
	assert.Equal(t, table, ns.AwaitTable("j", "").HCCL.Raw)
	ns.Create(fixture.Job(fixture.Named("new")))
	ns.AwaitTable("new", "PodMissing")
	assert.Contains(t, ns.Try("", "get", "acjob").Stderr, "--enable-controller=false")
	assert.Contains(t, ns.Plugin("doctor").Exits(1).Stdout.String(), "--enable-controller=false")

	server := off.Server(t)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := server.Get(t.Context(), "/readyz")
		assert.NoError(ct, err)
		assert.Zero(ct, server.Metric(ct, "ascendjob_leader"))
	})
	assert.Len(t, ns.PodGroups(t), 1, "the new job has none")
	assert.Len(t, ns.ListPods(t), 3)
}

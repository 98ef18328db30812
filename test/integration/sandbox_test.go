package integration

import (
	"net"
	"net/url"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// listeners returns the addresses of kube-apiserver and of the server.
func listeners(t *testing.T, ns *harness.Namespace) []string {
	host, err := url.Parse(ns.Config.Host)
	require.NoError(t, err)
	port := ns.Kubectl("get", "apiservice", "v1.mindxdl.gitee.com", "-o", "jsonpath={.spec.service.port}")
	return []string{host.Host, "127.0.0.1:" + port}
}

func awaitClosed(t *testing.T, addresses []string) {
	harness.Eventually(t, func(t *assert.CollectT) {
		for _, address := range addresses {
			if connection, err := net.Dial("tcp", address); !assert.Error(t, err, address) {
				assert.NoError(t, connection.Close())
			}
		}
	})
}

func TestSandboxKeepsJobsAndEndsItsChildren(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a directory, 100% odd")
	ns := harness.StartIn(t, dir).Namespace(t, "default")
	job := ns.Create(Job())
	ns.AwaitReady("j", 3)
	table := ns.AwaitTable("j", "").HCCL
	if ns.UsesEnvelopes() {
		assert.NoDirExists(t, filepath.Join(dir, "server-data"))
	} else {
		assert.DirExists(t, filepath.Join(dir, "server-data"))
	}

	addresses := listeners(t, ns)
	require.NoError(t, ns.Stop())
	awaitClosed(t, addresses)
	assert.NoFileExists(t, filepath.Join(dir, "kubeconfig"))

	ns = harness.StartIn(t, dir).Namespace(t, "default")
	assert.Equal(t, job.UID, ns.AwaitReady("j", 3).UID)
	assert.Equal(t, table, ns.AwaitTable("j", "").HCCL)

	if runtime.GOOS == "linux" { // Elsewhere, children outlive a parent that is killed.
		addresses = listeners(t, ns)
		ns.Signal(syscall.SIGKILL)
		awaitClosed(t, addresses)
	}
}

func TestSandboxNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		`--simulate has "kubelet"`:     {"--simulate", "kubelet"},
		`--hardware has "a4"`:          {"--hardware", "a4"},
		"--nodes is -1":                {"--nodes", "-1"},
		"--super-pod-size is 0":        {"--super-pod-size", "0"},
		"unknown flag: --no-such-flag": {"--server-arg", "--no-such-flag"},
	} {
		_, err := harness.Launch(t.TempDir(), args...)
		assert.ErrorContains(t, err, want)
	}
}

func TestFailedNodes(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--nodes", "4").Namespace(t, "default")
	ns.Create(Job(Size(1, 8), Restart(v1.RestartPolicyExitCode)))
	ns.AwaitReady("j", 2)

	failed := ns.AwaitPod("j-worker-0", nil).Spec.NodeName
	ns.Kubectl("annotate", "node", failed, simulator.AnnotationFault+"=shutdown")
	moved := ns.AwaitPod("j-worker-0", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, corev1.PodRunning, pod.Status.Phase)
		assert.NotEqual(t, failed, pod.Spec.NodeName)
	})
	assert.Contains(t, ns.Kubectl("get", "node", failed), "NotReady")

	ns.Kubectl("annotate", "node", moved.Spec.NodeName, simulator.AnnotationFault+"="+simulator.FaultLost)
	ns.AwaitWaitingFor("j", "pod j-worker-0 is terminating")
	ns.Kubectl("annotate", "node", moved.Spec.NodeName, simulator.AnnotationFault+"-")
	ns.AwaitPod("j-worker-0", hasVersion("2"))
	ns.AwaitReady("j", 2)
}

func TestWithoutVolcano(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--simulate", "none").Namespace(t, "default")
	crds := harness.Path("generated", "volcanocrds")
	ns.Kubectl("delete", "-f", crds)
	ns.KillServer(t)()

	job := ns.Create(Job())
	assert.Equal(t, "SyncPodGroupFailed",
		ns.AwaitWaitingFor("j", "Volcano is not installed").Status.Conditions[0].Reason)
	ns.Create(Job(Named("free"), Scheduler("default-scheduler")))
	ns.AwaitPods(3)

	ns.Kubectl("apply", "--server-side", "-f", crds)
	ns.SetPhase(job, "Inqueue")
	ns.AwaitPods(6)
}

//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const migratedNamespace = "npu-system"

// runUnderTheCRD plays Ascend Operator for a job of one pod.
func runUnderTheCRD(t *testing.T, ns *harness.Namespace) *v1.AscendJob {
	ns.Kubectl("apply", "-f", harness.Path("test", "integration", "testdata", "crd.yaml"))
	harness.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, ns.Try("", "get", "ascendjobs").Err) })
	// The garbage collector must know the CRD before the job is created, as it does where the CRD is old.
	ns.Create(Job(Named("canary"), Suspended(true)))
	ns.Kubectl("delete", "ascendjob", "canary", "--cascade=orphan", "--timeout=3m")
	job := ns.Create(Job(Size(0, 1), Scheduler(corev1.DefaultSchedulerName), shell("sleep 3600")))
	gang := layout.Of(job)
	pod := render.New(gang, layout.DefaultSchedulers()).Pod(layout.Replica{Role: gang.Roles[0]}, render.PodOptions{})
	pod, err := ns.Pods.Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	ns.AwaitPod(pod.Name, func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, corev1.PodRunning, pod.Status.Phase)
	})
	return job
}

func migrate(t *testing.T, system *harness.Namespace, args ...string) {
	command := exec.CommandContext(t.Context(), serverBinary, append([]string{
		"migrate", "--kubeconfig", filepath.Join(runDir, "kubeconfig"), "--namespace", system.Name, "--operator=none",
	}, args...)...)
	command.Dir = runDir // For the backup.
	harness.Run(command, "").Succeeded(t)
}

func migration(t *testing.T, cluster *harness.Cluster) {
	ns := cluster.Namespace(t, metav1.NamespaceDefault)
	system := prepareNamespace(t, cluster, migratedNamespace)
	job := runUnderTheCRD(t, ns)
	pods := runningPods(t, ns)
	checkUnharmed := func() {
		t.Helper()
		awaitServer(t, cluster)
		runBriefJob(t, cluster)
		assert.Equal(t, job.UID, ns.AwaitReady(job.Name, 1).UID)
		assert.Equal(t, pods, runningPods(t, ns))
	}

	failure := system.TryHelm("install", release, chart).Failed(t)
	assert.Contains(t, failure, "ascendjob-apiserver migrate --namespace npu-system --dry-run")
	assert.Empty(t, system.Kubectl("get", "services,statefulsets", "-o", "name"))

	notes := system.Helm("install", release, chart, "--set", "migration=true")
	assert.Contains(t, notes, "migrate --namespace npu-system")
	system.Kubectl("wait", "--for=create", "secret/"+names.APISecret, "--timeout=2m")
	migrate(t, system, "--dry-run")
	migrate(t, system)
	checkUnharmed()

	// Neither adopting the APIService nor going back to the revision that lacked it may remove it.
	registration := func() string {
		return ns.Kubectl("get", "apiservice", names.APIService, "-o", "jsonpath={.metadata.uid} {.spec.caBundle}")
	}
	before := registration()
	upgrade(system, "--reuse-values", "--set", "migration=false", "--wait")
	assert.Contains(t, system.Helm("get", "manifest", release), "kind: APIService")
	system.Helm("rollback", release, "--wait")
	upgrade(system, "--reuse-values", "--wait")
	assert.Equal(t, before, registration())
	checkUnharmed()

	system.Helm("uninstall", release, "--wait")
	ns.AwaitCollector(ns.LivePods())
	checkUninstalled(t, system)
	assert.Equal(t, pods, runningPods(t, ns))

	system.Helm("install", release, chart, "--wait") // The CRD is still there, but not served.
	checkUnharmed()
}

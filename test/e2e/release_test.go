//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	release   = "ascendjob"
	serverPod = names.Server + "-0"
)

// prepareNamespace creates a restricted namespace for the server, and a volume for its PersistentVolumeClaim.
func prepareNamespace(t *testing.T, cluster *harness.Cluster, name string) *harness.Namespace {
	system := cluster.Namespace(t, name)
	system.Kubectl("create", "namespace", name)
	system.Kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	system.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %q},
		"spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "8Gi"}, "hostPath": {"path": %q}}}`,
		name, sharedDirectory(t)))
	return system
}

func systemOf(t *testing.T, ns *harness.Namespace) *harness.Namespace {
	return ns.Namespace(t, names.DefaultNamespace)
}

func upgrade(system *harness.Namespace, args ...string) {
	system.Helm(append([]string{"upgrade", release, chart}, args...)...)
}

func caBundle(ns *harness.Namespace) string {
	return ns.Kubectl("get", "apiservice", names.APIService, "-o", "jsonpath={.spec.caBundle}")
}

// runningPods gives the UIDs of the pods that run and are not being deleted.
func runningPods(t *testing.T, ns *harness.Namespace) (uids []types.UID) {
	for _, pod := range ns.ListPods(t) {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

// startLongJob runs a job. The function that it returns checks that nothing has happened to it, and
// that the server works: another job gets its table.
func startLongJob(t *testing.T, ns *harness.Namespace) (checkUnharmed func()) {
	job := ns.Create(Job(Size(1, 1), shell("sleep 3600")))
	ns.AwaitReady(job.Name, 2)
	pods := runningPods(t, ns)
	require.Len(t, pods, 2)
	return func() {
		t.Helper()
		awaitServer(t, ns.Cluster)
		runBriefJob(t, ns.Cluster)
		now := ns.AwaitReady(job.Name, 2)
		assert.Equal(t, job.UID, now.UID)
		assert.Zero(t, now.Status.Restarts)
		assert.Equal(t, pods, runningPods(t, ns))
	}
}

func runBriefJob(t *testing.T, cluster *harness.Cluster) {
	t.Run("a new job runs", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		ns.Create(Job(Size(0, 1), Delivered(v1.RankTableDelivery{}), shell(`grep completed "$RANK_TABLE_FILE"`)))
		ns.AwaitState("j", v1.JobSucceeded)
	})
}

// withoutAFailedRequest lists jobs, with no retries, for as long as do takes.
func withoutAFailedRequest(t *testing.T, ns *harness.Namespace, do func()) {
	ctx, stop := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer stop()
	asking.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			request := ns.Ascend.MindxdlV1().RESTClient().Get().Namespace(ns.Name).Resource("ascendjobs")
			assert.NoError(t, request.MaxRetries(0).Do(t.Context()).Error())
		}, 50*time.Millisecond)
	})
	do()
}

func rotation(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	served := func(name string) string {
		secret, _ := ns.Kube.CoreV1().Secrets(system.Name).Get(t.Context(), name, metav1.GetOptions{})
		return string(secret.Data[names.ServingCertKey])
	}
	withoutAFailedRequest(t, ns, func() {
		bundle := caBundle(ns)
		for _, name := range []string{names.APISecret, names.AgentSecret} {
			before := served(name)
			system.Kubectl("annotate", "secret", name, certs.AnnotationRotate+"=true")
			harness.Eventually(t, func(t *assert.CollectT) {
				assert.NotContains(t, []string{"", before}, served(name))
			})
		}
		harness.Eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, bundle, caBundle(ns)) })
		checkUnharmed()
	})
}

func upgradeAndRollback(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	bundle := caBundle(ns)

	upgrade(system, "--set", "logFormat=json", "--wait")
	checkUnharmed()
	assert.Contains(t, system.Kubectl("logs", serverPod), `"msg":`)

	system.Helm("rollback", release, "--wait")
	checkUnharmed()
	assert.NotContains(t, system.Kubectl("logs", serverPod), `"msg":"A certificate is in use"`)
	assert.Equal(t, bundle, caBundle(ns))
}

// Helm must work while the cluster's discovery fails for this API group.
func brokenUpgrade(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	upgrade(system, "--set", "image.tag=missing,image.pullPolicy=Never")
	ns.Kubectl("wait", "apiservice", names.APIService, "--for=condition=Available=False", "--timeout=2m")
	system.AwaitPod(serverPod, func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Contains(t, pod.Spec.Containers[0].Image, "missing")
	})

	system.Helm("rollback", release)
	system.Kubectl("delete", "pod", serverPod) // A StatefulSet does not replace a pod that is not ready.
	checkUnharmed()
}

func givenCertificate(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	ca, err := pki.NewCA("site", 10*365*24*time.Hour)
	require.NoError(t, err)
	serving, err := ca.IssueServer(time.Hour, names.Server+"."+system.Name+".svc")
	require.NoError(t, err)
	createTLSSecret(t, system, names.TLSSecret, ca, serving)

	// While the server runs, it would put its own caBundle back.
	system.Helm("uninstall", release, "--wait")
	system.Kubectl("wait", "--for=delete", "pod/"+serverPod, "--timeout=2m")
	system.Helm("install", release, chart, "--wait",
		"--set", "certificate.source=secret",
		"--set-file", "certificate.caBundle="+writeFile(t, "site.crt", string(ca.CertPEM)))
	checkUnharmed()

	upgrade(system, "--reset-values", "--wait")
	checkUnharmed()
}

func createTLSSecret(t *testing.T, ns *harness.Namespace, name string, ca *pki.CA, pair pki.Pair) {
	_, err := ns.Kube.CoreV1().Secrets(ns.Name).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       map[string][]byte{"ca.crt": ca.CertPEM, "tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func uninstallAndReinstall(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	if strings.HasPrefix(system.Helm("version", "--short"), "v4") { // Helm 3 waits by default.
		assert.Contains(t, system.TryHelm("uninstall", release).Failed(t), "run this again with --wait")
	}
	system.Helm("uninstall", release, "--wait")
	ns.AwaitCollector(ns.LivePods())
	checkUninstalled(t, system)
	assert.Len(t, runningPods(t, ns), 2)

	system.Helm("install", release, chart, "--wait")
	checkUnharmed()
}

func checkUninstalled(t *testing.T, system *harness.Namespace) {
	system.Kubectl("wait", "--for=delete", "apiservice/"+names.APIService, "--timeout=2m")
	harness.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, system.ListPods(t)) })
	assert.Empty(t, system.Kubectl("get", "clusterrole", names.UninstallRole, "--ignore-not-found"))
	system.Kubectl("create", "namespace", "passing")
	system.Kubectl("delete", "namespace", "passing", "--timeout=2m")
}

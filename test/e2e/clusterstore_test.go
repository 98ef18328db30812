//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const deployment = "deployment/" + names.Server

// TestClusterStorage continues with the installation that the guide leaves.
func TestClusterStorage(t *testing.T) {
	cluster := startCluster(t)
	followGuide(t, cluster, importAndHelm)
	// NewNamespace would clean up after the cluster has stopped.
	ns := cluster.Namespace(t, "default")
	checkUnharmed := startLongJob(t, ns)
	for _, c := range []struct {
		name string
		test func(*testing.T, *harness.Namespace)
	}{
		{"a rolling upgrade fails no request", rollingUpgrade},
		{"the namespace is deleted", namespaceIsDeleted},
		{"uninstall and reinstall", reinstall},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, cluster.Namespace(t, ns.Name)) })
		checkUnharmed()
	}
}

// readAndWrite takes a job through its life, with no retries. Each read must show the write before it.
func readAndWrite(t *testing.T, ns *harness.Namespace, name string) {
	client := ns.Ascend.MindxdlV1().RESTClient()
	send := func(request *rest.Request) rest.Result {
		result := request.Namespace(ns.Name).Resource("ascendjobs").MaxRetries(0).Do(t.Context())
		assert.NoError(t, result.Error(), "%s at %s", request.URL(), time.Now().Format(time.StampMilli))
		return result
	}
	send(client.Post().Body(Job(Named(name), Suspended(true))))
	label := fmt.Appendf(nil, `{"metadata":{"labels":{"written":%q}}}`, name)
	send(client.Patch(types.MergePatchType).Name(name).Body(label))
	var job v1.AscendJob
	if send(client.Get().Name(name)).Into(&job) == nil {
		assert.Equal(t, name, job.Labels["written"])
	}
	var list v1.AscendJobList
	if send(client.Get().Param("labelSelector", "written="+name)).Into(&list) == nil {
		assert.Len(t, list.Items, 1)
	}
	send(client.Delete().Name(name))
}

func rollingUpgrade(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	old := runningPods(t, system)
	require.Len(t, old, 2)

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 8 {
		clients.Go(func() {
			jobs := 0
			wait.UntilWithContext(ctx, func(context.Context) {
				jobs++
				readAndWrite(t, ns, fmt.Sprintf("client-%d-%d", client, jobs))
			}, 20*time.Millisecond)
			t.Logf("Client %d has created, changed, read, listed and deleted %d jobs", client, jobs)
		})
	}
	upgrade(system, "--reuse-values", "--set", "logFormat=json", "--wait")
	harness.Eventually(t, func(t *assert.CollectT) {
		pods := system.ListPods(t)
		assert.Len(t, pods, 2)
		for _, pod := range pods {
			assert.NotContains(t, old, pod.UID)
		}
	})
}

func installWithClusterStorage(system *harness.Namespace) {
	system.Helm("install", release, chart, "--create-namespace", "--set", "storage=cluster", "--wait")
}

func reinstall(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	system.Helm("uninstall", release, "--wait")
	ns.AwaitCollector(ns.LivePods())
	checkUninstalled(t, system)
	installWithClusterStorage(system)
}

// The namespace cannot finish deleting while the APIService is unavailable, so an administrator must delete that too.
func namespaceIsDeleted(t *testing.T, ns *harness.Namespace) {
	system := systemOf(t, ns)
	pods := ns.LivePods()
	// The garbage collector is a danger only once it knows the API. It shows that by releasing this job.
	ns.Create(Job(Named("known"), Suspended(true)))
	ns.Kubectl("delete", "ascendjob", "known", "--cascade=orphan", "--timeout=3m")

	ns.Kubectl("delete", "namespace", system.Name, "--wait=false")
	ns.Kubectl("wait", "apiservice", names.APIService, "--for=condition=Available=False", "--timeout=2m")
	ns.AwaitCollector(pods)
	ns.Kubectl("wait", "namespace", system.Name, "--for=condition=NamespaceDeletionDiscoveryFailure", "--timeout=2m")
	// An administrator waits two minutes for this.
	ns.AwaitCollectorRediscovery()

	ns.Kubectl("delete", "apiservice", names.APIService)
	ns.AwaitCollector(pods)
	ns.Kubectl("wait", "--for=delete", "namespace", system.Name, "--timeout=5m")
	installWithClusterStorage(system)
}

func moveToClusterStorage(t *testing.T, ns, system *harness.Namespace) {
	checkUnharmed := startLongJob(t, ns)
	jobs := func() string {
		return ns.Kubectl("get", "ascendjobs", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before := jobs()

	move := exec.CommandContext(t.Context(), serverBinary, "move-store", "--to", "cluster", "--namespace", system.Name,
		"--", os.Getenv("HELM"), "upgrade", release, chart, "--namespace", system.Name,
		"--reuse-values", "--set", "storage=cluster")
	move.Dir = runDir
	move.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(runDir, "kubeconfig"), "HOME="+t.TempDir())
	t.Log(harness.Run(move, "").Succeeded(t))

	assert.Equal(t, before, jobs())
	assert.Empty(t, system.Kubectl("get", "statefulsets", "-o", "name"))
	assert.Contains(t, ns.Kubectl("get", names.EnvelopeCRD, "-o", "name"), ns.Name+".j")
	ns.AwaitCollector(ns.LivePods())
	checkUnharmed()
}

//go:build resilience

package clusterstore

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/artifacts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestDeletingTheStoreByMistakeCostsNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.OnCluster, "--nodes", "8")
	job := startJob(t, cluster, "default")
	step := func(name string, run func(*testing.T, running)) {
		require.True(t, t.Run(name, func(t *testing.T) {
			job := running{cluster.Namespace(t, job.Name), job.uid, job.pods}
			job.neverNotFound(t)
			run(t, job)
			job.assertIntact(t)
			job.assertTakesWrites(t)
		}))
	}
	// This comes first. A garbage collector that is still asking for the job would get 404 without the APIService.
	step("the CRD, undone by a new APIService", func(t *testing.T, job running) {
		job.Kubectl("delete", "crd", names.EnvelopeCRD, "--wait=false")
		job.AwaitUnavailable(t, "The store is being deleted")
		harness.Eventually(t, func(t *assert.CollectT) {
			manifest := job.Try("", "get", "apiservice", names.APIService, "-o", "yaml").Stdout
			require.NoError(t, job.Try(manifest, "replace", "--force", "-f", "-").Err)
			created := job.Try("", "get", "apiservice", names.APIService, "-ojsonpath={.metadata.creationTimestamp}")
			deleted := job.Try("", "get", "crd", names.EnvelopeCRD, "-ojsonpath={.metadata.deletionTimestamp}")
			assert.Greater(t, created.Stdout, deleted.Stdout, "timestamps have only seconds")
		})
	})
	step("one envelope", func(t *testing.T, job running) {
		job.Create(Job(Named("second"), Suspended(true)))
		job.Kubectl("delete", names.EnvelopeCRD, "default.j", "default.second", "--wait=false")
		job.Kubectl("delete", "acjob", "second")
		assert.NotContains(t, job.Kubectl("get", names.EnvelopeCRD), "default.second")
	})
	step("all envelopes, undone by a command", func(t *testing.T, job running) {
		job.Kubectl("delete", names.EnvelopeCRD, "--all", "--wait=false")
		job.assertRefuses(t, "The store is being deleted")
		assert.Contains(t, job.tool(t, "backup").Succeeded(t), job.uid)
		assert.Contains(t, job.tool(t, "accept-store", "--dry-run").Succeeded(t), "That would be undone")
		assert.NotEmpty(t, job.Kubectl("get", names.EnvelopeCRD, "anchor", "-ojsonpath={.metadata.deletionTimestamp}"))
		job.tool(t, "accept-store").Succeeded(t)
	})
	step("the CRD and its finalizer, undone by applying it", func(t *testing.T, job running) {
		job.Kubectl("delete", "crd", names.EnvelopeCRD, "--wait=false")
		job.assertRefuses(t, "The store is being deleted")
		job.Kubectl("patch", "crd", names.EnvelopeCRD, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		job.assertRefuses(t, "The store is missing")
		job.Cluster.Kubectl(t.Context(), string(artifacts.ClusterStore), "apply", "-f", "-").Succeeded(t)
		job.AwaitUnavailable(t, "The store is being deleted")
		job.tool(t, "accept-store").Succeeded(t)
	})
	step("the CRD is not served", func(t *testing.T, job running) {
		serve := func(served string) {
			patch := `[{"op":"replace","path":"/spec/versions/0/served","value":` + served + `}]`
			job.Kubectl("patch", "crd", names.EnvelopeCRD, "--type=json", "-p", patch)
		}
		serve("false")
		job.assertRefuses(t, "The store is missing")
		serve("true")
	})
}

// assertRefuses checks the answer that a user gets, and that the garbage collector keeps the pods.
func (r running) assertRefuses(t *testing.T, words string) {
	t.Helper()
	r.AwaitUnavailable(t, words)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := r.Server(t).MindxdlV1().AscendJobs(r.Name).Get(t.Context(), "j", metav1.GetOptions{})
		assert.True(ct, apierrors.IsServiceUnavailable(err), "%v", err)
		assert.ErrorContains(ct, err, words)
	})
	r.assertPodsLive(t)
}

func (r running) assertTakesWrites(t *testing.T) {
	t.Helper()
	r.Create(Job(Named("new"), Suspended(true)))
	r.Kubectl("annotate", "acjob", "j", "--overwrite", "step="+t.Name())
	r.Kubectl("delete", "acjob", "new")
}

func TestAReinstallHasTheSameJobsUntilAPurge(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.OnCluster, "--nodes", "8")
	job := startJob(t, cluster, "default")
	reinstall := func() {
		cluster.Signal(syscall.SIGTERM)
		// A server that has lost its roles logs errors that would fail the test.
		require.NoError(t, os.Remove(filepath.Join(cluster.Dir, "server.log")))
		cluster = harness.StartIn(t, cluster.Dir, harness.OnCluster, "--nodes", "8")
		job.Namespace = cluster.Namespace(t, job.Name)
	}

	// The namespace controller waits for an API that is unavailable. An administrator must remove the APIService.
	job.Kubectl("delete", "crd", names.EnvelopeCRD, "--wait=false")
	job.AwaitUnavailable(t, "The store is being deleted")
	job.Kubectl("delete", "namespace", names.DefaultNamespace, "--wait=false")
	job.Kubectl("delete", "apiservice", names.APIService)
	job.Kubectl("wait", "--for=delete", "namespace", names.DefaultNamespace, "--timeout="+harness.Timeout.String())
	reinstall()
	job.assertIntact(t)
	job.assertTakesWrites(t)

	cost := job.tool(t, "purge-store").Failed(t)
	assert.Contains(t, cost, `"default/j" has 3 pods`)
	assert.Contains(t, cost, "deletes 1 jobs for good")
	assert.Contains(t, cost, "garbage collector deletes their 3 pods")
	job.assertIntact(t)

	assert.Contains(t, job.tool(t, "purge-store", "--confirm", "--orphan-pods").Succeeded(t), "3 pods keep running")
	assert.NotContains(t, job.Kubectl("get", "crds"), names.EnvelopeCRD)
	assert.Contains(t, job.tool(t, "purge-store", "--confirm").Succeeded(t), "nothing to purge")
	reinstall()
	assert.Empty(t, job.Kubectl("get", "acjob", "-A", "-o", "name"))
	assert.Equal(t, job.pods, job.LivePods())
	for _, pod := range job.ListPods(t) {
		assert.Empty(t, pod.OwnerReferences)
	}
}

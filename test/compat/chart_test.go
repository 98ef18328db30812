//go:build compat

// Package compat installs the chart and manifests on a real control plane of any version, with no node. Run it
// with `make compat`.
package compat

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// emptyCluster returns a handle on a namespace that does not exist yet, and the cluster's minor version.
func emptyCluster(t *testing.T, namespace string) (*harness.Namespace, uint) {
	dir := t.TempDir()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		assert.NoError(t, sandbox.RunRealCluster(t.Context(), dir, "127.0.0.1"))
	}()
	t.Cleanup(func() { <-stopped })
	harness.Eventually(t, func(t *assert.CollectT) { assert.FileExists(t, filepath.Join(dir, "kubeconfig")) })
	cluster, err := harness.Connect(dir)
	require.NoError(t, err)
	info, err := cluster.Kube.Discovery().ServerVersion()
	require.NoError(t, err)
	return cluster.Namespace(t, namespace), version.MustParseGeneric(info.GitVersion).Minor()
}

func TestChart(t *testing.T) {
	ns, minor := emptyCluster(t, "npu-system")
	ns.Kubectl("create", "namespace", ns.Name)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	upgrade := []string{"upgrade", "--install", "ascendjob", harness.Chart}
	if minor < 22 && strings.HasPrefix(ns.Helm("version", "--short"), "v4") {
		upgrade = append(upgrade, "--server-side=false")
		// With streamed lists, every wait of Helm 4 hangs on an old cluster, even for a hook.
		t.Setenv("KUBE_FEATURE_WatchListClient", "false")
	}

	ns.Helm(upgrade...)
	ns.AwaitPod("ascendjob-apiserver-0", nil) // This shows that admission accepts the pod.
	hasBudget := ns.Kubectl("get", "poddisruptionbudgets", "-o", "name") != ""
	assert.Equal(t, minor >= 27, hasBudget, "a budget for one replica")
	if minor >= 20 {
		checkFlows(t, ns)
	}

	const bundle = "YnVuZGxl"
	ns.Kubectl("patch", "apiservice", names.APIService, "-p", `{"spec": {"caBundle": "`+bundle+`"}}`)
	ns.Helm(append(upgrade, "--values", harness.Path("hack", "testdata", "everything.yaml"))...)
	ns.AwaitPods(3)
	maxUnavailable := ns.Kubectl("get", "poddisruptionbudget", names.Server, "-o", "jsonpath={.spec.maxUnavailable}")
	assert.Equal(t, "1", maxUnavailable)
	const scraper = "system:serviceaccount:monitoring:prometheus"
	assert.Equal(t, "yes\n", ns.Kubectl("auth", "can-i", "get", "/metrics", "--as", scraper))
	ns.Helm("rollback", "ascendjob")
	assert.Equal(t, bundle, ns.Kubectl("get", "apiservice", names.APIService, "-o", "jsonpath={.spec.caBundle}"))

	ns.Helm("uninstall", "ascendjob", "--wait")
	assert.Empty(t, ns.Kubectl("get", "apiservice", names.APIService, "--ignore-not-found"))
	checkDataIsKept(t, ns)
}

func checkDataIsKept(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	const pvc = "data-ascendjob-apiserver-0"
	assert.Empty(t, ns.Kubectl("get", "pvc", pvc, "-o", "jsonpath={.metadata.deletionTimestamp}"))
}

// checkFlows asks the cluster which FlowSchema takes each of the server's requests.
func checkFlows(t *testing.T, ns *harness.Namespace) {
	config := rest.CopyConfig(ns.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + ns.Name + ":" + names.Server
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	for request, schema := range map[string]string{
		"POST /api/v1/namespaces/team/pods":                                                  "ascendjob-pods",
		"DELETE /api/v1/namespaces/team/pods/p":                                              "ascendjob-pods",
		"POST /api/v1/namespaces/team/services":                                              "ascendjob-pods",
		"POST /apis/scheduling.volcano.sh/v1beta1/namespaces/team/podgroups":                 "ascendjob-pods",
		"PUT /apis/coordination.k8s.io/v1/namespaces/" + ns.Name + "/leases/" + names.Server: "ascendjob-lease",
		"POST /apis/authentication.k8s.io/v1/tokenreviews":                                   "ascendjob-apiserver",
		"GET /api/v1/pods": "ascendjob-apiserver",
	} {
		uid := ns.Kubectl("get", "flowschema", schema, "-o", "jsonpath={.metadata.uid}")
		method, path, _ := strings.Cut(request, " ")
		harness.Eventually(t, func(t *assert.CollectT) {
			question, err := http.NewRequest(method, config.Host+path, nil)
			require.NoError(t, err)
			answer, err := client.Do(question)
			require.NoError(t, err)
			assert.NoError(t, answer.Body.Close())
			assert.Equal(t, uid, answer.Header.Get("X-Kubernetes-PF-FlowSchema-UID"), request)
		})
	}
}

func TestPlainManifests(t *testing.T) {
	ns, minor := emptyCluster(t, names.DefaultNamespace)
	kubectl := func(verb, file string) {
		ns.Cluster.Kubectl(t.Context(), "", verb, "-f", file).Succeeded(t)
	}
	deploy := harness.Path("artifacts", "deploy")
	kubectl("apply", filepath.Join(deploy, "rbac.yaml"))
	if minor >= 29 {
		kubectl("apply", filepath.Join(deploy, "flowcontrol.yaml"))
	}
	if minor < 19 {
		return
	}
	kubectl("apply", "testdata/released-server.yaml")
	ns.AwaitPod("ascendjob-apiserver-0", nil)
	kubectl("apply", filepath.Join(deploy, "server.yaml"))
	kubectl("delete", filepath.Join(deploy, "server.yaml"))
	checkDataIsKept(t, ns)
}

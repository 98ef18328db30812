//go:build compat

// Package compat installs the chart and manifests on a real control plane of any version, with no node. Run it
// with `make compat`.
package compat

import (
	"net/http"
	"path/filepath"
	"slices"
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

// site is a cluster with a restricted namespace for the chart.
type site struct {
	*harness.Namespace
	minor     uint
	helmFlags []string
}

func newSite(t *testing.T, namespace string) site {
	ns, minor := emptyCluster(t, namespace)
	ns.Kubectl("create", "namespace", ns.Name)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	s := site{Namespace: ns, minor: minor}
	if minor < 22 && strings.HasPrefix(ns.Helm("version", "--short"), "v4") {
		s.helmFlags = []string{"--server-side=false"}
		// With streamed lists, every wait of Helm 4 hangs on an old cluster, even for a hook.
		t.Setenv("KUBE_FEATURE_WatchListClient", "false")
	}
	return s
}

// upgradeTo installs a chart, or upgrades to it.
func (s site) upgradeTo(chart string, args ...string) harness.Output {
	return s.TryHelm(slices.Concat([]string{"upgrade", "--install", "ascendjob", chart}, s.helmFlags, args)...)
}

func (s site) upgrade(args ...string) harness.Output { return s.upgradeTo(harness.Chart, args...) }

// field returns "" if the object does not exist.
func (s site) field(object, path string) string {
	return s.Kubectl("get", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

func TestChart(t *testing.T) {
	s := newSite(t, "npu-system")
	ns := s.Namespace
	s.upgrade().Succeeded(t)
	ns.AwaitPod("ascendjob-apiserver-0", nil) // This shows that admission accepts the pod.
	hasBudget := ns.Kubectl("get", "poddisruptionbudgets", "-o", "name") != ""
	assert.Equal(t, s.minor >= 27, hasBudget, "a budget for one replica")
	if s.minor >= 20 {
		checkFlows(t, ns, serverFlows(ns.Name))
	}

	const bundle = "YnVuZGxl"
	ns.Kubectl("patch", "apiservice", names.APIService, "-p", `{"spec": {"caBundle": "`+bundle+`"}}`)
	s.upgrade("--values", harness.Path("hack", "testdata", "everything.yaml")).Succeeded(t)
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
	assert.Empty(t, ns.Kubectl("get", "pvc", dataClaim, "-o", "jsonpath={.metadata.deletionTimestamp}"))
}

// serverFlows maps requests to the FlowSchemas that must take them.
func serverFlows(namespace string) map[string]string {
	return map[string]string{
		"POST /api/v1/namespaces/team/pods":                                                    "ascendjob-pods",
		"DELETE /api/v1/namespaces/team/pods/p":                                                "ascendjob-pods",
		"POST /api/v1/namespaces/team/services":                                                "ascendjob-pods",
		"POST /apis/scheduling.volcano.sh/v1beta1/namespaces/team/podgroups":                   "ascendjob-pods",
		"PUT /apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases/" + names.Server: "ascendjob-lease",
		"POST /apis/authentication.k8s.io/v1/tokenreviews":                                     "ascendjob-apiserver",
		"GET /api/v1/pods": "ascendjob-apiserver",
	}
}

// checkFlows asks the cluster which FlowSchema takes each of the server's requests.
func checkFlows(t *testing.T, ns *harness.Namespace, flows map[string]string) {
	config := rest.CopyConfig(ns.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + ns.Name + ":" + names.Server
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	for request, schema := range flows {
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

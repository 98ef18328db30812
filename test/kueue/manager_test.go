//go:build kueue && linux

package kueue

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	kueueNamespace = "kueue-system"
	webhookService = "kueue-webhook-service"
	webhookSecret  = "kueue-webhook-server-cert"
)

// convertedResources have a conversion webhook.
var convertedResources = []string{"clusterqueues", "cohorts", "localqueues", "multikueueclusters", "workloads"}

var webhookConfigurations = regexp.MustCompile(`(mutating|validating)-webhook-configuration`)

// configuration turns off every listener but the webhook's, which is on loopback. Kueue's defaults listen on all
// interfaces. The integrations are those of the guide.
const configuration = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
leaderElection: {leaderElect: false}
featureGates: {VisibilityOnDemand: false}
integrations:
  frameworks: [batch/job, pod]
  externalFrameworks: [AscendJob.v1.mindxdl.gitee.com]
`

// manager is the real Kueue manager, with the CRDs, roles and webhooks that its module ships.
type manager struct {
	*harness.Cluster
	dir  string
	port int
	stop func()
}

func installKueue(t *testing.T, cluster *harness.Cluster) *manager {
	port, err := strconv.Atoi(harness.FreePort(t))
	require.NoError(t, err)
	m := &manager{Cluster: cluster, dir: t.TempDir(), port: port}
	admin := cluster.Namespace(t, kueueNamespace)
	const subject = " --serviceaccount=kueue-system:kueue-controller-manager"
	for _, command := range []string{
		"create namespace " + kueueNamespace,
		"create serviceaccount kueue-controller-manager",
		"create secret generic " + webhookSecret,
		"create service externalname " + webhookService + " --external-name=127.0.0.1",
		"create clusterrolebinding kueue --clusterrole=manager-role" + subject,
		"create rolebinding kueue --role=manager-secrets-role" + subject,
	} {
		admin.Kubectl(strings.Fields(command)...)
	}
	for _, object := range m.shippedObjects(t) {
		data, err := object.MarshalJSON()
		require.NoError(t, err)
		admin.Try(string(data), "create", "--validate=false", "-f", "-").Succeeded(t)
	}

	config, err := clientcmd.LoadFromFile(filepath.Join(cluster.Dir, "kubeconfig"))
	require.NoError(t, err)
	token := strings.TrimSpace(admin.Kubectl("create", "token", "kueue-controller-manager"))
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &api.AuthInfo{Token: token}
	require.NoError(t, clientcmd.WriteToFile(*config, filepath.Join(m.dir, "kubeconfig")))
	t.Cleanup(func() {
		m.stop()
		if log, _ := os.ReadFile(filepath.Join(m.dir, "log")); t.Failed() {
			t.Logf("The end of Kueue's log:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	m.start(t, "")
	return m
}

// shippedObjects does what Kueue's kustomization does, but points the webhooks at the manager's port.
func (m *manager) shippedObjects(t *testing.T) (objects []*unstructured.Unstructured) {
	components := filepath.Join(os.Getenv("KUEUE_MODULE"), "config", "components")
	files, err := filepath.Glob(filepath.Join(components, "crd", "bases", "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files, "run these tests with `make test-kueue`")
	for _, name := range []string{"rbac/role.yaml", "rbac/manager_secrets_role.yaml", "webhook/manifests.yaml"} {
		files = append(files, filepath.Join(components, name))
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		// The webhook configurations have a prefix, also where the role names them.
		data = webhookConfigurations.ReplaceAll(data, []byte("kueue-$0"))
		for document := range bytes.SplitSeq(bytes.TrimPrefix(data, []byte("---\n")), []byte("\n---\n")) {
			object := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal(document, &object.Object))
			m.adapt(object)
			objects = append(objects, object)
		}
	}
	return objects
}

func (m *manager) adapt(object *unstructured.Unstructured) {
	type fields = map[string]any
	clientConfig := func(path any) fields {
		service := fields{"namespace": kueueNamespace, "name": webhookService, "port": m.port, "path": path}
		return fields{"service": service}
	}
	switch object.GetKind() {
	case "Role":
		object.SetNamespace(kueueNamespace)
	case "CustomResourceDefinition":
		if resource, _, _ := strings.Cut(object.GetName(), "."); !slices.Contains(convertedResources, resource) {
			return
		}
		object.Object["spec"].(fields)["conversion"] = fields{"strategy": "Webhook", "webhook": fields{
			"clientConfig": clientConfig("/convert"), "conversionReviewVersions": []any{"v1"},
		}}
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		object.Object["webhooks"] = slices.DeleteFunc(object.Object["webhooks"].([]any), func(item any) bool {
			webhook := item.(fields)
			path := webhook["clientConfig"].(fields)["service"].(fields)["path"].(string)
			webhook["clientConfig"] = clientConfig(path)
			return !strings.Contains(path, "-kueue-x-k8s-io-") &&
				!strings.HasSuffix(path, "-batch-v1-job") && !strings.HasSuffix(path, "--v1-pod")
		})
	}
}

// start runs the manager with more settings, and waits until its webhooks answer.
func (m *manager) start(t *testing.T, settings string) {
	file := filepath.Join(m.dir, "config.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, configuration+settings, m.port, m.dir), 0o600))
	log, err := os.Create(filepath.Join(m.dir, "log"))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, os.Getenv("KUEUE"),
		"--config", file, "--kubeconfig", filepath.Join(m.dir, "kubeconfig"))
	command.Stdout = log
	command.Stderr = log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	m.stop = func() {
		cancel()
		_ = command.Wait() // It has been killed.
	}
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())

	const flavor = `{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: probe}}`
	harness.Eventually(t, func(ct *assert.CollectT) {
		// The manager writes its certificate to a Secret, and expects a kubelet to mount that.
		secret, err := m.Kube.CoreV1().Secrets(kueueNamespace).Get(ctx, webhookSecret, metav1.GetOptions{})
		require.NoError(ct, err)
		for _, name := range []string{"tls.key", "tls.crt"} {
			require.NotEmpty(ct, secret.Data[name])
			if _, err := os.Stat(filepath.Join(m.dir, name)); err != nil {
				require.NoError(ct, os.WriteFile(filepath.Join(m.dir, name), secret.Data[name], 0o600))
			}
		}
		answer := m.Kubectl(ctx, flavor, "create", "--dry-run=server", "--validate=false", "-f", "-")
		require.NoError(ct, answer.Err, answer.Stderr)
	})
}

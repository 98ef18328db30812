//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// version is the one that hack/e2e.sh releases.
const version = "v0.0.1-e2e"

var (
	chart        = released(names.Server + "-" + strings.TrimPrefix(version, "v") + ".tgz")
	serverBinary = released(names.Server + "-linux-" + runtime.GOARCH)
)

// released returns the path of a file in the release.
func released(parts ...string) string {
	return filepath.Join(os.Getenv("E2E_RELEASE"), filepath.Join(parts...))
}

// The guide's third-level headings are choices. Between them, these two readers make every choice.
var (
	importAndHelm       = []string{"Onto each node", "With Helm"}
	registryAndManifest = []string{"Into a registry", "Without Helm"}
)

var headingOrBlock = regexp.MustCompile("(?ms)^(##+) ([^\n]+)$|^```(\\w*)\n(.*?)^```$")

// guideScript joins the guide's shell blocks that a reader with these choices runs.
func guideScript(t *testing.T, guide string, choices []string) (script string) {
	chosen := true
	var seen []string
	for _, match := range headingOrBlock.FindAllStringSubmatch(guide, -1) {
		switch level, heading := match[1], match[2]; level {
		case "":
			require.Equal(t, "sh", match[3], "no test runs this block:\n%s", match[4])
			if chosen {
				script += match[4]
			}
		case "##":
			chosen = true
		default:
			chosen = slices.Contains(choices, heading)
			seen = append(seen, heading)
		}
	}
	require.ElementsMatch(t, slices.Concat(importAndHelm, registryAndManifest), seen, "the guide's choices")
	return script
}

// playPrerequisites leaves what `doctor` looks for to see Ascend Docker Runtime and the device plugin.
func playPrerequisites(kubeSystem *harness.Namespace) {
	kubeSystem.Apply(`{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "ascend"},
		"handler": "runc"}`)
	kubeSystem.Kubectl("create", "configmap", ascend.DeviceHealthPrefix+"node", "--from-literal",
		ascend.DeviceReportKey+`={"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Unhealthy":""}}}`)
	kubeSystem.Kubectl("wait", "node/node", "--for=condition=Ready", "--timeout=2m")
	kubeSystem.Kubectl("wait", "node/node", `--for=jsonpath={.status.allocatable.huawei\.com/Ascend910}`,
		"--timeout=2m")
}

// followGuide runs the release's README.md, unchanged, in a copy of the release. The shell has a new home directory,
// and no tools other than the system's, kubectl and helm.
func followGuide(t *testing.T, cluster *harness.Cluster, choices []string) {
	home := t.TempDir()
	site := filepath.Join(home, "release")
	require.NoError(t, os.CopyFS(site, os.DirFS(released())))
	require.NoError(t, os.Symlink(os.Getenv("HELM"), filepath.Join(home, "helm")))
	require.NoError(t, os.Symlink(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), home+"/kubectl"))
	playPrerequisites(cluster.Namespace(t, metav1.NamespaceSystem))

	script := guideScript(t, read(t, site, "README.md"), choices)
	shell := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", script)
	shell.Dir = site
	shell.Env = []string{
		"HOME=" + home,
		"PATH=" + home + ":/usr/local/bin:/usr/bin:/bin",
		"KUBECONFIG=" + filepath.Join(runDir, "kubeconfig"),
		"SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE"),
	}
	said, err := shell.CombinedOutput()
	t.Log(string(said))
	require.NoError(t, err)
	assert.Contains(t, string(said), "version "+version+"\n")
	assert.Contains(t, string(said), `"status":"completed"`)

	system := cluster.Namespace(t, names.DefaultNamespace)
	assert.Equal(t, "2", system.Kubectl("get", deployment, "-o", "jsonpath={.status.readyReplicas}"))
	assert.Empty(t, system.Kubectl("get", "persistentvolumeclaims", "-o", "name"))
	assert.Contains(t, system.Kubectl("exec", deployment, "--", "/program", "--version"), "version "+version)
}

// startRegistry serves the guide's registry, with a certificate that skopeo and a later containerd trust.
func startRegistry(t *testing.T) {
	ca, err := pki.NewCA("site", time.Hour)
	require.NoError(t, err)
	serving, err := ca.IssueServer(time.Hour, "registry.example.com")
	require.NoError(t, err)
	t.Setenv("SSL_CERT_FILE", writeFile(t, "registry/ca.crt", string(ca.CertPEM)))
	daemon(t, os.Getenv("E2E_REGISTRY"), "127.0.0.1:443",
		writeFile(t, "registry/tls.crt", string(serving.CertPEM)),
		writeFile(t, "registry/tls.key", string(serving.KeyPEM)))
}

func TestGuideWithARegistry(t *testing.T) {
	require.NotEmpty(t, runDir, "run these tests with `make e2e`")
	startRegistry(t)
	cluster := startCluster(t)
	followGuide(t, cluster, registryAndManifest)
	assert.Equal(t, "registry.example.com/npu/ascendjob-apiserver:"+version,
		cluster.Namespace(t, names.DefaultNamespace).ListPods(t)[0].Spec.Containers[0].Image)
}

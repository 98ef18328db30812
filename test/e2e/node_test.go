//go:build e2e

// Package e2e runs a release on a real kubelet. Run it with `make e2e`, which gives each top-level test its own Linux
// namespaces: every process and address here ends with them.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	// nodeIP is the address that hack/e2e-host.sh gives the node.
	nodeIP           = "192.0.2.1"
	containerdSocket = "/run/containerd/containerd.sock"
	busybox          = "ascendjob.local/busybox:dev"
)

var runDir = os.Getenv("E2E_DIR")

const containerdConfig = `
version = 2
root = "%[1]s/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "%[1]s/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + busybox + `"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "%[2]s"
conf_dir = "%[1]s/net.d"
`

const networkConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
	"type": "bridge", "bridge": "pods0", "isGateway": true, "hairpinMode": true,
	"ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + containerdSocket + `
volumePluginDir: /var/lib/kubelet/volume-plugins
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
evictionHard: {memory.available: "0%%", nodefs.available: "0%%", imagefs.available: "0%%"}
volumeStatsAggPeriod: 5s
imageGCHighThresholdPercent: 100
authentication:
  x509: {clientCAFile: "%s/pki/front-proxy-ca.crt"}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
`

// startCluster brings up the control plane and one real node, which has none of the release's images.
func startCluster(t *testing.T) *harness.Cluster {
	require.NotEmpty(t, runDir, "run these tests with `make e2e`")
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		assert.NoError(t, sandbox.RunRealCluster(t.Context(), runDir, nodeIP))
	}()
	t.Cleanup(func() { <-stopped })
	kubeconfig := filepath.Join(runDir, "kubeconfig")
	harness.Eventually(t, func(t *assert.CollectT) { assert.FileExists(t, kubeconfig) })
	cluster, err := harness.Connect(runDir)
	require.NoError(t, err)

	writeFile(t, "net.d/pods.conflist", networkConfig)
	config := writeFile(t, "containerd.toml", fmt.Sprintf(containerdConfig, runDir, os.Getenv("CNI_PATH")))
	daemon(t, "containerd", "--config", config)
	importImages(t, filepath.SplitList(os.Getenv("E2E_IMAGES"))...)
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	daemon(t, filepath.Join(assets, "kubelet"), "--kubeconfig", kubeconfig, "--node-ip", nodeIP,
		"--config", writeFile(t, "kubelet.yaml", fmt.Sprintf(kubeletConfig, runDir)))
	// Masquerading sends replies back through the node even where the bridge bypasses iptables.
	daemon(t, filepath.Join(assets, "kube-proxy"), "--kubeconfig", kubeconfig,
		"--masquerade-all", "--conntrack-max-per-core=0", "--oom-score-adj=0",
		"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	startDevicePlugin(t, cluster)
	return cluster
}

// importImages has no timeout for an import, because a busy machine needs minutes for the training image.
func importImages(t *testing.T, images ...string) {
	ctr := func(args ...string) harness.Output {
		args = append([]string{"--address=" + containerdSocket, "--namespace=k8s.io"}, args...)
		return harness.Run(exec.CommandContext(t.Context(), "ctr", args...), "")
	}
	harness.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, ctr("version").Err) })
	for _, image := range images {
		imported := ctr("images", "import", image)
		require.NoError(t, imported.Err, imported.Stderr)
	}
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(runDir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// sharedDirectory creates a directory on the node that a pod of any user can write in.
func sharedDirectory(t *testing.T) string {
	directory, err := os.MkdirTemp(runDir, "shared")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(directory, 0o777))
	return directory
}

func daemon(t *testing.T, binary string, args ...string) {
	log, err := os.Create(filepath.Join(runDir, filepath.Base(binary)+".log"))
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())
}

func awaitServer(t *testing.T, cluster *harness.Cluster) {
	harness.Eventually(t, func(ct *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := cluster.Ascend.MindxdlV1().RankTables("").List(ctx, metav1.ListOptions{})
		assert.NoError(ct, err)
	})
}

// containerLog reads what a container has printed, from the node's own files.
func containerLog(ns *harness.Namespace, pod, container string) string {
	files, _ := filepath.Glob(filepath.Join("/var/log/pods", ns.Name+"_"+pod+"_*", container, "*.log"))
	var all strings.Builder
	for _, file := range files {
		text, _ := os.ReadFile(file)
		all.Write(text)
	}
	return all.String()
}

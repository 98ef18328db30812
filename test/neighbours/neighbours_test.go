package neighbours

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	schedulerBinary = "vc-scheduler"
	clusterDBinary  = "clusterd"

	// These paths are under the root directory of the real binaries.
	binariesPath   = "/neighbours"
	kubeconfigPath = "/config/kubeconfig"
	configPath     = "/config/scheduler.yaml"
	accountPath    = "/var/run/secrets/kubernetes.io/serviceaccount"

	// clusterDAddress has ClusterD's fixed port. Its health check and the scheduler's listeners are off by default.
	clusterDAddress = "127.0.0.1:8899"

	shippedActions = "enqueue, allocate, backfill"
)

// schedulerConfig has the plugins and parameters that MindCluster ships. Only resource-level-config is added, as a
// site must do for the policy multilevel. The arguments are the actions, the Ascend plugin's entries,
// whether drf may choose victims, and a label.
const schedulerConfig = `
actions: %q
tiers:
- plugins:
  - {name: gang, enableNodeOrder: false}
%s  - {name: priority, enableNodeOrder: false}
  - {name: conformance, enableNodeOrder: false}
- plugins:
  - {name: drf, enableNodeOrder: false, enablePreemptable: %t}
  - name: predicates
    enableNodeOrder: false
    arguments: {predicate.GPUSharingEnable: false, predicate.GPUNumberEnable: false}
  - {name: proportion, enableNodeOrder: false}
  - {name: nodeorder}
  - {name: binpack, enableNodeOrder: false}
configurations:
- name: init-params
  arguments:
    forceEnqueue: "true"
    grace-over-time: "900"
    nslb-version: "1.0"
    prefer-previous-node: "true"
    presetVirtualDevice: "true"
    reserve-nodes: "2"
    self-maintain-available-card: "true"
    shared-tor-num: "2"
    super-pod-size: "48"
    useClusterInfoManager: "true"
    resource-level-config: '{"default": {"level1": {"label": %q}}}'
`

// neighbours is the real scheduler and the real ClusterD, beside a sandbox.
type neighbours struct {
	root          string
	pluginNames   []string
	schedulerArgs []string
	scheduler     *process
	clusterD      *process
}

func startNeighbours(t *testing.T, cluster *harness.Cluster) *neighbours {
	root, err := makeRoot()
	require.NoError(t, err)
	n := &neighbours{root: root}
	system := cluster.Namespace(t, ascend.ClusterDNamespace)
	for _, name := range []string{system.Name, "volcano-system", "cluster-system"} {
		system.Kubectl("create", "namespace", name)
	}
	logs := cmp.Or(os.Getenv("NEIGHBOURS_LOGS"), t.TempDir())
	require.NoError(t, os.MkdirAll(logs, 0o755))
	newProcess := func(name string) *process {
		p := &process{suite: t, root: root, name: name, log: filepath.Join(logs, name+".log")}
		require.NoError(t, os.WriteFile(p.log, nil, 0o600))
		t.Cleanup(p.stop)
		return p
	}

	n.clusterD = newProcess(clusterDBinary)
	n.clusterD.env = n.prepareClusterD(t, system)
	n.clusterD.start(t)

	kubeconfig, err := os.ReadFile(filepath.Join(cluster.Dir, "kubeconfig"))
	require.NoError(t, err)
	n.write(t, kubeconfigPath, string(kubeconfig))
	n.scheduler = newProcess(schedulerBinary)
	n.schedulerArgs = []string{
		"--kubeconfig=" + kubeconfigPath,
		"--scheduler-conf=" + configPath,
		"--leader-elect=false",
		"--percentage-nodes-to-find=100",
		"-v=2",
	}
	var pluginDir string
	if n.pluginNames, pluginDir = findPlugin(t); pluginDir != "" {
		n.schedulerArgs = append(n.schedulerArgs, "--plugins-dir="+filepath.Join(binariesPath, pluginDir))
	}
	n.restartScheduler(t, shippedActions)

	// The plugin learns of the nodes' chips from this ConfigMap.
	eventually(t, func(ct *assert.CollectT) {
		configMaps := cluster.Kube.CoreV1().ConfigMaps(system.Name)
		_, err := configMaps.Get(t.Context(), "cluster-info-device-0", metav1.GetOptions{})
		assert.True(ct, err == nil || t.Failed(),
			"ClusterD has not reported the nodes: %v\n%s", err, n.clusterD.lastLines())
	})
	require.False(t, t.Failed())
	return n
}

// prepareClusterD gives ClusterD what it would find in its pod, and returns its environment.
func (n *neighbours) prepareClusterD(t *testing.T, system *harness.Namespace) []string {
	system.Kubectl("create", "serviceaccount", "clusterd")
	system.Kubectl("create", "clusterrolebinding", "clusterd",
		"--clusterrole=cluster-admin", "--serviceaccount="+system.Name+":clusterd")
	config := rest.CopyConfig(system.Config)
	require.NoError(t, rest.LoadTLSFiles(config))
	n.write(t, accountPath+"/ca.crt", string(config.CAData))
	n.write(t, accountPath+"/token", strings.TrimSpace(system.Kubectl("create", "token", "clusterd", "--duration=24h")))
	require.NoError(t, os.MkdirAll(filepath.Join(n.root, "/var/log/mindx-dl/clusterd"), 0o750))
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	return []string{
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(),
		"KUBERNETES_SERVICE_PORT=" + server.Port(),
		"POD_IP=127.0.0.1",
	}
}

func (n *neighbours) write(t *testing.T, path, content string) {
	path = filepath.Join(n.root, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// restartScheduler runs the scheduler with these actions, and with more arguments than it always has.
func (n *neighbours) restartScheduler(t *testing.T, actions string, args ...string) {
	n.scheduler.stop()
	n.scheduler.args = slices.Concat(n.schedulerArgs, args)
	var entries strings.Builder
	for _, name := range n.pluginNames {
		entries.WriteString("  - {name: " + strconv.Quote(name) + "}\n")
	}
	config := fmt.Sprintf(schedulerConfig, actions, &entries, honoursPreemptionPolicy(t), simulator.LabelSuperPod)
	n.write(t, configPath, config)
	n.scheduler.start(t)
}

// honoursPreemptionPolicy is false of Volcano before 1.11. There the plugin drf lets any waiting PodGroup evict any
// pod, whatever their priorities, so the manual tells sites with elastic jobs to turn that off.
func honoursPreemptionPolicy(t *testing.T) bool {
	binary, err := os.ReadFile(filepath.Join(binaries, schedulerBinary))
	require.NoError(t, err)
	return bytes.Contains(binary, []byte("preemptionPolicy is Never"))
}

// findPlugin returns the names that Ascend's plugin may have, and the directory of its file if it has one.
func findPlugin(t *testing.T) (names []string, dir string) {
	for _, dir := range []string{".", "plugins"} {
		entries, _ := os.ReadDir(filepath.Join(binaries, dir)) // The second need not exist.
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ".so"); ok {
				names = append(names, name)
			}
		}
		if len(names) > 0 {
			return names, dir
		}
	}
	if name := os.Getenv("NEIGHBOURS_PLUGIN"); name != "" {
		return []string{name}, ""
	}

	// Nothing marks the end of a string in a Go binary, so every length is a candidate. Volcano skips a name
	// that no plugin has.
	const prefix = "volcano-npu"
	binary, err := os.ReadFile(filepath.Join(binaries, schedulerBinary))
	require.NoError(t, err)
	candidates := sets.New[string]()
	for _, match := range regexp.MustCompile(prefix+`[\w.-]{0,40}`).FindAll(binary, -1) {
		for length := len(prefix); length <= len(match); length++ {
			candidates.Insert(string(match[:length]))
		}
	}
	require.NotEmpty(t, candidates,
		"%s has no .so file, and %s has no plugin named %s*. Set NEIGHBOURS_PLUGIN to the plugin's name.",
		binaries, schedulerBinary, prefix)
	return sets.List(candidates), ""
}

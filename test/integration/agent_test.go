package integration

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// These run the real agent as a process, as a kubelet would. test/e2e has a real kubelet do it.

func tokenFor(t *testing.T, ns *harness.Namespace, pod *corev1.Pod, audience string) string {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{
			APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID,
		}
	}
	accounts := ns.Kube.CoreV1().ServiceAccounts(ns.Name)
	answer, err := accounts.CreateToken(t.Context(), "default", request, metav1.CreateOptions{})
	require.NoError(t, err)
	return answer.Status.Token
}

// agentProcess is one of a pod's agent containers.
type agentProcess struct {
	*exec.Cmd
	t   *testing.T
	dir string
}

// prepareAgent takes everything from the pod's spec, except the paths of its volumes.
func prepareAgent(t *testing.T, ns *harness.Namespace, podName, containerName string) *agentProcess {
	pod := ns.AwaitPod(podName, nil)
	dir := t.TempDir()
	isAgent := func(c corev1.Container) bool { return c.Name == containerName }
	container := pod.Spec.InitContainers[slices.IndexFunc(pod.Spec.InitContainers, isAgent)]
	isToken := func(v corev1.Volume) bool { return v.Name == ascend.AgentTokenVolume }
	volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, isToken)]
	token := tokenFor(t, ns, pod, volume.Projected.Sources[0].ServiceAccountToken.Audience)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "termination"), nil, 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })

	command := exec.CommandContext(t.Context(), harness.Path("bin", "ranktable-agent"), append(container.Args,
		"--dir="+dir, "--token-file="+filepath.Join(dir, "token"),
		"--termination-log="+filepath.Join(dir, "termination"))...)
	command.Stdout = log
	command.Stderr = log
	for _, variable := range container.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	return &agentProcess{Cmd: command, t: t, dir: dir}
}

func startAgent(t *testing.T, ns *harness.Namespace, podName, containerName string) *agentProcess {
	agent := prepareAgent(t, ns, podName, containerName)
	require.NoError(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() }) // By then it has been killed, or waited for already.
	return agent
}

func (a *agentProcess) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(a.dir, name))
	return string(content)
}

func (a *agentProcess) awaitIn(name, text string) {
	a.t.Helper()
	harness.Eventually(a.t, func(t *assert.CollectT) {
		assert.True(t, strings.Contains(a.read(name), text), "the log: %s", a.read("log"))
	})
}

var briefly = v1.RankTableDelivery{TimeoutSeconds: ptr.To[int32](100)}

func TestAgentWaitsForAllPods(t *testing.T) {
	ns := manual(t)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	ns.Admit(Job(Role("Master", 1, 0), Framework("mindspore", "Scheduler"), Restricted(1234), Delivered(briefly)))
	pods := ns.AwaitPods(3)
	cluster, err := ns.Kube.Discovery().ServerVersion()
	require.NoError(t, err)
	rootOnlyTokens := version.MustParseGeneric(cluster.GitVersion).LessThan(version.MajorMinor(1, 19))
	assert.Equal(t, rootOnlyTokens, pods[0].Spec.SecurityContext.FSGroup != nil, "only an old kubelet needs an fsGroup")
	ns.RunPod(pods[0].Name, Place(&pods[0], 0))
	ns.RunPod(pods[1].Name, Place(&pods[1], 1))
	agents := []*agentProcess{
		startAgent(t, ns, "j-scheduler-0", ascend.AgentContainer),
		startAgent(t, ns, "j-worker-0", ascend.AgentContainer),
	}
	agents[0].awaitIn("log", "waiting for j-worker-")
	assert.NoFileExists(t, filepath.Join(agents[0].dir, "hccl.json"))

	ns.RunPod(pods[2].Name, Place(&pods[2], 2))
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	for _, agent := range agents {
		require.NoError(t, agent.Wait(), agent.read("log"))
		assert.Equal(t, table, agent.read("hccl.json"))
		assert.Equal(t, "0", agent.read("version"))
		info, err := os.Lstat(filepath.Join(agent.dir, "hccl.json"))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o640), info.Mode())
	}
}

func TestAgentSaysWhyItGaveUp(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Delivered(v1.RankTableDelivery{TimeoutSeconds: ptr.To[int32](5)})))
	ns.AwaitPods(3)
	ns.AwaitTable("j", ranktable.ReasonPodNotScheduled)
	agent := prepareAgent(t, ns, "j-master-0", ascend.AgentContainer)
	assert.Error(t, agent.Run())
	assert.Equal(t, "no rank table after 5s: it waits for j-master-0: the pod has no node yet",
		agent.read("termination"))
}

func TestAgentRefreshesAcrossOurRestart(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--simulate", "none").Namespace(t, "default")
	ns.Admit(Job(Delivered(v1.RankTableDelivery{Refresh: true})))
	ns.RunPods(3)
	survivor := startAgent(t, ns, "j-master-0", ascend.RefreshContainer)
	first := string(ns.AwaitTable("j", "").HCCL.Raw)
	survivor.awaitIn("hccl.json", first)

	ns.KillServer(t)()
	ns.DeletePod("j-worker-0")
	survivor.awaitIn("hccl.json", ranktable.Initializing)
	assert.Equal(t, "0", survivor.read("version"), "TaskD must not restart on initializing")
	replacement := startAgent(t, ns, ns.AwaitPod("j-worker-0", hasVersion("1")).Name, ascend.AgentContainer)
	replacement.awaitIn("log", "waiting for j-worker-0")
	ns.RunPod("j-worker-0", Place(ns.AwaitPod("j-worker-0", nil), 9))

	second := string(ns.AwaitTable("j", "").HCCL.Raw)
	require.NoError(t, replacement.Wait())
	assert.Equal(t, second, replacement.read("hccl.json"))
	assert.Equal(t, "0", replacement.read("version"), "TaskD in the new pod starts from 0")
	survivor.awaitIn("hccl.json", second)
	harness.Eventually(t, func(t *assert.CollectT) { assert.Regexp(t, `^[1-9]\d*$`, survivor.read("version")) })
	require.NoError(t, survivor.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, survivor.Wait(), "a sidecar that is told to stop has not failed")
}

func TestBackupDoesNotWaitForItsSourceToGo(t *testing.T) {
	ns := manual(t)
	delivery := v1.RankTableDelivery{Refresh: true, TimeoutSeconds: briefly.TimeoutSeconds}
	ns.Admit(Job(Label(ascend.LabelSubHealthy, "hotSwitch"), Delivered(delivery)))
	ns.RunPods(3)
	before := ns.AwaitTable("j", "").HCCL.Raw
	ns.Annotate("j-worker-0", map[string]string{"inHotSwitchFlow": "true", "needOperatorOpe": "create"})
	backup := ns.AwaitPods(4)[2]
	agent := prepareAgent(t, ns, backup.Name, ascend.AgentContainer)
	require.NoError(t, agent.Start())
	agent.awaitIn("log", "waiting for "+backup.Name)
	ns.RunPod(backup.Name, Place(&backup, 9))
	require.NoError(t, agent.Wait(), agent.read("log"))
	assert.Equal(t, before, ns.AwaitTable("j", "").HCCL.Raw, "the others still have the source")

	ns.DeletePod("j-worker-0")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, string(ns.AwaitTable("j", "").HCCL.Raw), agent.read("hccl.json"))
	})
}

func TestFullDiskLeavesNoHalfFile(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Size(7, 8), Delivered(briefly)))
	ns.RunPods(8)
	agent := prepareAgent(t, ns, "j-master-0", ascend.AgentContainer)
	agent.Path = "/bin/sh"
	agent.Args = append([]string{"sh", "-c", `ulimit -f 4; exec "$@"`, "sh"}, agent.Args...)
	require.NoError(t, agent.Start())
	agent.awaitIn("log", "file too large")
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	assert.Error(t, agent.Wait())
	left, err := filepath.Glob(filepath.Join(agent.dir, "*hccl*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAgentIsSmallAndStandsAlone(t *testing.T) {
	binary := harness.Path("bin", "ranktable-agent")
	file, err := os.Stat(binary)
	require.NoError(t, err)
	assert.Less(t, file.Size(), int64(10e6))
	build, err := buildinfo.ReadFile(binary)
	require.NoError(t, err)
	assert.Empty(t, build.Deps)
}

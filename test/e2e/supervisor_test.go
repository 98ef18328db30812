//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// bashImage has bash and busybox.
const bashImage = "ascendjob.local/bash:dev"

type subtests map[string]func(*testing.T, *harness.Namespace)

// sideBySide gives each subtest a namespace. They mostly wait, and t.Parallel would run only one for each core.
func sideBySide(t *testing.T, cluster *harness.Cluster, tests subtests) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, cluster.NewNamespace(t)) }) })
	}
	running.Wait()
}

func supervisedPods(t *testing.T, ns *harness.Namespace) {
	sideBySide(t, ns.Cluster, subtests{
		"output and exit code":    supervisorPassesOutputOn,
		"pipefail":                supervisorSetsPipefail,
		"own termination message": supervisorKeepsTheUsersMessage,
		"SIGTERM":                 supervisorPassesSIGTERMOn,
		"logs after new pods":     func(t *testing.T, ns *harness.Namespace) { logsOfAnEndedAttempt(t, ns, 0) },
		"logs in the same pods":   func(t *testing.T, ns *harness.Namespace) { logsOfAnEndedAttempt(t, ns, 1) },
	})
}

// createRestricted creates a job of one pod, with a read-only root, under the Pod Security level "restricted".
func createRestricted(ns *harness.Namespace, name, script string, more ...Option) {
	ns.Kubectl("label", "--overwrite", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	readOnlyBash := Container(func(c *corev1.Container) {
		c.Image = bashImage
		c.Command = []string{"bash", "-c", script}
		c.SecurityContext.ReadOnlyRootFilesystem = new(true)
	})
	options := []Option{
		Named(name), Size(0, 1), Clean(v1.CleanPodPolicyNone), shell(""), Restricted(1234), readOnlyBash,
	}
	ns.Create(Job(append(options, more...)...))
}

func awaitExit(ns *harness.Namespace, job string) *corev1.ContainerStateTerminated {
	return ns.AwaitPod(job+"-master-0", func(t *assert.CollectT, pod *corev1.Pod) {
		require.Len(t, pod.Status.ContainerStatuses, 1)
		assert.NotNil(t, pod.Status.ContainerStatuses[0].State.Terminated)
	}).Status.ContainerStatuses[0].State.Terminated
}

func logOf(ns *harness.Namespace, pod string) string {
	return ns.Try("", "logs", pod, "--container=ascend").Stdout
}

// The commands exit only when their logs are complete. On a busy node, the log of a container that has just exited can
// lack its end, also without a supervisor.
func supervisorPassesOutputOn(t *testing.T, ns *harness.Namespace) {
	const script = `trap 'exit 42' USR1
		seq 30000; printf 'a\0b\377\r\033[1mbar\n%100000s\n' wide; echo the last line
		while :; do sleep 0.2; done`
	createRestricted(ns, "plain", script)
	createRestricted(ns, "supervised", script, Supervised(v1.Supervisor{}))
	logs := map[string]string{}
	for _, job := range []string{"plain", "supervised"} {
		pod := job + "-master-0"
		var log string
		harness.Eventually(t, func(t *assert.CollectT) {
			log = logOf(ns, pod)
			assert.True(t, strings.HasSuffix(log, "the last line\n"), "the log has %d bytes", len(log))
		})
		logs[job] = log
		// The container may end before this command does, so the pod's exit code tells whether it has worked.
		ns.Try("", "exec", pod, "--container=ascend", "--", "bash", "-c", "kill -USR1 1")
	}
	assert.Empty(t, awaitExit(ns, "plain").Message)
	exit := awaitExit(ns, "supervised")
	assert.EqualValues(t, 42, exit.ExitCode)
	assert.True(t, strings.HasSuffix(exit.Message, "the last line"), "the message is %q", exit.Message)

	want := logs["plain"]
	require.Contains(t, want, "\n30000\na\x00b\xff\r\x1b[1mbar\n")
	got := logs["supervised"]
	assert.True(t, got == want, "the log has %d bytes instead of %d, and starts with %.200q", len(got), len(want), got)
}

func supervisorSetsPipefail(t *testing.T, ns *harness.Namespace) {
	const script = `(echo out of memory >&2; exit 3) | tee /dev/null`
	createRestricted(ns, "off", script, Supervised(v1.Supervisor{}))
	createRestricted(ns, "on", script, Supervised(v1.Supervisor{Pipefail: true}), noCountedRestart)
	ns.AwaitState("off", v1.JobSucceeded)
	attempts := ns.AwaitState("on", v1.JobFailed).Status.Attempts
	require.Len(t, attempts, 1)
	assert.EqualValues(t, 3, attempts[0].Cause.ExitCode)
	assert.Contains(t, attempts[0].Cause.Message, "out of memory")
	assert.Contains(t, containerLog(ns, "on-master-0", "ascend"), " stderr F out of memory\n")
}

func supervisorKeepsTheUsersMessage(t *testing.T, ns *harness.Namespace) {
	const script = `echo noise; printf 'the loss is NaN' >/dev/termination-log; exit 1`
	createRestricted(ns, "j", script, Supervised(v1.Supervisor{}))
	assert.Equal(t, "the loss is NaN", awaitExit(ns, "j").Message)
}

func supervisorPassesSIGTERMOn(t *testing.T, ns *harness.Namespace) {
	const script = `trap 'echo saved; exit 7' TERM; echo trapped; while :; do sleep 0.2; done`
	longGrace := Pod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = new(int64(3600)) })
	createRestricted(ns, "j", script, Supervised(v1.Supervisor{}), longGrace)
	harness.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, "trapped\n", logOf(ns, "j-master-0")) })

	// The finalizer keeps the pod, so that its last status can be read.
	ns.Kubectl("patch", "pod", "j-master-0", "-p", `{"metadata": {"finalizers": ["example.com/keep"]}}`)
	defer ns.Kubectl("patch", "pod", "j-master-0", "-p", `{"metadata": {"finalizers": null}}`)
	ns.Kubectl("delete", "pod", "j-master-0", "--wait=false")
	exit := awaitExit(ns, "j")
	assert.EqualValues(t, 7, exit.ExitCode)
	assert.Contains(t, exit.Message, "saved")
}

// The Worker fails once. Then both pods run on.
func logsOfAnEndedAttempt(t *testing.T, ns *harness.Namespace, inPlaceRestarts int32) {
	const script = `if [ $RANK = 0 ]; then exec sleep 3600; fi
		until [ -e /out/fail ]; do sleep 0.2; done
		if mkdir /out/failed 2>/dev/null; then echo first try; echo a bad batch; exit 9; fi
		echo second try; exec sleep 3600`
	out := sharedDirectory(t)
	ns.Create(Job(Size(1, 1), shell(script), hostPath(out, "/out", false), Supervised(v1.Supervisor{}),
		Policy(v1.FailurePolicy{InPlaceRestarts: inPlaceRestarts})))
	ns.AwaitReady("j", 2)
	before := ns.AwaitPod("j-worker-0", nil).UID
	require.NoError(t, os.WriteFile(filepath.Join(out, "fail"), nil, 0o600))
	harness.Eventually(t, func(t *assert.CollectT) { assert.Contains(t, logOf(ns, "j-worker-0"), "second try") })
	assert.Equal(t, inPlaceRestarts > 0, before == ns.AwaitPod("j-worker-0", nil).UID, "whether the pod is the same")

	plugin := t.TempDir()
	archive := released("kubectl-acjob-linux-" + runtime.GOARCH + ".tar.gz")
	require.NoError(t, exec.Command("tar", "-C", plugin, "-xzf", archive).Run())
	var said []byte
	harness.Eventually(t, func(ct *assert.CollectT) { // The evidence is written in the background.
		logs := exec.CommandContext(t.Context(), filepath.Join(plugin, "kubectl-acjob"), "logs", "j", "--attempt", "0",
			"--namespace", ns.Name, "--kubeconfig", filepath.Join(runDir, "kubeconfig"))
		var err error
		said, err = logs.CombinedOutput()
		assert.NoError(ct, err, string(said))
	})
	assert.Regexp(t, "first try\n.*a bad batch\n", string(said))
	assert.NotContains(t, string(said), "second try")
}

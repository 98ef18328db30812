package released

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The plugin's exit codes.
const (
	exitYes         = 0
	exitNo          = 1
	exitError       = 2
	exitUndecided   = 3
	exitInterrupted = 130
)

// enumerated lists the JSON keys whose values scripts compare.
var enumerated = []string{
	".cause", ".done", ".format", ".findings[].check", ".findings[].status", ".findings[].severity",
}

func pluginCommand(ns *harness.Namespace, line string) *exec.Cmd {
	args := append(strings.Fields(line), "--namespace", ns.Name)
	command := exec.Command(harness.Path("bin", "kubectl-acjob"), args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(ns.Dir, "kubeconfig"))
	return command
}

// runPlugin runs a command line of the plugin with -o json, checks its exit code, and returns the decoded output.
func runPlugin(t require.TestingT, ns *harness.Namespace, line string, code int) (result map[string]any) {
	command := pluginCommand(ns, line+" -o json")
	output := harness.Run(command, "")
	require.Equal(t, code, command.ProcessState.ExitCode(), "%s: %+v", line, output)
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &result), "%s: %+v", line, output)
	return result
}

// addOutput adds the keys of a command's JSON output, and the values of the enumerated keys.
func (f facts) addOutput(command string, result map[string]any) {
	walk("", result, func(path string, leaf any) {
		f.addf("%s %s", command, path)
		if slices.Contains(enumerated, path) {
			f.addf("%s %s is %v", command, path, leaf)
		}
	})
}

func testJobCommands(t *testing.T, cluster *harness.Cluster) {
	ns := cluster.NewNamespace(t)
	present := facts{}
	run := func(name, args string, code int) { present.addOutput(name, runPlugin(t, ns, name+" "+args, code)) }

	ns.Admit(onePodJob())
	ns.AwaitPods(1)
	run("wait", "j --timeout=50ms", exitUndecided)
	run("ranktable", "j --rank=0", exitUndecided)
	ns.Plugin("ranktable", "j").Exits(exitUndecided)
	ns.Plugin("logs", "j").Exits(exitUndecided)
	ns.Plugin("why", "missing").Exits(exitError)
	interruptWait(t, ns)

	ns.RunPods(1)
	run("wait", "j --for=running", exitYes)
	run("ranktable", "j --rank=0", exitYes)
	table := ns.Plugin("ranktable", "j", "--wait").Exits(exitYes).Stdout.String()
	assert.Equal(t, "RankTable", runPlugin(t, ns, "ranktable j", exitYes)["kind"])

	file := filepath.Join(t.TempDir(), "hccl.json")
	const byteOrderMark = "\uFEFF" // It is only a warning.
	for content, code := range map[string]int{
		byteOrderMark + table: exitYes,
		strings.Replace(table, `"rank_id":"0"`, `"rank_id":0`, 1): exitNo,
	} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		run("ranktable check", file, code)
	}

	for _, name := range []string{"restart", "suspend", "resume"} {
		run(name, "j", exitYes)
	}

	failed := cluster.NewNamespace(t)
	runWithAnnotations(failed, nil)
	failed.Exit(podName, 1)
	present.addOutput("wait", runPlugin(t, failed, "wait j", exitNo))
	failed.Plugin("ranktable", "j").Exits(exitNo)
	failed.Plugin("logs", "j").Exits(exitYes)
	present.mustInclude(t, "plugin.txt")
}

func interruptWait(t *testing.T, ns *harness.Namespace) {
	var progress harness.Transcript
	command := pluginCommand(ns, "wait j --timeout=2m")
	command.Stderr = &progress
	require.NoError(t, command.Start())
	progress.Await(t, "j")
	require.NoError(t, command.Process.Signal(syscall.SIGINT))
	require.Error(t, command.Wait())
	assert.Equal(t, exitInterrupted, command.ProcessState.ExitCode())
}

// ownerlessPod has a finalizer, so that the garbage collector cannot remove it.
const ownerlessPod = `
apiVersion: v1
kind: Pod
metadata:
  name: ownerless
  finalizers: [example.com/keep]
  ownerReferences: [{apiVersion: mindxdl.gitee.com/v1, kind: AscendJob, name: gone, uid: "1"}]
spec: {containers: [{name: c, image: i}]}
`

func testDoctor(t *testing.T, cluster *harness.Cluster) {
	ns := cluster.Namespace(t, "default")
	present := facts{}
	run := func(args string, code int) { present.addOutput("doctor", runPlugin(t, ns, "doctor "+args, code)) }

	run("--as=stranger", exitUndecided)
	ns.Kubectl("create", "deployment", "ascend-operator-manager", "--image=ascend-operator:v6.0.0")
	ns.Kubectl("create", "deployment", "clusterd", "--image=clusterd:v6.0.0")
	ns.Kubectl("create", "deployment", "noded", "--image=noded:v7.0.0")
	run("", exitNo)
	ns.Kubectl("delete", "apiservice", "v1.mindxdl.gitee.com")
	ns.Apply(ownerlessPod)
	run("", exitUndecided)
	present.mustInclude(t, "doctor.txt")
}

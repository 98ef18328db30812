package integration

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The plugin's exit codes.
const exitYes, exitNo, exitError, exitUndecided = 0, 1, 2, 3

func TestPluginFollowsAJobToItsSuccess(t *testing.T) {
	n := manual(t)
	job := n.Create(fixture.Job())
	table := n.Plugin("ranktable", "j", "--wait")
	running := n.Plugin("wait", "j", "--for=running")
	end := n.Plugin("wait", "acjob/j", "-o", "json")
	table.Stderr.Await(t, "the table of j is not complete")
	running.Stderr.Await(t, "j: Created, 0 of 3 pods started")
	assert.Empty(t, n.Plugin("ranktable", "j").Exits(exitUndecided).Stdout.String())
	assert.Contains(t, n.Plugin("wait", "j", "--timeout=50ms").Exits(exitUndecided).Stderr.String(),
		"gave up after 50ms")
	n.Plugin("ranktable", "j", "--wait", "--timeout=50ms").Exits(exitUndecided)

	n.SetPhase(job, scheduling.PodGroupInqueue)
	n.RunPods(3)
	assert.Equal(t, "j: Running, 3 of 3 pods started\n", running.Exits(exitYes).Stdout.String())
	file, err := n.HCCL("ascendjobs", "j")
	require.NoError(t, err)
	assert.Equal(t, string(file), table.Exits(exitYes).Stdout.String())
	asJSON := n.Plugin("ranktable", "j", "-o", "json").Exits(exitYes)
	assert.EqualValues(t, 6, harness.Result[v1.RankTable](asJSON).Status.Ranks)
	assert.Equal(t, "Rank: 3 (local rank 1)\nPod:  j-worker-0\nNode: node-1 (192.168.0.1)\nChip: 1 (10.0.1.1)\n",
		n.Plugin("ranktable", "j", "--rank=3").Exits(exitYes).Stdout.String())
	assert.Contains(t, n.Plugin("ranktable", "j", "--rank=6").Exits(exitError).Stderr.String(),
		"the job has the ranks 0 to 5")
	assert.Equal(t, "j is running, with 3 pods.\n", n.Plugin("why", "j").Exits(exitYes).Stdout.String())

	for _, pod := range n.AwaitPods(3) {
		n.Exit(pod.Name, 0)
	}
	assert.Equal(t, v1.JobSucceeded, harness.Result[jobstatus.Summary](end.Exits(exitYes)).State)
}

func TestPluginStopsWaitingForAJobThatFailsOrGoes(t *testing.T) {
	n := manual(t)
	n.Admit(fixture.Job(fixture.TTL(0)))
	n.Create(fixture.Job(fixture.Named("doomed")))
	end := n.Plugin("wait", "j")
	table := n.Plugin("ranktable", "j", "--wait")
	doomed := n.Plugin("wait", "doomed")
	for _, waiter := range []*harness.Plugin{end, table, doomed} {
		waiter.Stderr.Await(t, " pods")
	}
	n.AwaitPods(3)
	n.Exit("j-worker-1", 3)
	n.Kubectl("delete", "acjob", "doomed")

	end.Exits(exitNo)
	assert.Empty(t, table.Exits(exitNo).Stdout.String())
	assert.Contains(t, doomed.Exits(exitNo).Stdout.String(), "the job was deleted")
}

func TestPluginNamesBadInput(t *testing.T) {
	n := manual(t)
	n.Create(fixture.Job())
	for args, words := range map[string]string{
		"why":                            "give the name of a job",
		"why nobody":                     `"nobody" not found in the namespace ` + n.Name,
		"why j -o wide":                  "it must be json or yaml",
		"wait j --as stranger":           "is forbidden",
		"ranktable j --rank -1":          "a whole number from 0",
		"ranktable vcjob:j":              "not found",
		"ranktable check missing.json":   "missing.json: no such file",
		"logs j -f --max-log-requests 2": "the job has 3 pods",
		"explain j":                      "unknown command",
	} {
		assert.Contains(t, n.Plugin(strings.Fields(args)...).Exits(exitError).Stderr.String(), words)
	}
}

func TestPluginChecksTheTablesThatWeServe(t *testing.T) {
	n := simulated(t)
	n.Create(fixture.Job(fixture.Size(1, 8)))
	table := n.Plugin("ranktable", "j", "--wait").Exits(exitYes).Stdout.String()
	path := filepath.Join(t.TempDir(), "hccl.json")
	require.NoError(t, os.WriteFile(path, []byte(table), 0o600))
	assert.Equal(t, path+" is a valid table of format 1.0 with 16 ranks; 0 warnings\n",
		n.Plugin("ranktable", "check", path).Exits(exitYes).Stdout.String())

	damaged := strings.Replace(table, `"rank_id":"15"`, "\r\n\"rank_id\":15", 1)
	require.NoError(t, os.WriteFile(path, []byte(damaged), 0o600))
	result := harness.Result[check.Result](n.Plugin("ranktable", "check", path, "-o", "json").Exits(exitNo))
	require.Len(t, result.Findings, 1)
	finding := result.Findings[0]
	assert.Equal(t, "2:11 server_list[1].device[7].rank_id",
		fmt.Sprintf("%d:%d %s", finding.Line, finding.Column, finding.Path))
}

func TestKubectlRunsAndCompletesThePlugin(t *testing.T) {
	n := manual(t)
	n.Create(fixture.Job(fixture.Named("llama")))
	n.Create(fixture.Job(fixture.Named("qwen")))
	dir := t.TempDir()
	for _, name := range []string{"kubectl-acjob", "kubectl_complete-acjob"} {
		require.NoError(t, os.Symlink(harness.Path("bin", "kubectl-acjob"), filepath.Join(dir, name)))
	}
	kubectl := func(args ...string) string {
		assets := cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), harness.Path(".tools", "kubernetes"))
		binary := filepath.Join(assets, "kubectl")
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Env = []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + filepath.Join(n.Dir, "kubeconfig")}
		output, _ := command.Output()
		return string(output)
	}
	assert.Contains(t, kubectl("acjob", "why", "qwen", "-n", n.Name, "-o", "yaml"), "job: qwen\n")
	assert.Equal(t, "llama\n:4\n", kubectl("__complete", "acjob", "why", "-n", n.Name, "l"))
}

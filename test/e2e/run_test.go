//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func runProgram(ns *harness.Namespace, flags string, more ...string) *harness.Plugin {
	workdir := []string{"run", "j", "--workdir", harness.Path("test", "e2e", "testdata", "program")}
	return ns.Plugin(slices.Concat(workdir, strings.Fields(flags), more)...)
}

func runFormsOneGroup(t *testing.T, ns *harness.Namespace) {
	const note = `$(RANK) $$ "a",b`
	// torchrun itself turns $$ in an argument into $, so runFollowsRestarts tests that.
	args := []string{"two words", `"double" 'single'`, "", "$(RANK)", "$HOME", `a\b`, "--npus=1"}
	command := append([]string{"--env", "NOTE=" + note, "--", "torchrun", "train.py"}, args...)
	output := runProgram(ns, "--npus 2 --npus-per-pod 1 --max-restarts 0", command...).Exits(0).Stdout.String()

	seen, err := json.Marshal(append([]string{"hello\n", note}, args...))
	require.NoError(t, err)
	for rank, pod := range []string{"master", "worker"} {
		line := fmt.Sprintf("[j-%s-0] rank %d of 2, sum 1: %s\n", pod, rank, seen)
		assert.Equal(t, 1, strings.Count(output, line), "%s in\n%s", line, output)
	}
}

func runFailsWithTheProgram(t *testing.T, ns *harness.Namespace) {
	run := runProgram(ns, "--npus 2 --npus-per-pod 1 --max-restarts 0 -- torchrun train.py --crash").Exits(1)
	assert.Contains(t, run.Stdout.String(), "RuntimeError: the loss is not a number")
	assert.Contains(t, run.Stderr.String(), "j has failed, and the first pod to fail was")
	assert.Contains(t, run.Stderr.String(), "exited with code 1")
	assert.Contains(t, ns.Plugin("why", "j").Exits(1).Stdout.String(), "RuntimeError: the loss is not a number")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, ns.Try("", "get", "pods", "--field-selector=status.phase=Running", "-o", "name").Stdout)
	})
}

// runFollowsRestarts has containers that print much and end at once, so their pods are soon replaced.
func runFollowsRestarts(t *testing.T, ns *harness.Namespace) {
	const lines, attempts, lastWords = 2000, 2, "$$ $$(RANK) $中"
	run := ns.Plugin("run", "j", fmt.Sprint("--max-restarts=", attempts-1), "--",
		"bash", "-c", fmt.Sprintf(`seq %d; printf "$0"; exit 42`, lines), lastWords).Exits(42)
	var want strings.Builder
	for number := range lines {
		fmt.Fprintln(&want, number+1)
	}
	assert.Equal(t, strings.Repeat(want.String()+lastWords+"\n", attempts), run.Stdout.String(), run.Stderr.String())
	assert.Contains(t, run.Stderr.String(), "j restarts after attempt 0")
}

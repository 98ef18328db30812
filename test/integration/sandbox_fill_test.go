//go:build resilience

package integration

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/usage"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// This test is too slow for `make test`, so `make test-cluster-storage` runs it.
func TestFilledSandboxGivesEveryViewSomethingToShow(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, harness.StartIn(t, dir, harness.OnEmbedded, "--fill").Stop())
	// The second start must keep the day as it is.
	cluster := harness.StartIn(t, dir, harness.OnEmbedded, "--fill")
	ns := cluster.Namespace(t, "llm")

	chips := harness.Result[nodes.View](plugin(ns, "nodes -A -o json").Exits(exitYes))
	assert.Equal(t, nodes.Counts{Total: 512, Held: 482, Free: 29, Dead: 1}, chips.Summary.Chips)
	assert.Len(t, chips.SuperPods, 4)
	assert.EqualValues(t, 24, chips.Summary.HeldByFinishedJobs)
	assert.EqualValues(t, 32, chips.Summary.HeldByHungJobs)
	require.Len(t, chips.Suspects, 1)
	assert.Equal(t, "node-57", chips.Suspects[0].Node)
	assert.Len(t, chips.Suspects[0].Jobs, 4)

	waiting := 0
	for _, q := range harness.Result[queue.View](plugin(ns, "queue -A -o json").Exits(exitYes)).Queues {
		for _, entry := range q.Waiting {
			waiting++
			assert.Greater(t, time.Since(entry.CreationTime.Time), 10*time.Minute, entry.Name)
		}
	}
	assert.Equal(t, 9, waiting)

	used := harness.Result[usage.View](plugin(ns, "usage -A -o json").Exits(exitYes)).Total
	assert.Equal(t, 30, used.Jobs)
	assert.Greater(t, used.NPUHours.Running, 8000.0)
	assert.Greater(t, used.NPUHours.Hung, 80.0)
	assert.ElementsMatch(t,
		[]v1.CauseType{v1.CausePodFailed, v1.CauseHung, v1.CauseDeviceFault, v1.CauseNodeLost, v1.CauseRequested},
		sets.KeySet(used.RestartsByCause).UnsortedList())

	const lastWords = "[simulated] ValueError: the loss is NaN"
	assert.Contains(t, plugin(ns, "logs pretrain-70b --attempt 0").Exits(exitYes).Stdout.String(), lastWords)
	file := filepath.Join(t.TempDir(), "report.html")
	for words, args := range map[string][]string{"kubectl drain node-57": {"-A"}, lastWords: {"pretrain-70b"}} {
		ns.Plugin(append([]string{"report", "--file", file}, args...)...).Exits(exitYes)
		page, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Contains(t, string(page), words)
	}

	speech := cluster.Namespace(t, "speech")
	assert.Contains(t, plugin(speech, "why asr-large").Exits(exitUndecided).Stdout.String(), "asr-stream (failed)")
	plugin(speech, "delete asr-stream").Exits(exitYes)
	speech.AwaitReady("asr-large", 4)
}

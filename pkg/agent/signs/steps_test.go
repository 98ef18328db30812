package signs

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

func TestHistories(t *testing.T) {
	loss := func(epoch, step int) string { return fmt.Sprintf("epoch: %d step: %d, loss is 0.5\n", epoch, step) }
	for _, c := range []struct {
		name, pattern string
		// The texts are a second apart, so the age says which was the last progress.
		texts []string
		want  heartbeat.Steps
	}{
		{"a repeated step", "", []string{iteration(5, 9), iteration(5, 9), iteration(5, 9)},
			heartbeat.Steps{Age: 2000, Step: 5, Total: 9}},
		{"two ranks repeat their last steps", "",
			[]string{iteration(4, 9), iteration(5, 9), iteration(4, 9), iteration(5, 9), iteration(4, 9)},
			heartbeat.Steps{Age: 3000, Step: 5, Total: 9}},
		{"a bar is redrawn", "", []string{bar("", 5, 9), "\nwarning\n", bar("", 5, 9)},
			heartbeat.Steps{Age: 2000, Step: 5, Total: 9}},
		{"a launcher resumes from a checkpoint", "",
			[]string{iteration(2, 9), iteration(5, 9), iteration(6, 9), iteration(2, 9)},
			heartbeat.Steps{Step: 2, Total: 9}},
		{"Megatron evaluates", "", []string{iteration(5, 9), "Evaluating iter 1/50\n", "Evaluating iter 20/50\n"},
			heartbeat.Steps{Step: 5, Total: 9}},
		{"a pod prints only the evaluation", "", []string{"Evaluating iter 3/50\n"}, heartbeat.Steps{}},
		{"Hugging Face evaluates", "",
			[]string{bar("", 5, 9), "\n" + opening("", 50) + "\x1b[A", "\n" + bar("", 20, 50) + "\x1b[A"},
			heartbeat.Steps{Step: 5, Total: 9}},
		{"Hugging Face evaluates first", "",
			[]string{opening("", 9), opening("", 50), bar("", 50, 50), bar("", 1, 9)},
			heartbeat.Steps{Step: 1, Total: 9}},
		{"Hugging Face evaluates last", "", []string{bar("", 90, 90), opening("", 9), bar("", 3, 9)},
			heartbeat.Steps{Step: 90, Total: 90}},
		{"an evaluation has a label", "",
			[]string{bar("Epoch 0: ", 9, 9), bar("Validation DataLoader 0: ", 20, 50), bar("Running eval: ", 1, 70)},
			heartbeat.Steps{Step: 9, Total: 9}},
		{"a short bar comes before the training", "", []string{bar("", 3, 3), opening("", 90), bar("", 1, 90)},
			heartbeat.Steps{Step: 1, Total: 90}},
		{"a log outranks a bar", "", []string{bar("", 1, 70), iteration(5, 9), bar("", 2, 70)},
			heartbeat.Steps{Step: 5, Total: 9}},
		{"each epoch has a bar of one step", "",
			[]string{bar("", 1, 1), opening("", 1), bar("", 1, 1)}, heartbeat.Steps{Step: 1, Total: 1}},
		{"a pattern matches the evaluation", userPattern, []string{"step 5/9\n", "eval step 20/50\n"},
			heartbeat.Steps{Step: 5, Total: 9}},
		{"a pattern matches another counter", userPattern, []string{"step 5/9\n", "step 1/50\n", "step 20/50\n"},
			heartbeat.Steps{Step: 5, Total: 9}},
		{"a much shorter counter is ahead", userPattern, []string{"step 5/900\n", "step 10/45\n"},
			heartbeat.Steps{Step: 5, Total: 900}},
		{"each epoch prints one step", userPattern, []string{"epoch 1 step 9\n", "epoch 2 step 9\n"},
			heartbeat.Steps{Step: 9}},
		{"the total changes", userPattern, []string{"step 5/9\n", "step 6/10\n", "step 7\n"},
			heartbeat.Steps{Step: 7}},
		{"LossMonitor's epochs add up", "", []string{loss(1, 50), loss(1, 100), loss(2, 50), loss(1, 100)},
			heartbeat.Steps{Age: 1000, Step: 150}},
		{"LossMonitor prints once in each epoch", "", []string{loss(1, 100), loss(2, 100), loss(3, 100)},
			heartbeat.Steps{Step: 300}},
	} {
		t.Run(c.name, func(t *testing.T) {
			steps := newFixture(c.pattern).print(c.texts...).Steps
			require.NotNil(t, steps)
			steps.Remaining = 0
			assert.Equal(t, c.want, *steps)
		})
	}
}

func TestALongerRunTakesOverFromAnEarlierBar(t *testing.T) {
	for name, c := range map[string]struct {
		earlier string
		limit   time.Duration
	}{
		"finished":  {bar("", 5000, 5000), takeOverFinished},
		"abandoned": {bar("", 10, 5000), takeOverAbandoned},
	} {
		f := newFixture("")
		assert.EqualValues(t, 5000, f.print(c.earlier, opening("", 90), bar("", 1, 90)).Steps.Total, name)
		f.pass(c.limit)
		assert.EqualValues(t, 90, f.print(bar("", 2, 90)).Steps.Total, name)
	}
}

func TestALongEvaluationDoesNotTakeOverFromALongerTraining(t *testing.T) {
	f := newFixture("")
	f.print(opening("", 90))
	f.pass(5 * time.Hour)
	f.print(bar("", 90, 90), opening("", 5000))
	f.pass(time.Hour)
	assert.EqualValues(t, 90, f.print(bar("", 4000, 5000)).Steps.Step)
}

func TestRemainingFollowsTheRecentSpeed(t *testing.T) {
	f := newFixture("")
	assert.Zero(t, f.print(iteration(1001, 5000)).Steps.Remaining)
	for step := 1002; step <= 1200; step++ {
		f.print(iteration(step, 5000))
	}
	assert.Equal(t, 3800*time.Second, f.Signs().Steps.Remaining.Duration())

	for step := 1201; step <= 1300; step++ {
		f.pass(9 * time.Second)
		f.print(iteration(step, 5000))
	}
	f.pass(time.Hour)
	assert.Equal(t, 37000*time.Second, f.Signs().Steps.Remaining.Duration(), "it is counted from the last step")
}

func TestRemainingWithBufferedOutput(t *testing.T) {
	f := newFixture("")
	signs := f.print(iteration(1, 14)+iteration(2, 14), iteration(3, 14)+iteration(4, 14))
	assert.Equal(t, 5*time.Second, signs.Steps.Remaining.Duration())
}

func TestCountersAreBounded(t *testing.T) {
	f := newFixture("")
	f.print(bar("Training: ", 5, 9))
	for total := range 1000 {
		f.print(bar("Loading: ", 1, total+1))
	}
	assert.Len(t, f.steps.counters, maxCounters)
	assert.EqualValues(t, 1001_000, f.print(bar("Training: ", 5, 9)).Steps.Age, "the training is remembered")
}

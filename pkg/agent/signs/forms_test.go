package signs

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func iteration(step, total int) string {
	return fmt.Sprintf(" [2026-03-01 10:00:00] iteration %8d/%8d | lm loss: 7.1E+00 |\n", step, total)
}

func bar(label string, step, total int) string {
	return fmt.Sprintf("\r%s%3d%%|██▍       | %d/%d [00:12<01:48,  1.20s/it]", label, 100*step/total, step, total)
}

func opening(label string, total int) string {
	return fmt.Sprintf("\r%s  0%%|          | 0/%d [00:00<?, ?it/s]", label, total)
}

const userPattern = `step (?P<step>[\d,]+)(?:/(?P<total>\d+))?`

var stepLines = []struct {
	name, pattern, text string
	step, total         int64
}{
	{"Megatron", "", iteration(120, 5000), 120, 5000},
	{"Megatron with torchrun's prefix", "", "[default7]:" + iteration(3, 10), 3, 10},
	{"Megatron in colour", "", "\x1b[32miteration \x1b[1;36m8\x1b[0m/\x1b[1;36m20\x1b[0m |\r\n", 8, 20},
	{"Megatron from a logger", "", "INFO data_loader.py:88 iteration 8/20 | loss 1\n", 8, 20},
	{"Megatron after an unfinished warning", "", "a warning" + iteration(4, 9), 4, 9},
	{"Hugging Face", "", bar("", 45, 300), 45, 300},
	{"a bar that ends in a return", "", bar("", 45, 300)[1:] + "\r", 45, 300},
	{"a bar without any return", "", bar("", 45, 300)[1:], 45, 300},
	{"a bar in colour", "", "\r 50%|\x1b[32m#####     \x1b[0m| 5/10 [1:00:02<1:00:02, 720.40s/it]\x1b[A", 5, 10},
	{"a bar with a rank", "", bar("[rank0]: Training: ", 7, 70), 7, 70},
	{"a bar with the loss", "", "\rEpoch 2:  10%|█ | 7/70 [00:03<00:27, 2.3it/s, loss=1.2, mem=3GB]", 7, 70},
	{"a bar of batches", "", "\rSFT:  10%|█ | 7/70 [00:03<00:27, 2.3batch/s, mem=3GB]", 7, 70},
	{"a bar without a total", "", "\rTraining: 812it [05:00,  2.71it/s]", 812, 0},
	{"LossMonitor", "", "epoch: 1 step: 375, loss is 0.031\n", 375, 0},
	{"MindFormers", "", "INFO - { Epoch:[  3/  4], step:[   20/  250], loss: 1.9, per_step_time: 810ms\n", 520, 1000},
	{"MindFormers without epochs", "", "INFO - { step:[   20/  250], loss: 1.9 }\n", 20, 250},
	{"a pattern", userPattern, "step 1,200/5000\n", 1200, 5000},
	{"a pattern without its total", userPattern, "at step 9 now\n", 9, 0},
	{"a pattern after a return", userPattern, "\rstep 9/50", 9, 50},
	{"a pattern after a word like eval", userPattern, "eval step 9/50\n", 9, 50},
	{"a step above its total", userPattern, "step 60/50\n", 60, 0},
	{"a pattern that ignores case", `(?i)Global STEP=(?P<step>\d+)`, "gLOBAL step=4\n", 4, 0},
	{"a pattern with anchors", `^(?P<step>\d+)$`, "x 1\n77\n2 y\n", 77, 0},
	{"a pattern with alternatives", `it=(?P<step>\d+)|batch (?P<step>\d+)`, "it=1\nbatch 2\n", 2, 0},
	{"a pattern with an optional word", `(?:training )?#(?P<step>\d+)`, "#6\n", 6, 0},
	{"a pattern in Chinese", `第(?P<step>\d+)步`, "第31步\n", 31, 0},
}

func TestStepsAreRecognized(t *testing.T) {
	for _, c := range stepLines {
		t.Run(c.name, func(t *testing.T) {
			// A pipe can split the text anywhere.
			for i := range len(c.text) {
				steps := newFixture(c.pattern).print(c.text[:i], c.text[i:]).Steps
				require.NotNil(t, steps, "split at %d", i)
				require.Equal(t, []int64{c.step, c.total}, []int64{steps.Step, steps.Total}, "split at %d", i)
			}
		})
	}
}

func TestOtherLinesAreNotSteps(t *testing.T) {
	for _, text := range []string{
		"saving checkpoint at iteration     500 to /ckpt/1\n",
		"  successfully saved checkpoint from iteration 500/1000\n",
		" validation loss at iteration 500 | lm loss value: 2.1 |\n",
		"  train_iters ..................... 5000\n",
		"Step 1/3: install the packages\n",
		" iteration 99999999999999999999/99999999999999999999 |\n",
		" iteration 5/10", // More digits may follow.
		opening("", 100),
		"\r 50%|█████     | 50/100 [00:00<?, ?it/s]",
	} {
		assert.Nil(t, newFixture("").print(text).Steps, text)
	}
	assert.Nil(t, newFixture(userPattern).print(iteration(1, 2), bar("", 1, 2)).Steps, "a pattern replaces the forms")
	assert.Nil(t, newFixture(`step (?P<step>\S+)`).print("step -1\n", "step NaN\n").Steps)
}

func TestChoresAreBusyWhileTheyAdvance(t *testing.T) {
	for _, format := range []string{
		"\rLoading checkpoint shards:  25%%|██▌ | %d/4 [00:02<00:06,  2.10s/it]",
		"\r[rank1]: Fetching 4 files:  25%%|██▌ | %d/4 [00:02<00:06,  2.10s/it]",
		"\rmodel-00001.safetensors:  25%%|██▌ | 1.%dG/4.9G [00:20<01:00, 61.3MB/s]",
		"\r 25%%|██▌ | %d/400 [00:20<01:00, 3.1kB/s]",
		"\rMap (num_proc=16):  25%%|██▌ | %d000/9000 [00:01<00:03, 2100.5 examples/s]",
		"\rRunning tokenizer on dataset:  25%%|██▌ | %d/9 [00:01<00:03,  2.10ba/s]",
		"\rGenerating train split:  25%%|██▌ | %d/9 [00:01<00:03,  2.10it/s]",
		"\rLoading test data:  25%%|██▌ | %d/9 [00:01<00:03,  2.10it/s]",
		"\rWriting model shards:  25%%|██▌ | %d/9 [00:01<00:03,  2.10it/s]",
	} {
		first := fmt.Sprintf(format, 1)
		second := fmt.Sprintf(format, 2)
		signs := newFixture("").print(first, second, second)
		assert.Nil(t, signs.Steps, first)
		if assert.NotNil(t, signs.BusyAge, first) {
			assert.EqualValues(t, 1000, *signs.BusyAge, first)
		}
	}
}

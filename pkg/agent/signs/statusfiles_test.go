package signs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

func op(group, ranks string, sequence int, status string) string {
	return fmt.Sprintf(`{"comm_ids":%q,"op_type":"ALLREDUCE","pg_id":%q,"seq":%d,"status":%q}`,
		ranks, group, sequence, status)
}

func statusOf(ops ...string) string {
	return `{"exception_message":"","global_pg_end_time":1772359200000,"is_master":false,"last_comm_op":[` +
		strings.Join(ops, ",") + "]}\n"
}

// pod has the status files of a few ranks.
type pod struct {
	*fixture
	t     *testing.T
	files statusFiles
}

func newPod(t *testing.T) *pod {
	p := &pod{fixture: newFixture(""), t: t}
	p.config.StatusDir = t.TempDir()
	return p
}

func (p *pod) path(rank int) string {
	name := fmt.Sprintf("torch_hccl_status-%d_10.0.0.7_0_16_41_1772359200000.log", rank)
	return filepath.Join(p.config.StatusDir, name)
}

func (p *pod) write(rank int, content string) *pod {
	require.NoError(p.t, os.WriteFile(p.path(rank), []byte(content), 0o600))
	return p
}

// sampleAndWait returns the sign five seconds after a sample.
func (p *pod) sampleAndWait() *heartbeat.Collectives {
	p.sampleStatusFiles(&p.files)
	p.pass(5 * time.Second)
	return p.Signs().Collectives
}

func TestOnlyAChangedOperationIsProgress(t *testing.T) {
	p := newPod(t)
	assert.Nil(t, p.sampleAndWait())
	started := statusOf(op("0", "all", 7, "start"))
	assert.EqualValues(t, 5000, p.write(0, started).sampleAndWait().Age)
	assert.EqualValues(t, 10_000, p.write(0, strings.Replace(started, "1772", "1999", 1)).sampleAndWait().Age)
	assert.EqualValues(t, 5000, p.write(0, statusOf(op("0", "all", 7, "end"))).sampleAndWait().Age)
	assert.EqualValues(t, 5000, p.write(0, statusOf(op("0", "all", 8, "end"))).sampleAndWait().Age)

	p.write(0, statusOf(op("0", "all", 9, "end"))).sampleStatusFiles(&p.files)
	assert.Equal(t, &heartbeat.Collectives{}, p.Signs().Collectives, "operations are left out while they change")
}

func TestWaitingAndIdleRanks(t *testing.T) {
	waiting := newPod(t).
		write(0, statusOf(op("0", "all", 40, "end"), op("3", "0 1 2 3 ", 8, "start"))).
		write(1, statusOf(op("0", "all", 40, "end"), op("3", "0 1 2 3 ", 9, "start"))).sampleAndWait()
	assert.Empty(t, waiting.Idle, "a rank that waits in one group is not idle in another")
	require.Len(t, waiting.Waiting, 1)
	group := waiting.Waiting[0].Group
	assert.EqualValues(t, 9, waiting.Waiting[0].Sequence)

	idle := newPod(t).
		write(2, statusOf(op("3", "0 1 2 3 ", 8, "end"))).
		write(3, statusOf(op("3", "0 1 2 3 ", 7, "end"))).sampleAndWait()
	assert.Empty(t, idle.Waiting)
	assert.Equal(t, []heartbeat.Operation{{Group: group, Sequence: 7}}, idle.Idle)

	others := newPod(t).write(4, statusOf(op("3", "4 5 ", 1, "end"), op("4", "0 1 2 3 ", 1, "end"))).sampleAndWait()
	require.Len(t, others.Idle, 2)
	assert.NotContains(t, []string{others.Idle[0].Group, others.Idle[1].Group}, group)
}

func TestNoRankIsBehindInSendsAndReceives(t *testing.T) {
	as := func(kind, op string) string { return statusOf(strings.Replace(op, "ALLREDUCE", kind, 1)) }
	sign := newPod(t).
		write(0, as("SEND", op("5", "0 1 2 ", 10, "end"))).
		write(1, as("RECV", op("5", "0 1 2 ", 20, "start"))).sampleAndWait()
	assert.Len(t, sign.Idle, 1)
	assert.Equal(t, sign.Idle, sign.Waiting)
}

func TestOnlyARanksNewestFileCounts(t *testing.T) {
	p := newPod(t).write(0, statusOf(op("0", "all", 2, "start")))
	earlier := filepath.Join(p.config.StatusDir, "torch_hccl_status-0_10.0.0.7_0_16_99_1772359100000.log")
	require.NoError(t, os.WriteFile(earlier, []byte(statusOf(op("0", "all", 1, "end"))), 0o600))
	sign := p.sampleAndWait()
	assert.Len(t, sign.Waiting, 1)
	assert.Empty(t, sign.Idle)
}

func TestBadContentChangesNothing(t *testing.T) {
	valid := statusOf(op("0", "all", 7, "start"))
	next := statusOf(op("0", "all", 8, "end"))
	for name, content := range map[string]string{
		"empty":          "",
		"half written":   next[:len(next)-20],
		"binary":         "\x00\xff\x1b",
		"another type":   `{"last_comm_op":7}`,
		"no operations":  `{"last_comm_op":[{},null]}`,
		"unknown status": statusOf(op("0", "all", 8, "end"), op("1", "0 1 ", 8, "paused")),
		"deeply nested":  strings.Repeat("[", maxStatusBytes),
		"too large":      next + strings.Repeat(" ", maxStatusBytes),
	} {
		p := newPod(t)
		assert.Nil(t, p.write(0, content).sampleAndWait(), name)
		want := p.write(0, valid).sampleAndWait()
		want.Age += 5000
		assert.Equal(t, want, p.write(0, content).sampleAndWait(), name)
		want.Age += 5000
		assert.Equal(t, want, p.write(0, valid).sampleAndWait(), name)
	}
}

func TestAReportWithManyGroupsFitsInALine(t *testing.T) {
	p := newPod(t)
	for rank, status := range []string{"start", "end"} {
		var ops []string
		for group := range 1000 {
			ops = append(ops, op(strings.Repeat("g", 100)+fmt.Sprint(group), "all", 1<<30, status))
		}
		p.write(rank, statusOf(ops...))
	}
	sign := p.sampleAndWait()
	assert.Len(t, sign.Waiting, heartbeat.MaxGroups)
	assert.Equal(t, sign.Waiting, sign.Idle, "both lists keep the same groups")
	line, err := json.Marshal(sign)
	require.NoError(t, err)
	assert.Less(t, len(line), heartbeat.MaxLineBytes/2)
}

func TestNewRemovesOnlyStatusFiles(t *testing.T) {
	p := newPod(t).write(0, "old")
	kept := []string{"checkpoint.pt", "torch_hccl_status-notes.log"}
	for _, name := range kept {
		require.NoError(t, os.WriteFile(filepath.Join(p.config.StatusDir, name), nil, 0o600))
	}
	require.NoError(t, os.Mkdir(p.path(1), 0o700))
	New(p.config)
	assert.NoFileExists(t, p.path(0))
	assert.DirExists(t, p.path(1))
	for _, name := range kept {
		assert.FileExists(t, filepath.Join(p.config.StatusDir, name))
	}
}

func FuzzStatusFile(f *testing.F) {
	f.Add([]byte(statusOf(op("0", "all", 7, "start"), op("1", "0 1 ", 2, "end"))))
	f.Fuzz(func(t *testing.T, content []byte) {
		files := statusFiles{files: map[string]*statusFile{"": {groups: decodeStatus(content)}}}
		waiting, idle := files.operations()
		require.True(t, len(waiting) == 0 || len(idle) == 0, "one rank cannot both wait and be idle")
		for _, operation := range append(waiting, idle...) {
			require.LessOrEqual(t, len(operation.Group), heartbeat.MaxGroupIDBytes)
		}
	})
}

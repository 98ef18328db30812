package ray

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWorkerWaitsForTheHeadAndEndsOnSIGTERM(t *testing.T) {
	p, listen := newWorker(t)
	p.start().awaitLog("waiting for Ray's head")
	assert.Empty(t, p.startArgs())
	head := listen()
	p.awaitLog("joined the cluster")
	assert.Subset(t, p.startArgs(), []string{
		"--address=" + head.Addr().String(), `--resources={"NPU":8,"ascendjob-worker-4":1}`,
	})
	assert.NotContains(t, p.startArgs(), "--head")

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 143, p.exitCode())
	assert.Empty(t, p.read("message"))
	p.assertRayHasEnded()
}

func TestAWorkerGivesUpOnAMissingHead(t *testing.T) {
	p, _ := newWorker(t)
	assert.Equal(t, 1, p.start(envJoinSeconds+"=1").exitCode())
	assert.Contains(t, p.read("message"), "timed out: cannot reach Ray's head in the leader's pod: dial tcp 127.0.0.1:")
}

func TestAWorkerCleansUpAndTriesAgain(t *testing.T) {
	p, listen := newWorker(t)
	listen()
	p.write("before-start", `[[ -e left.pid ]] || { sleep 1000 & echo $! >left.pid; exit 1; }`)
	p.start().awaitLog("joined the cluster")
	assert.ErrorIs(t, syscall.Kill(p.pid("left"), 0), syscall.ESRCH)
}

func TestAWorkerThatCannotJoinSaysWhy(t *testing.T) {
	p, listen := newWorker(t)
	listen()
	p.write("before-start", `mkdir -p tmp/ray/session_latest/logs && seq 5000 >$_/raylet.err
		echo RuntimeError: Version mismatch >&2; exit 1`)
	assert.Equal(t, 1, p.start().exitCode())
	assert.Contains(t, p.read("message"), "Version mismatch")
	assert.Len(t, p.read("starts"), tries)
	assert.Regexp(t, `raylet.err ends with:\n\d+\n3\d{3}\n[\d\n]+\n5000\n`, p.read("log"))
}

func TestTheEndOfAWorkersRaylet(t *testing.T) {
	for name, c := range map[string]struct {
		signal      syscall.Signal
		headHasGone bool
		want        int
	}{
		"killed":         {syscall.SIGKILL, false, 137},
		"exits with 0":   {syscall.SIGTERM, false, 1},
		"after the head": {syscall.SIGKILL, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p, listen := newWorker(t)
			head := listen()
			p.start().awaitLog("joined the cluster")
			if c.headHasGone {
				require.NoError(t, head.Close())
			}
			require.NoError(t, syscall.Kill(p.pid("raylet"), c.signal))
			assert.Equal(t, c.want, p.exitCode())
			assert.Equal(t, c.headHasGone, p.read("message") == "", p.read("message"))
			p.assertRayHasEnded()
		})
	}
}

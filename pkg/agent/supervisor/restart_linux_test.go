package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

func TestHoldLastsUntilTheServerEndsIt(t *testing.T) {
	t.Parallel()
	for _, code := range []int{0, 3} {
		p := newPod(t, fmt.Sprint("echo why; exit ", code), "--hold", "--attempt=2").start()
		p.server.awaitPhase(2, heartbeat.Stopped)
		// An attempt that is not above the supervisor's own has no effect.
		p.server.direct(startOf(2))
		report := p.server.awaitMore()
		assert.Equal(t, heartbeat.Stopped, report.Phase)
		assert.EqualValues(t, code, report.Exit.Code)
		assert.Positive(t, report.Exit.Age)
		p.server.direct(heartbeat.Directive{})
		assert.Equal(t, code, p.exitCode())
		assert.Equal(t, "why\n", p.stdout.String())
	}
}

func TestExitIsReportedBeforeTheRestIsEnded(t *testing.T) {
	t.Parallel()
	p := newPod(t, "trap '' TERM; read <&0 & echo mine >message; exit 3", "--hold", "--grace=1h").start()
	p.server.direct(hold)
	report := p.server.awaitPhase(0, heartbeat.Stopping)
	assert.EqualValues(t, 3, report.Exit.Code)
	assert.Equal(t, "mine\n", report.Exit.Message)
	p.server.direct(startOf(1))
	report = p.server.awaitMore()
	assert.Equal(t, heartbeat.Stopping, report.Phase, "two attempts must not meet")
	assert.Zero(t, report.Attempt)
	p.proceed()
	p.server.awaitPhase(1, heartbeat.Stopping)
}

func TestRestartInPlace(t *testing.T) {
	t.Parallel()
	p := newPod(t, `echo "attempt $ASCENDJOB_ATTEMPT [$(<message)]"; echo old >message; echo "step 5"; read`,
		"--hold", `--step-pattern=step (?P<step>\d+)`).start()
	p.server.await("the step", func(r heartbeat.Report) bool { return r.Steps != nil && r.Steps.Step == 5 })

	p.server.direct(stopFor(1))
	assert.Nil(t, p.server.awaitBarrier(1).Exit)
	p.server.direct(stopFor(3))
	assert.Zero(t, p.server.awaitBarrier(3).Attempt)
	p.server.direct(startOf(2))
	assert.Equal(t, heartbeat.Stopped, p.server.awaitMore().Phase, "it has promised to start no attempt before 3")

	p.server.direct(startOf(3))
	p.awaitOutput("attempt 3 []\nstep 5\n")
	assert.Equal(t, heartbeat.Running, p.server.awaitMore().Phase)
	p.server.direct(heartbeat.Directive{Attempt: 3, Interval: often})
	p.proceed()
	assert.Zero(t, p.exitCode())
	assert.Equal(t, "attempt 0 []\nstep 5\nattempt 3 []\nstep 5\n", p.stdout.String())
	assert.Equal(t, prefix+"restarting in place, as attempt 3\n", p.stderr.String())
}

func TestSignsBelongToOneAttempt(t *testing.T) {
	t.Parallel()
	p := newPod(t, `((ASCENDJOB_ATTEMPT)) || { echo "iteration 7/ 10 |"; exit 1; }; read`, "--hold").start()
	assert.EqualValues(t, 10, p.server.awaitPhase(0, heartbeat.Stopped).Steps.Total)
	p.server.direct(startOf(1))
	p.server.awaitPhase(1, heartbeat.Running)
	report := p.server.awaitMore()
	assert.Nil(t, report.Exit)
	assert.Nil(t, report.Steps)
	assert.Nil(t, report.Output)
}

func TestTheChipsSettleBeforeAStart(t *testing.T) {
	t.Parallel()
	p := newPod(t, "exit 1", "--hold", "--settle=1h").start()
	p.server.direct(startOf(1))
	p.server.awaitBarrier(1)
	assert.Zero(t, p.server.awaitMore().Attempt)
}

func TestARestartThatIsCalledOff(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]int{
		"echo ready; read":                             143,
		"trap 'exit 0' TERM; echo ready; read":         143,
		"trap 'exit 4' TERM; echo ready; read":         4,
		"trap '' TERM; echo ready; read":               137,
		"echo ready; (trap '' TERM; sleep 1000) & :":   0,
		"echo ready; (trap '' TERM; sleep 1000) & ! :": 1,
	} {
		grace := "--grace=1h"
		if strings.Contains(script, "trap ''") {
			grace = "--grace=50ms"
		}
		p := newPod(t, script, "--hold", grace).start()
		p.awaitOutput("ready")
		if !strings.HasSuffix(script, "; read") {
			p.server.awaitPhase(0, heartbeat.Stopped)
		}
		p.server.direct(stopFor(1))
		p.server.awaitBarrier(1)
		p.server.direct(heartbeat.Directive{})
		assert.Equal(t, want, p.exitCode(), script)
	}
}

func TestWaitsWithoutAServerAreBounded(t *testing.T) {
	t.Parallel()
	p := newPod(t, "exit 3", "--hold", "--after-exit=100ms")
	p.server.disconnect(unavailable)
	assert.Equal(t, 3, p.start().exitCode())

	// The shorter limit no longer applies once a restart has begun.
	p = newPod(t, "read", "--hold", "--after-exit=0", "--after-stop=2s").start()
	p.server.direct(stopFor(1))
	p.server.awaitBarrier(1)
	p.server.disconnect(unavailable)
	assert.Equal(t, 143, p.exitCode())
}

func TestAServerThatAnswersExtendsAHold(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	p := newPod(t, "read", "--after-exit="+limit.String()).start()
	p.server.direct(hold)
	p.server.awaitMore()
	p.proceed()
	p.server.await("a long hold", func(r heartbeat.Report) bool {
		return r.Exit != nil && r.Exit.Age.Duration() > limit+limit/4
	})
}

// unrulyScript leaves a different kind of process behind in each attempt.
const unrulyScript = `
case $((ASCENDJOB_ATTEMPT % 10)) in
1) setsid sleep 1000 & ;;
2) sleep 1000 & kill -STOP $! ;;
3) trap '' TERM; setsid sleep 1000 & ;;
4) (setsid bash -c '(sleep 1000 &); sleep 1000' &) ;;
5) trap '' TERM; hop() { (($1)) && hop $(($1 - 1)) & }; hop 500 ;;
6) trap '' TERM; setsid bash -c 'while :; do sleep 1000 & sleep 0.005; done' & ;;
7) ln -sf "$(command -v sleep)" 'a) R 1 (b'; setsid './a) R 1 (b' 1000 & ;;
8) trap 'setsid sleep 1000 & exit' TERM ;;
esac
echo "ready $ASCENDJOB_ATTEMPT."
((ASCENDJOB_ATTEMPT % 3 == 1)) && exit 1
((ASCENDJOB_ATTEMPT % 10 == 9)) && kill -STOP $$
read`

func TestAHundredRestartsLeaveNothing(t *testing.T) {
	t.Parallel()
	bystander := exec.CommandContext(t.Context(), "sleep", "1000")
	require.NoError(t, bystander.Start())
	p := newPod(t, unrulyScript, "--hold", "--grace=20ms").start()
	descriptors := func() int {
		entries, _ := os.ReadDir(p.proc("fd"))
		return len(entries)
	}
	var first int
	for attempt := range int32(101) {
		p.awaitOutput(fmt.Sprintf("ready %d.", attempt))
		p.server.direct(stopFor(attempt + 1))
		p.server.awaitBarrier(attempt + 1)
		require.Empty(t, p.processes(), "after attempt %d", attempt)
		if attempt == 0 {
			first = descriptors()
		}
		if attempt < 100 {
			p.server.direct(startOf(attempt + 1))
		}
	}
	await(t, "the first number of descriptors", func() bool { return descriptors() <= first })
	assert.Equal(t, 101, strings.Count(p.stdout.String(), "ready"))

	require.NoError(t, bystander.Process.Signal(syscall.SIGUSR1))
	assert.EqualError(t, bystander.Wait(), "signal: user defined signal 1")
}

func TestAStoppedProcessCanHandleSIGTERM(t *testing.T) {
	t.Parallel()
	p := newPod(t, "trap 'echo saved; exit' TERM; kill -STOP $$; read", "--grace=1h").start()
	p.server.direct(hold)
	p.server.await("a frozen process", func(r heartbeat.Report) bool { return r.Frozen })
	p.server.direct(stopFor(1))
	p.server.awaitBarrier(1)
	p.awaitOutput("saved")
}

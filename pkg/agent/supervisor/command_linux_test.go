package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

func TestExitCodeAndTerminationMessage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, message string
		code            int
	}{
		"success":            {"echo fine", "", 0},
		"failure":            {"echo one >&2; echo two >&2; exit 42", "one\ntwo", 42},
		"a signal":           {"echo last; kill -KILL $$", "last", 137},
		"the user's message": {"echo output; echo mine >message; exit 1", "mine\n", 1},
		"its own group":      {"kill 0", "", 143},
		"an open pipe":       {"setsid sleep 1000 & echo left; exit 3", "left", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t, "read; "+c.script).start()
			p.server.awaitPhase(0, heartbeat.Running)
			p.proceed()
			assert.Equal(t, c.code, p.exitCode())
			assert.Equal(t, c.message, p.read("message"))
			assert.Empty(t, p.processes())
			last := p.server.awaitPhase(0, heartbeat.Stopped)
			require.NotNil(t, last.Exit)
			assert.EqualValues(t, c.code, last.Exit.Code)
		})
	}
}

func TestCommandThatCannotStart(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]struct {
		code   int
		reason string
	}{
		"no-such-command": {127, "executable file not found in $PATH"},
		"./missing":       {127, "no such file or directory"},
		"./status":        {126, "is a directory"},
		"./token":         {126, "exec format error"},
	} {
		p := newCommandPod(t, []string{command}).start()
		assert.Equal(t, want.code, p.exitCode(), command)
		assert.Contains(t, p.read("message"), fmt.Sprintf("cannot run %q", command))
		assert.Contains(t, p.read("message"), want.reason)
		assert.Equal(t, p.read("message")+"\n", p.stderr.String())
	}
}

func TestEnvironment(t *testing.T) {
	t.Parallel()
	p := newCommandPod(t, []string{"env"}, "--attempt=7")
	p.Env = append(p.Env, "RANKTABLE_SERVERS=mine", "odd name=$(x)", "EMPTY=")
	assert.Zero(t, p.start().exitCode())
	want := append(p.Env, "TORCH_HCCL_STATUS_SAVE_PATH="+p.path("status"), "ASCENDJOB_ATTEMPT=7", "")
	assert.Equal(t, want, strings.Split(p.stdout.String(), "\n"))
	assert.DirExists(t, p.path("status"))

	p = newCommandPod(t, []string{"env"})
	p.Env = append(p.Env, "TORCH_HCCL_STATUS_SAVE_PATH="+p.path("mine"))
	assert.Zero(t, p.start().exitCode())
	assert.Equal(t, append(p.Env, "ASCENDJOB_ATTEMPT=0", ""), strings.Split(p.stdout.String(), "\n"))
}

func TestSignalsGoToTheCommandAlone(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGQUIT, syscall.SIGABRT, 37}
	script := "sleep 1000 & "
	for _, signal := range signals {
		script += fmt.Sprintf("trap 'echo got %d' %[1]d; ", signal)
	}
	p := newPod(t, script+"echo ready; while kill -0 $!; do wait; done").start()
	p.awaitOutput("ready")
	for _, signal := range signals {
		p.signal(signal)
		p.awaitOutput(fmt.Sprintf("got %d\n", signal))
	}
	assert.Len(t, p.processes(), 2)
}

func TestTerminationNeitherHoldsNorRestarts(t *testing.T) {
	t.Parallel()
	p := newPod(t, "trap 'echo saving; read; exit 5' TERM; sleep 1000 & echo ready; wait", "--hold").start()
	p.server.direct(hold)
	p.awaitOutput("ready")
	p.signal(syscall.SIGTERM)
	p.awaitOutput("saving")
	p.server.direct(startOf(1))
	p.server.awaitMore()
	p.proceed()
	assert.Equal(t, 5, p.exitCode())
	assert.Equal(t, "ready\nsaving\n", p.stdout.String())
	assert.Empty(t, p.processes())
	p.server.awaitPhase(0, heartbeat.Stopping)
	for _, report := range p.server.seenReports() {
		assert.Nil(t, report.Exit)
		assert.Zero(t, report.Target)
		assert.NotEqual(t, heartbeat.Stopped, report.Phase)
	}
}

func TestTerminationEndsAHold(t *testing.T) {
	t.Parallel()
	p := newPod(t, "exit 9", "--hold").start()
	p.server.awaitPhase(0, heartbeat.Stopped)
	p.signal(syscall.SIGTERM)
	assert.Equal(t, 9, p.exitCode())
}

func TestOrphansAreReaped(t *testing.T) {
	t.Parallel()
	p := newPod(t, "(sleep 1000 & echo $! >orphan); echo ready; read").start()
	p.awaitOutput("ready")
	pid, err := strconv.Atoi(strings.TrimSpace(p.read("orphan")))
	require.NoError(t, err)
	parent, _ := process.Parent(pid)
	require.Equal(t, p.Process.Pid, parent)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	await(t, "the zombie's end", func() bool {
		_, exists := process.Parent(pid)
		return !exists
	})
	p.proceed()
	assert.Zero(t, p.exitCode(), "the orphan's code is not the command's")
}

// A shell that is PID 1 ignores SIGTERM, so without a supervisor its children have the pod's whole grace period.
func TestAsPID1ChildrenKeepTheGracePeriod(t *testing.T) {
	t.Parallel()
	unshare := []string{"unshare", "--user", "--map-root-user", "--pid", "--mount-proc", "--fork"}
	if out, err := exec.Command(unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot create a PID namespace: %v: %s", err, out)
	}
	p := newPod(t, `bash -c 'trap "echo saving; read; echo saved; exit" TERM
		echo ready; sleep 1000 & kill -TERM 1; wait'
		echo unreachable`, "--grace=0")
	p.Path, _ = exec.LookPath(unshare[0])
	p.Args = append(unshare, p.Args...)
	p.start().server.direct(hold)
	p.awaitOutput("saving")
	assert.Equal(t, heartbeat.Stopping, p.server.awaitMore().Phase)
	p.proceed()
	assert.Equal(t, 143, p.exitCode())
	assert.Equal(t, "ready\nsaving\nsaved\n", p.stdout.String())
}

func TestPipefailFindsTheShellBehindRay(t *testing.T) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	require.NoError(t, err)
	sh := filepath.Join(t.TempDir(), "sh")
	require.NoError(t, os.Symlink(bash, sh))
	leader, _ := withPipefail([]string{os.Args[0], "--ray", "--", sh, "-c", "--"}, nil, "")
	assert.Equal(t, []string{os.Args[0], "--ray", "--", sh, "-o", "pipefail", "-c", "--"}, leader)
	worker, _ := withPipefail([]string{os.Args[0], "--ray", "--"}, nil, "")
	assert.Equal(t, []string{os.Args[0], "--ray", "--"}, worker)
}

func TestPipefail(t *testing.T) {
	t.Parallel()
	const crash = "(exit 7) | cat"
	bash, err := exec.LookPath("bash")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		command    []string
		flags, env []string
		want       int
	}{
		"off":                  {[]string{"bash", "-c", crash}, []string{"--pipefail=false"}, nil, 0},
		"bash":                 {[]string{"bash", "-c", crash}, nil, nil, 7},
		"bash as sh":           {[]string{"./sh", "-c", crash}, nil, nil, 7},
		"a nested script":      {[]string{"bash", "-c", "./crash; exit $?"}, nil, nil, 7},
		"below the system sh":  {[]string{"sh", "-c", "./crash; exit $?"}, nil, nil, 7},
		"below another binary": {[]string{"env", "./crash"}, nil, nil, 7},
		"no other option":      {[]string{"./sh", "-euc", "./careless; exit $?"}, nil, nil, 0},
		"no directory":         {[]string{"bash", "-c", crash}, []string{"--status-dir="}, nil, 7},
		"a reader that leaves": {[]string{"bash", "-c", "yes | head -1"}, nil, nil, 141},
		"the user's BASH_ENV": {
			[]string{"bash", "-c", "(exit $CODE) | cat"}, nil, []string{"BASH_ENV=$TEST_POD/rc"}, 8,
		},
	} {
		p := newCommandPod(t, c.command, append([]string{"--pipefail"}, c.flags...)...)
		p.Env = append(p.Env, c.env...)
		require.NoError(t, os.Symlink(bash, p.path("sh")))
		p.write("crash", "#!"+bash+"\n"+crash)
		p.write("careless", "#!"+bash+"\nfalse; echo $UNSET; ! shopt -qo posix")
		p.write("rc", "CODE=8")
		assert.Equal(t, c.want, p.start().exitCode(), name)
		assert.Empty(t, p.stderr.String(), name)
	}
}

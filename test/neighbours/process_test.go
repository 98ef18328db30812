package neighbours

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// process is a real binary that runs under a root directory of its own. The suite fails if it ends by itself.
type process struct {
	// suite outlives the scenarios that restart the process.
	suite *testing.T
	root  string
	name  string
	args  []string
	env   []string
	log   string

	command  *exec.Cmd
	exited   chan struct{}
	stopping atomic.Bool
}

func (p *process) start(t *testing.T) {
	t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	p.command = &exec.Cmd{
		Path:        filepath.Join(binariesPath, p.name),
		Args:        append([]string{p.name}, p.args...),
		Env:         append([]string{"HOME=/"}, p.env...),
		Dir:         "/",
		Stdout:      log,
		Stderr:      log,
		SysProcAttr: confinedTo(p.root),
	}
	p.exited = make(chan struct{})
	p.stopping.Store(false)
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The kernel ends the child when the thread that started it ends.
		defer close(p.exited)
		err := p.command.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.command.Wait() // ProcessState has the outcome.
		if !p.stopping.Load() {
			p.suite.Errorf("%s died (%v). Its log ends with:\n%s", p.name, p.command.ProcessState, p.lastLines())
		}
	}()
	require.NoError(t, <-started, "starting %s", p.name)
	require.NoError(t, log.Close())
}

func (p *process) stop() {
	if p.command == nil || p.command.Process == nil {
		return
	}
	p.stopping.Store(true)
	_ = p.command.Process.Kill() // It fails only if the process has ended already.
	<-p.exited
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) lastLines() []byte {
	const count = 40
	log, _ := os.ReadFile(p.log) // Without it, the message still says what died.
	lines := bytes.Split(log, []byte("\n"))
	return bytes.Join(lines[max(len(lines)-count, 0):], []byte("\n"))
}

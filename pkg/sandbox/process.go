package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const loopback = "127.0.0.1"

// process is a child whose output goes to a log file.
type process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

func startProcess(log, binary string, args ...string) (*process, error) {
	return startCommand(log, exec.Command(binary, args...))
}

func startCommand(log string, command *exec.Cmd) (*process, error) {
	output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	p := &process{command: command, log: log, exited: make(chan struct{})}
	command.Stdout = output
	command.Stderr = output
	command.SysProcAttr = childAttributes()

	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that created it exits, so the thread must stay alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.command.Start()
		started <- err
		if err == nil {
			_ = p.command.Wait() // ProcessState has the outcome.
		}
	}()
	return p, errors.Join(<-started, output.Close())
}

// stop asks the process to exit, and kills it after the grace period.
func (p *process) stop(gracePeriod time.Duration) {
	// Signals fail only if the process has ended already.
	_ = p.command.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(gracePeriod):
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// exitError describes a process that has exited, with the last lines of its log.
func (p *process) exitError() error {
	const lastLines = 5
	log, _ := os.ReadFile(p.log)
	lines := bytes.Split(bytes.TrimSpace(log), []byte("\n"))
	tail := bytes.Join(lines[max(len(lines)-lastLines, 0):], []byte("\n"))
	name := filepath.Base(p.command.Path)
	return fmt.Errorf("%s ended (%v); %s ends with:\n%s", name, p.command.ProcessState, p.log, tail)
}

// freePort picks a port below the kernel's ephemeral range. An outgoing connection
// could otherwise take the port before its server starts, or while it restarts.
func freePort() (port int, err error) {
	const first, count = 12000, 20000
	for range 100 {
		port = first + rand.IntN(count)
		if err = checkFree(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("finding a free port: %w", err)
}

func checkFree(port int) error {
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

package ray

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"
)

const (
	// gracePeriod is the time from SIGTERM to SIGKILL. It is short, because Ray's actors hold the chips.
	gracePeriod = time.Second
	// stuckAfter is how long SIGKILL may take before the rest is left to the container runtime, or to the supervisor.
	stuckAfter   = 2 * time.Second
	killInterval = 20 * time.Millisecond

	forever = time.Duration(1<<63 - 1)
)

var errTerminated = errors.New("the pod is terminating")

// child is a process whose end matters.
type child struct {
	pid    int
	exited bool
	code   int
}

// children has all descendants. Ray's daemons become children when `ray start` exits. Only one goroutine uses it.
type children struct {
	signals, exits chan os.Signal
	watched        map[int]*child
	// command gets the signals, once it has started.
	command *child
}

func adoptChildren() *children {
	c := &children{signals: make(chan os.Signal, 64), exits: make(chan os.Signal, 1), watched: map[int]*child{}}
	process.BecomeSubreaper()
	signal.Notify(c.signals, process.ForwardedSignals()...)
	signal.Notify(c.exits, syscall.SIGCHLD)
	// Without a handler, a write to a closed stderr would end this process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return c
}

func (c *children) start(file string, args []string, attributes *os.ProcAttr) (*child, error) {
	started, err := os.StartProcess(file, args, attributes)
	if err != nil {
		return nil, err
	}
	watched := c.watch(started.Pid)
	return watched, started.Release()
}

func (c *children) watch(pid int) *child {
	c.watched[pid] = &child{pid: pid}
	return c.watched[pid]
}

func (c *children) reap() (noneLeft bool) {
	return process.Reap(func(pid int, status syscall.WaitStatus) {
		if ended := c.watched[pid]; ended != nil {
			ended.exited = true
			ended.code = process.ExitCode(status)
			delete(c.watched, pid)
		}
	})
}

// signal is safe, because the ID of a process stays its own until it is reaped.
func (c *child) signal(signal syscall.Signal) {
	if !c.exited {
		_ = syscall.Kill(c.pid, signal)
	}
}

// await returns when one of the given children has exited, or after the limit. It forwards signals to the command. If
// there is none, SIGTERM and SIGINT end the wait with errTerminated.
func (c *children) await(limit time.Duration, awaited ...*child) error {
	timeout := time.After(limit)
	for {
		c.reap()
		for _, one := range awaited {
			if one.exited && len(c.signals) == 0 {
				return nil
			}
		}
		select {
		case received := <-c.signals:
			if c.command != nil {
				c.command.signal(received.(syscall.Signal))
			} else if received == syscall.SIGTERM || received == syscall.SIGINT {
				return errTerminated
			}
		case <-c.exits:
		case <-timeout:
			return nil
		}
	}
}

// endAll ends every descendant. `ray stop` is slow, and would also end the Ray of other pods under hostPID.
func (c *children) endAll() {
	process.SignalDescendants(syscall.SIGTERM, syscall.SIGCONT)
	for begun := time.Now(); !c.reap() && time.Since(begun) < gracePeriod+stuckAfter; time.Sleep(killInterval) {
		if time.Since(begun) >= gracePeriod {
			process.KillDescendants()
		}
	}
}

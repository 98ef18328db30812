package supervisor

import (
	"fmt"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// The bounds of the time between two rounds of SIGKILL.
	minKillInterval = 5 * time.Millisecond
	maxKillInterval = time.Second
	// stuckAfter is how long SIGKILL may take before a supervisor that wants to exit leaves the rest to the runtime.
	stuckAfter = 2 * time.Second
)

// attempt is one run of the command, with all of its descendants.
type attempt struct {
	state
	pid int

	// exited is set once the command has been reaped. signaled says that a signal has ended it.
	exited, signaled bool
	code             int
	// interrupted is set if the supervisor has ended the command.
	interrupted bool
	// superseded is when the server first asked for a later attempt, and stopped is when the last process ended.
	superseded, stopped time.Time

	termSent bool
	// killAt is when SIGKILL follows SIGTERM. If it is zero, SIGKILL is left to the kubelet.
	killAt, nextKill time.Time
}

// startAttempt starts the command. A command that cannot start counts as one that has exited.
func startAttempt(number int32, command *command, output *output) *attempt {
	a := &attempt{state: state{number: number, phase: heartbeat.Running, started: time.Now(), output: output}}
	var err error
	if a.pid, err = command.start(number, output.stdout, output.stderr); err != nil {
		a.exited = true
		a.code = process.StartFailureCode(err)
		_, _ = fmt.Fprintf(output.stderr, "%scannot run %.256q: %v\n", prefix, command.args[0], err)
	}
	output.closeWriters()
	return a
}

// signal sends a signal to the command alone, as a container runtime does.
func (a *attempt) signal(signal syscall.Signal) {
	if !a.exited {
		_ = syscall.Kill(a.pid, signal) // The process is not reaped, so the ID is still its own.
	}
}

// reap collects the children that have ended, and reports whether none is left.
func (a *attempt) reap() (noneLeft bool) {
	return process.Reap(func(pid int, status syscall.WaitStatus) {
		if pid == a.pid && !a.exited {
			a.exited = true
			a.signaled = status.Signaled()
			a.code = process.ExitCode(status)
		}
	})
}

// kill sends the signals that are due to every descendant, and returns when the next ones are.
func (a *attempt) kill() time.Time {
	now := time.Now()
	switch {
	case !a.termSent:
		a.termSent = true
		a.nextKill = a.killAt
		// A stopped process handles no signal until it continues.
		process.SignalDescendants(syscall.SIGTERM, syscall.SIGCONT)
	case !a.killAt.IsZero() && !now.Before(a.nextKill):
		a.signal(syscall.SIGKILL)
		process.KillDescendants()
		a.nextKill = time.Now().Add(min(max(now.Sub(a.killAt)/4, minKillInterval), maxKillInterval))
	}
	return a.nextKill
}

// isStuck reports whether a process has survived SIGKILL, for example in a call to a driver.
func (a *attempt) isStuck() bool { return !a.killAt.IsZero() && time.Since(a.killAt) > stuckAfter }

func (a *attempt) markStopped() {
	a.phase = heartbeat.Stopped
	a.stopped = time.Now()
	a.output.close()
}

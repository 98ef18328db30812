package process

import (
	"errors"
	"io/fs"
	"os/exec"
	"syscall"
)

// The exit codes that shells use.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
	signalBase        = 128
)

// StartFailureCode is the exit code for a command that could not start.
func StartFailureCode(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return codeNotFound
	}
	return codeNotExecutable
}

// SignalCode is the exit code for a command that a signal has ended.
func SignalCode(signal syscall.Signal) int { return signalBase + int(signal) }

// ExitCode is the exit code for a command that has ended in any way.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return SignalCode(status.Signal())
	}
	return status.ExitStatus()
}

// Reap collects the children that have ended, and reports whether none is left. Every orphan becomes a child of a
// subreaper, so it then has no descendant either. Unlike a search of /proc, this cannot miss a process that forks.
func Reap(ended func(pid int, status syscall.WaitStatus)) (noneLeft bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || pid == 0:
			return errors.Is(err, syscall.ECHILD)
		case !status.Stopped():
			ended(pid, status)
		}
	}
}

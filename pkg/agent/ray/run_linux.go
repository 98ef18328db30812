package ray

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/signs"
)

const (
	// retryInterval is the pause between two tries, and between two counts of the nodes.
	retryInterval = 500 * time.Millisecond
	// reminderInterval is how often a wait is reported again.
	reminderInterval = time.Minute
)

// node is this pod's part of the cluster.
type node struct {
	Options
	// program is the path of `ray`.
	program  string
	children *children
	// noInput is the standard input of `ray`. The container's own belongs to the command.
	noInput *os.File
}

// exitError is a failure with an exit code of its own.
type exitError struct {
	error
	code int
}

// Run returns the code with which the process must exit. The error is for the termination message, and is nil if the
// code is the command's own. Run takes over the process's signals and children, and leaves none of them running.
func Run(options Options, command []string) (int, error) {
	// Training nodes have hundreds of cores, and the runtime would keep threads and caches for each.
	runtime.GOMAXPROCS(2)
	n := &node{Options: options, children: adoptChildren()}
	code, err := n.run(command)
	n.children.endAll()

	var exit exitError
	switch {
	case err == nil:
		return code, nil
	case errors.Is(err, errTerminated):
		return process.SignalCode(syscall.SIGTERM), nil
	case errors.As(err, &exit):
		code = exit.code
	default:
		code = 1
	}
	return code, fmt.Errorf("%s%w", signs.RayPrefix, err)
}

func (n *node) run(command []string) (code int, err error) {
	if err := n.complete(command); err != nil {
		return 0, err
	}
	if n.program, err = exec.LookPath("ray"); err != nil {
		return 0, exitError{
			fmt.Errorf("spec.launcher is Ray, but the image has no program ray in its PATH, %.512q", os.Getenv("PATH")),
			process.StartFailureCode(err),
		}
	}
	if n.noInput, err = os.Open(os.DevNull); err != nil {
		return 0, err
	}
	if err := n.setVariables(); err != nil {
		return 0, err
	}
	if n.isLeader() {
		code, err = n.lead(command)
	} else {
		err = n.work()
	}
	if err != nil && !errors.Is(err, errTerminated) {
		showDaemonErrors()
	}
	return code, err
}

// setVariables changes this process's own variables, which Ray and the command inherit.
func (n *node) setVariables() error {
	const usageStats = "RAY_USAGE_STATS_ENABLED"
	if _, chosen := os.LookupEnv(usageStats); !chosen {
		if err := os.Setenv(usageStats, "0"); err != nil {
			return err
		}
	}
	return os.Setenv("RAY_ADDRESS", n.address())
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, signs.RayPrefix+fmt.Sprintf(format, args...))
}

// reminder reports a wait when it changes, and from time to time.
type reminder struct {
	text string
	said time.Time
}

func (r *reminder) say(text string) {
	if text != r.text || time.Since(r.said) >= reminderInterval {
		*r = reminder{text: text, said: time.Now()}
		say("%s", text)
	}
}

func (n *node) timeoutAdvice() string {
	return fmt.Sprintf("to wait longer than %v, set the variable %s", n.joinTimeout, envJoinSeconds)
}

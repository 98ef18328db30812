package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/signs"
)

// The variables that the command gets.
const (
	envAttempt    = "ASCENDJOB_ATTEMPT"
	envStatusPath = "TORCH_HCCL_STATUS_SAVE_PATH"
)

// command is what all attempts have in common.
type command struct {
	args, env []string
	signs     signs.Config
}

func newCommand(options Options) *command {
	c := &command{args: options.Command, env: os.Environ(), signs: signs.Config{Processes: process.DescendantIDs}}
	if options.stepPattern != "" {
		pattern, err := regexp.Compile(options.stepPattern)
		if err == nil && pattern.SubexpIndex("step") < 0 {
			err = errors.New("it has no group named step")
		}
		if err != nil {
			complain(fmt.Errorf("ignoring --step-pattern: %w", err))
		} else {
			c.signs.StepPattern = pattern
		}
	}

	private := ensureDir(options.statusDir)
	if own, set := os.LookupEnv(envStatusPath); set {
		c.signs.StatusDir = own
	} else if private != "" {
		c.signs.StatusDir = private
		c.env = withVariable(c.env, envStatusPath, private)
	}
	if options.pipefail {
		c.args, c.env = withPipefail(c.args, c.env, private)
	}
	return c
}

// ensureDir returns the directory, or "" if it cannot be created.
func ensureDir(dir string) string {
	if dir == "" {
		return ""
	}
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	// The command may switch to another user.
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777|os.ModeSticky)); err != nil {
		complain(fmt.Errorf("ignoring --status-dir: %w", err))
		return ""
	}
	return dir
}

func withVariable(env []string, name, value string) []string {
	hasName := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	return append(slices.DeleteFunc(slices.Clone(env), hasName), name+"="+value)
}

// start starts the command, and returns its process ID.
func (c *command) start(attempt int32, stdout, stderr *os.File) (int, error) {
	file, err := exec.LookPath(c.args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, errors.Unwrap(err)
	}
	// A container's first process leads a session. So `kill 0` in a script must not reach the supervisor.
	attributes := &syscall.SysProcAttr{Setsid: true}
	if isControllingTerminal(syscall.Stdin) {
		// A new session would have no terminal.
		attributes = &syscall.SysProcAttr{Foreground: true, Ctty: syscall.Stdin}
	}
	return syscall.ForkExec(file, c.args, &syscall.ProcAttr{
		Env:   withVariable(c.env, envAttempt, strconv.Itoa(int(attempt))),
		Files: []uintptr{uintptr(syscall.Stdin), stdout.Fd(), stderr.Fd()},
		Sys:   attributes,
	})
}

// complain prints a fault of the supervisor itself. It does not wait, because stderr can be full.
func complain(err error) {
	go fmt.Fprintln(os.Stderr, prefix+strings.ReplaceAll(err.Error(), "\n", "; ")) //nolint:errcheck // Nobody to tell.
}

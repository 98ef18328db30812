package ray

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"
)

// statusTimeout limits one call of `ray status`.
const statusTimeout = time.Minute

// resourceLine matches a line of `ray status` such as " 0.0/1.0 ascendjob-worker-3". Only a live node has such a line.
var resourceLine = regexp.MustCompile(`(?m)^\s*[\d.]+/[\d.]+ (ascendjob-[\w-]+)`)

// lead starts the head, and runs the command once every Worker has joined. It returns the command's exit code.
func (n *node) lead(command []string) (int, error) {
	cannotRun := func(err error) error {
		code := process.StartFailureCode(err)
		return exitError{fmt.Errorf("cannot run %.256q: %w", command[0], errors.Unwrap(err)), code}
	}
	// A misspelled command must not wait for the other pods.
	file, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, cannotRun(err)
	}
	raylet, err := n.start()
	if err != nil {
		return 0, err
	}
	if err := n.awaitWorkers(raylet); err != nil {
		return 0, err
	}
	say("%d of %d nodes have joined; starting the command", n.workers+1, n.workers+1)
	n.children.command, err = n.children.start(file, command,
		&os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, cannotRun(err)
	}
	// Only the command's own end counts. A script can run `ray stop`, and then go on.
	err = n.children.await(forever, n.children.command)
	return n.children.command.code, err
}

// awaitWorkers gives up if no node has joined for joinTimeout.
func (n *node) awaitWorkers(raylet *child) error {
	nodes := n.workers + 1
	fewestMissing := nodes
	lastJoin := time.Now()
	var reminder reminder
	for {
		status, err := n.call(statusTimeout, io.Discard, "status", "--address="+n.address())
		missing := missingNodes(status, n.workers)
		switch {
		case errors.Is(err, errTerminated):
			return err
		case raylet.exited:
			return rayletError(raylet)
		case len(missing) == 0:
			return nil
		case len(missing) < fewestMissing:
			fewestMissing = len(missing)
			lastJoin = time.Now()
		}
		state := fmt.Sprintf("%d of %d nodes have joined; waiting for %s", nodes-len(missing), nodes, someOf(missing))
		if err != nil {
			state = "cannot count the nodes: " + err.Error()
		}
		if time.Since(lastJoin) >= n.joinTimeout {
			return fmt.Errorf("timed out: %s; %s", state, n.timeoutAdvice())
		}
		reminder.say(state)
		// Each count costs about a second of CPU time, so a long wait counts less often.
		pause := min(retryInterval+time.Since(lastJoin)/20, 10*retryInterval)
		if err := n.children.await(pause, raylet); err != nil {
			return err
		}
	}
}

// missingNodes returns the pods that the output of `ray status` lacks, by the ends of their names.
func missingNodes(status string, workers int) (missing []string) {
	joined := map[string]bool{}
	for _, match := range resourceLine.FindAllStringSubmatch(status, -1) {
		joined[match[1]] = true
	}
	if !joined[leaderResource] {
		missing = append(missing, "the head")
	}
	for index := range workers {
		if !joined[workerResource(index)] {
			missing = append(missing, fmt.Sprintf("worker-%d", index))
		}
	}
	return missing
}

func someOf(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// rayletError passes on the raylet's exit code, because 137 shows the controller that this pod failed first.
func rayletError(raylet *child) error {
	return exitError{fmt.Errorf("this pod's raylet exited with %d", raylet.code), max(raylet.code, 1)}
}

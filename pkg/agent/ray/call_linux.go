package ray

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// maxOutputBytes holds the status of the largest job.
	maxOutputBytes = 4 << 20
	// drainTimeout limits the wait for the end of the output, because a daemon can keep the pipe open.
	drainTimeout = 200 * time.Millisecond
)

// output keeps the start of what a program prints.
type output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text.Write(data[:min(len(data), maxOutputBytes-o.text.Len())])
	return len(data), nil
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

// call runs `ray`, and returns its output, which it also copies to echo.
func (n *node) call(limit time.Duration, echo io.Writer, args ...string) (string, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	var printed output
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.MultiWriter(&printed, echo), reader) // The exit code shows any failure.
		_ = reader.Close()
		close(drained)
	}()
	// In a session of its own, Ray does not get the signals that a script or a terminal sends to the command's group.
	program, err := n.children.start(n.program, append([]string{n.program}, args...), &os.ProcAttr{
		Files: []*os.File{n.noInput, writer, writer},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	_ = writer.Close()
	if err != nil {
		return "", fmt.Errorf("cannot run ray: %w", err)
	}
	if err := n.children.await(limit, program); err != nil {
		return "", err
	}
	if !program.exited {
		_ = syscall.Kill(-program.pid, syscall.SIGKILL) // The process is not reaped, so the group is still its own.
		return "", fmt.Errorf("`ray %s` has not finished within %v", args[0], limit)
	}
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	if program.code != 0 {
		return "", fmt.Errorf("`ray %s` exited with %d: %s", args[0], program.code, lastLines(printed.String()))
	}
	return printed.String(), nil
}

// lastLines returns the end of a program's output, which is where Python names an exception.
func lastLines(text string) string {
	const maxLines, maxBytes = 5, 1024
	lines := strings.Split(strings.TrimSpace(text), "\n")
	text = strings.Join(lines[max(len(lines)-maxLines, 0):], "\n")
	return strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
}

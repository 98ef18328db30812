package evidence

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
)

// maxStreamBytes bounds the traffic for one log. Container runtimes split long lines, so the last lines have only a few
// megabytes.
const maxStreamBytes = 256 << 20

// containerGone starts the text that a kubelet sends, with the status 200, for a container that it has removed.
const containerGone = "unable to retrieve container logs for "

// readEntry returns an entry with the first log that is not empty. Without one, the entry says why. The error is nil
// if there was no log to read.
func (c *Collector) readEntry(ctx context.Context, r *request) (entry archive.Entry, err error) {
	timeout := readTimeout
	if r.record.InPlace {
		timeout = c.maxHold // Later, the log could have lines of the next attempt.
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	container := cmp.Or(r.record.Cause.Container, ascend.ContainerName)
	empty := archive.Entry{Attempt: r.record.Number, EndTime: r.record.EndTime, Container: container}
	entry = empty
	for i, name := range r.logCandidates() {
		next := empty
		next.Pod = name
		var log []byte
		var readErr error
		switch pod := r.podNamed(name); {
		case pod == nil:
			next.LogProblem = fmt.Sprintf("pod %s was already gone", name)
		case !hasStarted(pod, container):
			next.LogProblem = fmt.Sprintf("container %s of pod %s had not started", container, name)
		default:
			if log, readErr = c.readLog(ctx, pod, container, r.logStart(pod)); readErr != nil {
				next.LogProblem = fmt.Sprintf("reading the log of pod %s: %s", name, describeError(readErr))
			}
			if readErr == nil || len(log) > 0 {
				next.SetLog(log)
			}
		}
		if len(log) > 0 {
			return next, readErr
		}
		if i == 0 {
			entry = next
			err = readErr
		}
	}
	return entry, err
}

func hasStarted(pod *corev1.Pod, container string) bool {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status.State.Waiting == nil || status.LastTerminationState.Terminated != nil
		}
	}
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodPending // The cache omits running containers.
}

// readLog returns the end of a container's log. After an error, it returns the end of what it has read.
func (c *Collector) readLog(
	ctx context.Context, pod *corev1.Pod, container string, since *metav1.Time,
) ([]byte, error) {
	release, err := c.reads.acquire(ctx, pod.Namespace)
	if err != nil {
		return nil, err
	}
	defer release()
	pods := c.Core.Pods(pod.Namespace)
	// LimitBytes would give the first bytes of these lines, and not the last.
	options := &corev1.PodLogOptions{
		Container: container,
		TailLines: ptr.To[int64](archive.MaxLogLines),
		SinceTime: since,
	}
	stream, err := pods.GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }() // Only reading can fail.

	// A log is requested by name. If the job's pod has that name even now, the stream cannot be that of another pod.
	current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if current.UID != pod.UID {
		return nil, errors.New("another pod has taken its name")
	}

	log, err := readTail(stream, maxStreamBytes)
	if bytes.HasPrefix(log, []byte(containerGone)) && !bytes.Contains(log, []byte("\n")) {
		return nil, errors.New("the kubelet has removed the container")
	}
	return log, err
}

// readTail returns the last lines of a stream, with constant memory.
func readTail(stream io.Reader, maxBytes int64) ([]byte, error) {
	var tail tailWriter
	count, err := io.Copy(&tail, io.LimitReader(stream, maxBytes+1))
	if count > maxBytes {
		err = fmt.Errorf("its last %d lines have more than %d bytes", archive.MaxLogLines, maxBytes)
	}
	log := tail.data[max(len(tail.data)-archive.MaxLogBytes, 0):]
	// A kubelet does not count a last line that has no newline, nor lines that are written while it reads.
	lines := slices.Collect(bytes.Lines(log))
	return bytes.Join(lines[max(len(lines)-archive.MaxLogLines, 0):], nil), err
}

// tailWriter keeps at least the last MaxLogBytes.
type tailWriter struct{ data []byte }

func (w *tailWriter) Write(more []byte) (int, error) {
	if len(w.data) > 2*archive.MaxLogBytes {
		w.data = append(w.data[:0], w.data[len(w.data)-archive.MaxLogBytes:]...)
	}
	w.data = append(w.data, more...)
	return len(more), nil
}

// describeError returns a bounded text, because errors can quote a webhook or a kubelet.
func describeError(err error) string {
	text := fmt.Sprintf("%.500s", strings.ToValidUTF8(err.Error(), "?"))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "there was no complete answer in time"
	case apierrors.IsForbidden(err) && strings.Contains(text, "cannot") && strings.Contains(text, "in API group"):
		return text + "; an administrator must update the server's ClusterRole, or set --keep-evidence=false"
	}
	return text
}

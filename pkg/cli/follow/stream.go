package follow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 5 * time.Second
	// lastRetries is how often a log that was readable is tried again after the job has ended.
	lastRetries    = 3
	requestTimeout = 10 * time.Second
)

type streamState int32

const (
	streamClosed streamState = iota
	streamOpen
	// streamComplete and streamLost are final.
	streamComplete
	streamLost
)

// phase says how the log of a container's run can be read.
type phase int

const (
	phaseRunning phase = iota
	phaseEnded
	// phasePrevious means that the kubelet has started the container again.
	phasePrevious
	phaseGone
)

var errReplaced = errors.New("the container was replaced")

// stream copies the log of one run of a container, each line once, over as many connections as that takes.
type stream struct {
	pods     coreclient.PodInterface
	name     string
	run      containerRun
	finished <-chan struct{}
	print    func(line []byte)
	report   func(error)

	cursor cursor
	state  atomic.Int32
	// settled belongs to logs.settle. It is true if the stream was over at the end of an earlier attempt.
	settled bool
}

func (s *stream) copy(ctx context.Context) {
	state := streamLost
	defer func() {
		s.cursor.flush(s.print)
		s.state.Store(int32(state))
	}()
	now, delay, retries := phaseRunning, firstRetryDelay, 0
	for ctx.Err() == nil {
		// A log that is followed can end early, so the last read is one that does not follow.
		isLast := now != phaseRunning || isClosed(s.finished)
		lines := s.cursor.lines
		err := s.read(ctx, now, !isLast)
		s.state.Store(int32(streamClosed))
		if s.cursor.lines > lines {
			state, delay = streamLost, firstRetryDelay
		}
		if err == nil {
			state = streamComplete
			if isLast {
				return
			}
		}

		before := now
		if current, lookErr := s.look(ctx); lookErr == nil {
			now = current
		}
		if now == phaseGone || ctx.Err() != nil {
			return
		}
		isFinished := isClosed(s.finished)
		if now != before || isFinished && !isLast {
			continue
		}
		if isFinished {
			retries++
		}
		isHopeless := apierrors.IsForbidden(err) || retries > lastRetries || isFinished && s.cursor.lines == 0
		// One broken connection is normal, and loses nothing.
		if err != nil && !errors.Is(err, errReplaced) && (isHopeless || delay >= time.Second) {
			s.report(err)
		}
		if isHopeless {
			return
		}
		s.pause(ctx, delay, isFinished)
		delay = min(2*delay, maxRetryDelay)
	}
}

// pause ends early at the end of the job, unless that has been seen already.
func (s *stream) pause(ctx context.Context, delay time.Duration, isFinished bool) {
	finished := s.finished
	if isFinished {
		finished, delay = nil, min(delay, time.Second)
	}
	select {
	case <-ctx.Done():
	case <-finished:
	case <-time.After(delay):
	}
}

// read copies the new lines of one connection.
func (s *stream) read(ctx context.Context, now phase, follow bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timed := &timedReader{}
	go timed.cancelWhenStalled(ctx, cancel, s.finished, follow)
	log, err := s.pods.GetLogs(s.name, &corev1.PodLogOptions{
		Container: ascend.ContainerName, Timestamps: true, SinceTime: s.cursor.since(),
		Follow: follow, Previous: now == phasePrevious,
	}).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	// A log is asked for by the pod's name, which the next attempt uses too. If the pod is just gone, the log is ours.
	pod, err := s.pods.Get(ctx, s.name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	after := s.phaseOf(pod)
	if err == nil && (after == phaseGone || (after == phasePrevious) != (now == phasePrevious)) {
		return errReplaced
	}
	s.state.Store(int32(streamOpen))
	timed.reader = log
	return s.cursor.copy(timed, s.print)
}

func (s *stream) look(ctx context.Context) (phase, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := s.pods.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return phaseGone, nil
	}
	if err != nil {
		return 0, err
	}
	return s.phaseOf(pod), nil
}

func (s *stream) phaseOf(pod *corev1.Pod) phase {
	switch status := trainingStatus(pod); {
	case pod.UID != s.run.pod || status == nil || status.RestartCount > s.run.restarts+1:
		return phaseGone
	case status.RestartCount > s.run.restarts:
		return phasePrevious
	case status.State.Running == nil:
		return phaseEnded
	}
	return phaseRunning
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

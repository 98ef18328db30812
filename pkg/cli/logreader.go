package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// maxLineBytes is where a line is broken, so that a log with no newlines cannot fill the memory.
const maxLineBytes = 64 << 10

// logReader copies logs to the output. A log that cannot be read does not stop the others.
type logReader struct {
	*client
	request corev1.PodLogOptions
	// seat, if set, is the one place in the job whose pods are read.
	seat string

	mu           sync.Mutex
	read, failed int
}

func (r *logReader) hasContainer(pod *corev1.Pod) bool {
	named := func(c corev1.Container) bool { return c.Name == r.request.Container }
	return slices.ContainsFunc(pod.Spec.Containers, named) || slices.ContainsFunc(pod.Spec.InitContainers, named)
}

// started returns the status of the container to read, or nil if it has no log or is not asked for.
func (r *logReader) started(pod *corev1.Pod) *corev1.ContainerStatus {
	if r.seat != "" && ascend.ReplicaName(pod.Name) != r.seat {
		return nil
	}
	for _, status := range containerStatuses(pod) {
		hasRun := status.LastTerminationState.Terminated != nil
		if status.Name == r.request.Container && (hasRun || !r.request.Previous && status.State.Waiting == nil) {
			return &status
		}
	}
	return nil
}

// printInOrder prints one log after another, while the next few are being opened.
func (r *logReader) printInOrder(ctx context.Context, pods []*corev1.Pod, atOnce int) error {
	seats := make(chan struct{}, atOnce)
	turn := make(chan struct{})
	close(turn)
	for _, pod := range pods {
		if r.started(pod) == nil {
			continue
		}
		select {
		case seats <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		mine, next := turn, make(chan struct{})
		turn = next
		go func() {
			log, err := r.open(ctx, pod)
			if !r.request.Follow { // A log that is followed may never end.
				<-mine
			}
			r.copy(ctx, pod, log, err)
			<-mine
			<-seats
			close(next)
		}()
	}
	<-turn
	return nil
}

// follow reads every run of the container in every pod, from when it starts, until the job has
// finished and the logs have ended.
func (r *logReader) follow(ctx context.Context, job *v1.AscendJob) error {
	type run struct {
		pod      types.UID
		restarts int32
	}
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, abort := context.WithCancelCause(ctx)
	begun := sets.New[run]()
	begin := func(pod *corev1.Pod) {
		if status := r.started(pod); status != nil && metav1.IsControlledBy(pod, job) && !begun.Has(run{pod.UID, status.RestartCount}) {
			begun.Insert(run{pod.UID, status.RestartCount})
			streams.Go(func() {
				log, err := r.open(ctx, pod)
				r.copy(ctx, pod, log, err)
			})
		}
	}

	unfinished, cancel := r.whileUnfinished(ctx, job)
	defer cancel()
	err := watchUntil(unfinished, r.client, r.pods, podSelector(job), nil, func(event watch.Event) (bool, error) {
		if event.Type != watch.Deleted {
			begin(event.Object.(*corev1.Pod))
		}
		return false, nil
	})
	if errors.Is(err, errFinished) || errors.Is(err, errDeleted) {
		// The end of the job can be seen before the start of its last pods.
		var pods []*corev1.Pod
		pods, err = r.podsOf(ctx, job)
		for _, pod := range pods {
			begin(pod)
		}
	}
	if err == nil {
		streams.Wait()
	}
	abort(err)
	return err
}

func (r *logReader) open(ctx context.Context, pod *corev1.Pod) (io.ReadCloser, error) {
	return r.pods.GetLogs(pod.Name, &r.request).Stream(ctx)
}

// copy takes what open has returned.
func (r *logReader) copy(ctx context.Context, pod *corev1.Pod, log io.ReadCloser, err error) {
	if err == nil {
		err = errors.Join(r.copyLines("["+pod.Name+"] ", log), log.Close())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.read++; err != nil && ctx.Err() == nil {
		r.failed++
		r.sayf("the log of %s: %v", pod.Name, err)
	}
}

func (r *logReader) copyLines(prefix string, log io.Reader) error {
	lines := bufio.NewReaderSize(log, maxLineBytes)
	for {
		line, readErr := lines.ReadSlice('\n')
		if len(line) > 0 {
			r.mu.Lock()
			_, err := io.WriteString(r.Out, prefix+strings.TrimSuffix(string(line), "\n")+"\n")
			r.mu.Unlock()
			if err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull) {
			return readErr
		}
	}
}

func (r *logReader) verdict() error {
	switch {
	case r.failed > 0:
		return fmt.Errorf("%d of %s could not be read", r.failed, counted(r.read, "log"))
	case r.read == 0:
		r.sayf("there is no such log: the container %s has not run, or its pod is gone; see `kubectl acjob why`", r.request.Container)
		return ErrUndecided
	}
	return nil
}

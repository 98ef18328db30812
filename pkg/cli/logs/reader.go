package logs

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
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// maxLineBytes is the length at which a line is split, so that a log without newlines cannot exhaust memory.
const maxLineBytes = 64 << 10

// reader copies logs to the output. A log that cannot be read does not stop the others.
type reader struct {
	*client.Client
	request corev1.PodLogOptions
	// replica, if set, is the only replica whose pods are read.
	replica string

	mu           sync.Mutex
	read, failed int
}

func (r *reader) hasContainer(pod *corev1.Pod) bool {
	named := func(c corev1.Container) bool { return c.Name == r.request.Container }
	return slices.ContainsFunc(pod.Spec.Containers, named) || slices.ContainsFunc(pod.Spec.InitContainers, named)
}

// statusWithLog returns the status of the container to read, or nil if it has no log or is not asked for.
func (r *reader) statusWithLog(pod *corev1.Pod) *corev1.ContainerStatus {
	if r.replica != "" && ascend.ReplicaName(pod.Name) != r.replica {
		return nil
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		hasRun := status.LastTerminationState.Terminated != nil
		if status.Name == r.request.Container && (hasRun || !r.request.Previous && status.State.Waiting == nil) {
			return &status
		}
	}
	return nil
}

// printInOrder prints one log after another, while the next few are being opened.
func (r *reader) printInOrder(ctx context.Context, pods []*corev1.Pod, concurrency int) error {
	slots := make(chan struct{}, concurrency)
	previousDone := make(chan struct{})
	close(previousDone)
	for _, pod := range pods {
		if r.statusWithLog(pod) == nil {
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		myTurn := previousDone
		done := make(chan struct{})
		previousDone = done
		go func() {
			log, err := r.open(ctx, pod)
			if !r.request.Follow { // A log that is followed may never end.
				<-myTurn
			}
			r.copy(ctx, pod, log, err)
			<-myTurn
			<-slots
			close(done)
		}()
	}
	<-previousDone
	return nil
}

// follow reads every run of the container in every pod, from when it starts, until the job has
// finished and the logs have ended.
func (r *reader) follow(ctx context.Context, job *v1.AscendJob) error {
	type run struct {
		pod      types.UID
		restarts int32
	}
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, cancelStreams := context.WithCancelCause(ctx)
	following := sets.New[run]()
	startFollowing := func(pod *corev1.Pod) {
		status := r.statusWithLog(pod)
		if status == nil || !metav1.IsControlledBy(pod, job) {
			return
		}
		if current := (run{pod.UID, status.RestartCount}); !following.Has(current) {
			following.Insert(current)
			streams.Go(func() {
				log, err := r.open(ctx, pod)
				r.copy(ctx, pod, log, err)
			})
		}
	}

	unfinished, cancel := r.WhileUnfinished(ctx, job)
	defer cancel()
	onEvent := func(event watch.Event) (bool, error) {
		if event.Type != watch.Deleted {
			startFollowing(event.Object.(*corev1.Pod))
		}
		return false, nil
	}
	err := client.WatchUntil(unfinished, r.Client, r.Pods, client.PodSelector(job), nil, onEvent)
	if errors.Is(err, client.ErrFinished) || errors.Is(err, client.ErrDeleted) {
		// The end of the job can be seen before the start of its last pods.
		var pods []*corev1.Pod
		pods, err = r.ListPods(ctx, job)
		for _, pod := range pods {
			startFollowing(pod)
		}
	}
	if err == nil {
		streams.Wait()
	}
	cancelStreams(err)
	return err
}

func (r *reader) open(ctx context.Context, pod *corev1.Pod) (io.ReadCloser, error) {
	return r.Pods.GetLogs(pod.Name, &r.request).Stream(ctx)
}

// copy prints and closes the log that open has returned, or reports open's error.
func (r *reader) copy(ctx context.Context, pod *corev1.Pod, log io.ReadCloser, err error) {
	if err == nil {
		err = errors.Join(r.copyLines("["+pod.Name+"] ", log), log.Close())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read++
	if err != nil && ctx.Err() == nil {
		r.failed++
		r.Noticef("the log of %s: %v", pod.Name, err)
	}
}

func (r *reader) copyLines(prefix string, log io.Reader) error {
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
		}
		if readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull) {
			return readErr
		}
	}
}

func (r *reader) exitError(job *v1.AscendJob) error {
	switch {
	case r.failed > 0:
		return fmt.Errorf("%d of %s could not be read", r.failed, output.Count(r.read, "log"))
	case r.read == 0:
		r.Noticef("there is no such log: the container %s has not run, or its pod is gone; see `kubectl acjob why`",
			r.request.Container)
		if last := jobstatus.LastFailure(job); last != nil {
			r.Noticef("for the last failure, try `kubectl acjob logs %s --attempt %d`", job.Name, last.Number)
		}
		return exit.ErrUndecided
	}
	return nil
}

package follow

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
)

// maxFollowedPods limits the connections to nodes, and the lines that a person has to read.
const maxFollowedPods = 16

// containerRun is one run of the training container. A restart in place does not start a new one.
type containerRun struct {
	pod      types.UID
	restarts int32
}

// logs starts a stream for each run of the training container in the followed pods.
type logs struct {
	client    *client.Client
	job       *v1.AscendJob
	out       io.Writer
	selection metav1.ListOptions

	stopWatching func()
	// finished is closed when the job has ended.
	finished chan struct{}
	running  sync.WaitGroup
	// unreadable reports the first log that cannot be read. The others usually have the same problem.
	unreadable sync.Once
	writing    sync.Mutex

	mu      sync.Mutex
	streams map[containerRun]*stream
}

func newLogs(c *client.Client, job *v1.AscendJob) *logs {
	return &logs{client: c, job: job, out: c.Out, finished: make(chan struct{}), streams: map[containerRun]*stream{}}
}

// followedIndexes returns the replica indexes of the pods to follow. A large job gets its first and its last pods,
// because most programs log on the first rank, and Megatron logs on the last.
func followedIndexes(gang *layout.Gang) (indexes []string) {
	if gang.Pods() > maxFollowedPods {
		return []string{"0", strconv.Itoa(gang.Workers() - 1)}
	}
	for index := range maxFollowedPods {
		indexes = append(indexes, strconv.Itoa(index))
	}
	return indexes
}

func (l *logs) start(ctx context.Context) {
	gang := layout.Current(l.job)
	l.selection = client.PodSelector(l.job)
	l.selection.LabelSelector += fmt.Sprintf(",%s in (%s)",
		ascend.LabelReplicaIndex, strings.Join(followedIndexes(gang), ","))
	if gang.Pods() > maxFollowedPods {
		l.client.Noticef("Following only the first and last of %d pods. For another, run `%s`.",
			gang.Pods(), l.client.CommandLine("kubectl acjob logs "+l.job.Name+" -f --rank RANK"))
	}

	watchCtx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	l.stopWatching = func() {
		cancel()
		watching.Wait()
	}
	watching.Go(func() {
		err := client.WatchUntil(watchCtx, l.client, l.client.Pods, l.selection, nil,
			func(event apiwatch.Event) (bool, error) {
				if event.Type != apiwatch.Deleted {
					l.observe(ctx, event.Object.(*corev1.Pod))
				}
				return false, nil
			})
		if watchCtx.Err() == nil {
			l.reportUnreadable("the job's pods", err)
		}
	})
}

// observe starts the stream of a pod's container, if that has a log and no stream yet.
func (l *logs) observe(ctx context.Context, pod *corev1.Pod) {
	status := trainingStatus(pod)
	hasLog := status != nil && (status.State.Waiting == nil || status.LastTerminationState.Terminated != nil)
	if !hasLog || !metav1.IsControlledBy(pod, l.job) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	run := containerRun{pod.UID, status.RestartCount}
	if l.streams[run] != nil {
		return
	}
	prefix := "[" + pod.Name + "] "
	if layout.Of(l.job).Pods() == 1 && pod.Labels[ascend.LabelReplicaIndex] == "0" {
		prefix = ""
	}
	s := &stream{
		pods: l.client.Pods, name: pod.Name, run: run, finished: l.finished,
		print:  func(line []byte) { l.print(prefix, line) },
		report: func(err error) { l.reportUnreadable("the log of "+pod.Name, err) },
	}
	l.streams[run] = s
	l.running.Go(func() { s.copy(ctx) })
}

func trainingStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	for i, status := range pod.Status.ContainerStatuses {
		if status.Name == ascend.ContainerName {
			return &pod.Status.ContainerStatuses[i]
		}
	}
	return nil
}

func (l *logs) print(prefix string, line []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, _ = fmt.Fprintf(l.out, "%s%s\n", prefix, line) // The exit code is the job's, even if its log cannot be shown.
}

func (l *logs) reportUnreadable(what string, err error) {
	l.unreadable.Do(func() { l.client.Noticef("Cannot read %s: %v", what, err) })
}

// settle reports whether the user has seen the end of the log of the pod that ended an attempt.
func (l *logs) settle(record v1.Attempt) (seen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.streams {
		state := streamState(s.state.Load())
		if s.name == record.Cause.Pod && !s.settled {
			seen = seen || state == streamComplete || state == streamOpen && record.InPlace
		}
		s.settled = state == streamComplete || state == streamLost
	}
	return seen || record.Cause.Pod == ""
}

// finish waits until the logs have been read as far as they go now.
func (l *logs) finish(ctx context.Context) {
	l.stopWatching()
	// The end of the job can be seen before the start of its last pods.
	listCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if pods, err := l.client.Pods.List(listCtx, l.selection); err == nil {
		for i := range pods.Items {
			l.observe(ctx, &pods.Items[i])
		}
	}
	close(l.finished)
	done := make(chan struct{})
	go func() {
		l.running.Wait()
		close(done)
	}()
	// A stream can be blocked on a full pipe, and Ctrl-C must not wait for that.
	select {
	case <-done:
	case <-ctx.Done():
	}
}

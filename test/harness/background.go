package harness

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Repeatedly calls do in the background until stop is called.
func Repeatedly(t *testing.T, do func(context.Context)) (stop func()) {
	stopped, cancel := context.WithTimeout(t.Context(), 3*Timeout)
	var running sync.WaitGroup
	running.Go(func() { wait.Until(func() { do(t.Context()) }, 50*time.Millisecond, stopped.Done()) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// WatchCreation creates a job, and returns when a number of pods have been created, each only once.
func (n *Namespace) WatchCreation(job *v1.AscendJob, pods int, progress func(created int)) {
	ctx, cancel := context.WithTimeout(n.ctx, 3*Timeout)
	defer cancel()
	none, err := n.Pods.List(ctx, metav1.ListOptions{})
	require.NoError(n.t, err)
	podWatcher := &cache.ListWatch{WatchFuncWithContext: n.Pods.Watch}
	history, err := watchtools.NewRetryWatcherWithContext(ctx, none.ResourceVersion, podWatcher)
	require.NoError(n.t, err)
	defer history.Stop()
	n.Create(job)
	seen := map[string]bool{}
	for event := range history.ResultChan() {
		require.NotEqual(n.t, watch.Deleted, event.Type)
		if name := event.Object.(*corev1.Pod).Name; event.Type == watch.Added {
			require.False(n.t, seen[name], "%s was created twice", name)
			if seen[name] = true; len(seen) == pods {
				return
			}
			progress(len(seen))
		}
	}
	require.FailNow(n.t, "not all pods were created", "%d of %d", len(seen), pods)
}

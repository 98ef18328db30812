package integration

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestKillingTheServerLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--nodes", "100")
	steady, busy := cluster.NewNamespace(t), cluster.NewNamespace(t)
	steady.Create(Job(Size(7, 8), Backoff(1)))
	steady.AwaitReady("j", 8)
	table := steady.AwaitTable("j", "").HCCL.Raw

	// Throughout, one client stores jobs and another reads a table.
	ctx, stop := context.WithTimeout(t.Context(), 3*harness.Patience)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var acknowledged []*v1.AscendJob
	repeat := func(do func()) {
		clients.Go(func() { wait.UntilWithContext(ctx, func(context.Context) { do() }, 50*time.Millisecond) })
	}
	tries := 0
	repeat(func() {
		tries++
		job := Job(Named(fmt.Sprint("written-", tries)), Scheduling(v1.SchedulingPolicy{Queue: "absent"}))
		if job, err := steady.Jobs.Create(ctx, job, metav1.CreateOptions{}); err == nil {
			acknowledged = append(acknowledged, job)
		}
	})
	repeat(func() {
		if file, err := steady.HCCL("ascendjobs", "j"); err == nil {
			assert.Equal(t, string(table), string(file), "a table is whole, or is not served")
		}
	})

	const pods = 300
	none, err := busy.Pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	history, err := watchtools.NewRetryWatcherWithContext(ctx, none.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: busy.Pods.Watch})
	require.NoError(t, err)
	defer history.Stop()
	busy.Create(Job(Size(pods-1, 2), Backoff(1)))
	seen := map[string]bool{}
	for event := range history.ResultChan() {
		require.NotEqual(t, watch.Deleted, event.Type)
		if name := event.Object.(*corev1.Pod).Name; event.Type == watch.Added {
			require.False(t, seen[name], "%s was made twice", name)
			seen[name] = true
			if len(seen) == pods {
				break
			} else if len(seen) == 10 || len(seen) == pods/2 {
				cluster.KillServer(t)()
			}
		}
	}
	require.Equal(t, pods, len(seen))
	assert.Zero(t, busy.AwaitReady("j", pods).Status.Restarts)
	stop()
	clients.Wait()

	require.NotEmpty(t, acknowledged)
	for _, job := range acknowledged {
		stored, err := steady.Jobs.Get(t.Context(), job.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, job.UID, stored.UID)
	}
	assert.Zero(t, steady.AwaitReady("j", 8).Status.Restarts)

	// A loss that the server did not see is counted once, and the count outlasts the next crash.
	awaitReturn := cluster.KillServer(t)
	steady.DeletePod("j-worker-0")
	steady.DeletePod("j-worker-1")
	awaitReturn()
	steady.AwaitPod("j-worker-1", hasVersion("1"))
	steady.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) { assert.EqualValues(t, 2, status.CurrentPods) })
	cluster.KillServer(t)()
	assert.EqualValues(t, 1, steady.AwaitReady("j", 8).Status.Restarts)
	steady.DeletePod("j-worker-1")
	steady.AwaitState("j", v1.JobFailed)
}

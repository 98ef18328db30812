package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
)

// passTimeout bounds the work on one name, in case the cluster accepts a request and never answers.
const passTimeout = time.Minute

type workQueue = workqueue.TypedRateLimitingInterface[types.NamespacedName]

// Queue holds the names of things that need work. No two workers have one name at a time. It holds
// nothing while it is not served, as on a replica that is not the leader.
type Queue struct {
	name   string
	served atomic.Pointer[workQueue]
}

// NewQueue returns a queue that is known by name in logs and metrics.
func NewQueue(name string) *Queue { return &Queue{name: name} }

// Add asks for work on a name.
func (q *Queue) Add(key types.NamespacedName) { q.AddAfter(key, 0) }

// AddAfter asks for it after a delay.
func (q *Queue) AddAfter(key types.NamespacedName, delay time.Duration) {
	if queue := q.served.Load(); queue == nil {
		return
	} else if delay <= 0 {
		(*queue).Add(key)
	} else {
		(*queue).AddAfter(key, delay)
	}
}

// Serve does the work until ctx ends, and tries again, with back-off, what fails. It begins with
// every name that backlog gives. It may be called again after it has returned.
func (q *Queue) Serve(ctx context.Context, workers int, backlog func() []types.NamespacedName, work func(context.Context, types.NamespacedName) error) {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](100*time.Millisecond, 30*time.Second)
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: q.name})
	q.served.Store(&queue)
	for _, key := range backlog() {
		queue.Add(key)
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for key, done := queue.Get(); !done; key, done = queue.Get() {
				if ctx.Err() == nil {
					q.pass(ctx, queue, key, work)
				}
				queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	q.served.Store(nil)
	queue.ShutDown()
	group.Wait()
}

func (q *Queue) pass(ctx context.Context, queue workQueue, key types.NamespacedName, work func(context.Context, types.NamespacedName) error) {
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := work(bounded, key); err != nil && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Work will be retried", "queue", q.name, "key", key)
		queue.AddRateLimited(key)
	} else {
		queue.Forget(key)
	}
}

// IgnoreStale drops the errors that only say that a cache is behind. It calls for another pass
// when it catches up.
func IgnoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

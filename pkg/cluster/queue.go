package cluster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
)

// passTimeout bounds the work on one name, in case the cluster accepts a request and never answers.
const passTimeout = time.Minute

// Queue holds the names of things that need work. No two workers have one name at a time.
type Queue struct {
	workqueue.TypedRateLimitingInterface[types.NamespacedName]
	name string
}

// NewQueue returns a queue that is known by name in logs and metrics.
func NewQueue(name string) Queue {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](100*time.Millisecond, 30*time.Second)
	return Queue{workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: name}), name}
}

// Serve does the work until ctx ends, and tries again, with back-off, what fails.
func (q Queue) Serve(ctx context.Context, workers int, work func(context.Context, types.NamespacedName) error) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for key, done := q.Get(); !done && ctx.Err() == nil; key, done = q.Get() {
				q.pass(ctx, key, work)
			}
		})
	}
	<-ctx.Done()
	q.ShutDown()
	group.Wait()
}

func (q Queue) pass(ctx context.Context, key types.NamespacedName, work func(context.Context, types.NamespacedName) error) {
	defer q.Done(key)
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := work(bounded, key); err != nil && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Work will be retried", "queue", q.name, "key", key)
		q.AddRateLimited(key)
	} else {
		q.Forget(key)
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

package simulator

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// workQueue is a work queue of object names, with retries.
type workQueue struct {
	workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func newWorkQueue() workQueue {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 5*time.Second)
	return workQueue{workqueue.NewTypedRateLimitingQueue(limiter)}
}

// process calls syncFunc for each name until ctx ends.
func (l workQueue) process(ctx context.Context, workers int, syncFunc func(context.Context, cache.ObjectName) error) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for name, done := l.Get(); !done && ctx.Err() == nil; name, done = l.Get() {
				l.finish(ctx, name, syncFunc(ctx, name))
			}
		})
	}
	<-ctx.Done()
	l.ShutDown()
	group.Wait()
}

func (l workQueue) finish(ctx context.Context, name cache.ObjectName, err error) {
	defer l.Done(name)
	if err == nil || ctx.Err() != nil {
		l.Forget(name)
		return
	}
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		utilruntime.HandleErrorWithContext(ctx, err, "Simulator sync failed, and will be retried", "object", name)
	}
	l.AddRateLimited(name)
}

// Package fairqueue is a work queue whose workers are shared fairly between namespaces. It is not for use outside
// this module.
package fairqueue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

const (
	// syncTimeout bounds the work on one name, in case the cluster accepts a request and never answers.
	syncTimeout = time.Minute
	// reserveWorkers give namespaces their shares while other namespaces still hold more than theirs.
	reserveWorkers = 128

	minBackOff = 100 * time.Millisecond
	maxBackOff = 30 * time.Second
)

// Queue holds the names of things that need work. No two workers have one name at a time, and namespaces share the
// workers fairly. It holds nothing while it is not served, as on a replica that is not the leader.
type Queue struct {
	name     string
	priority *priority
	served   atomic.Pointer[serving]
}

// New returns a queue that is known by name in logs and metrics.
func New(name string) *Queue { return &Queue{name: name, priority: newPriority()} }

// Add asks for work on a name.
func (q *Queue) Add(key types.NamespacedName) { q.AddAfter(key, 0) }

// AddAfter asks for it after a delay.
func (q *Queue) AddAfter(key types.NamespacedName, delay time.Duration) {
	s := q.served.Load()
	if s == nil {
		return
	}
	if delay <= 0 {
		s.queue.Add(key)
	} else {
		s.queue.AddAfter(key, delay)
	}
}

// Prioritize pauses the work of busy namespaces for a moment, unless the name's own namespace is busy too.
func (q *Queue) Prioritize(key types.NamespacedName) {
	if s := q.served.Load(); s != nil && !s.order.isBusy(key.Namespace) {
		q.priority.request(key)
	}
}

// MustYield reports whether the work on a name should keep to few requests, for the sake of another name.
func (q *Queue) MustYield(key types.NamespacedName) bool { return q.priority.jobMustYield(key) }

// Serve runs workers until ctx ends. Work that fails or panics is retried with exponential back-off. The queue starts
// with every name that backlog returns. Serve may be called again after it has returned.
func (q *Queue) Serve(
	ctx context.Context,
	workers int,
	backlog func() []types.NamespacedName,
	work func(context.Context, types.NamespacedName) error,
) {
	order := newFairOrder(workers)
	ready := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[types.NamespacedName]{Name: q.name, Queue: order})
	queue := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[types.NamespacedName]{
		Name:  q.name,
		Queue: ready,
	})
	s := &serving{
		name:    q.name,
		queue:   queue,
		order:   order,
		work:    work,
		backOff: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](minBackOff, maxBackOff),
	}
	q.served.Store(s)
	for _, key := range backlog() {
		queue.Add(key)
	}
	var group sync.WaitGroup
	for range workers + reserveWorkers {
		group.Go(func() {
			for key, done := queue.Get(); !done; key, done = queue.Get() {
				for ctx.Err() == nil && q.priority.namespaceMustYield(key.Namespace) && order.isBusy(key.Namespace) {
					time.Sleep(priorityPeriod / 10)
				}
				if ctx.Err() == nil {
					s.try(ctx, key)
				}
				order.release(key)
				queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	q.served.Store(nil)
	queue.ShutDown()
	group.Wait()
}

// serving is the state of one call of Serve.
type serving struct {
	name    string
	queue   workqueue.TypedDelayingInterface[types.NamespacedName]
	order   *fairOrder
	work    func(context.Context, types.NamespacedName) error
	backOff workqueue.TypedRateLimiter[types.NamespacedName]
	// notBefore has the time of the next try for each name whose work has panicked. No change cuts that wait short,
	// because reporting the panic is itself a change.
	notBefore sync.Map
}

// try does the work on a name, and queues the name again if that fails.
func (s *serving) try(ctx context.Context, key types.NamespacedName) {
	if due, ok := s.notBefore.Load(key); ok && time.Now().Before(due.(time.Time)) {
		s.queue.AddAfter(key, time.Until(due.(time.Time)))
		return
	}
	s.notBefore.Delete(key)

	bounded, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := panics.Contain(bounded, func() error { return s.work(bounded, key) })
	if err == nil || ctx.Err() != nil {
		s.backOff.Forget(key)
		return
	}
	klog.FromContext(ctx).Error(err, "Work will be retried", "queue", s.name, "key", key)
	delay := s.backOff.When(key)
	if errors.Is(err, panics.ErrPanic) {
		s.notBefore.Store(key, time.Now().Add(delay))
	}
	s.queue.AddAfter(key, delay)
}

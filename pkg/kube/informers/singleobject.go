package informers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

const (
	singleObjectRetryInterval = 2 * time.Second
	singleObjectResyncPeriod  = 5 * time.Minute
	singleObjectSyncTimeout   = 30 * time.Second
)

// SingleObject watches one object by name, and syncs it whenever it changes. The object need not exist.
type SingleObject[T kube.Object] struct {
	*Informer[T]
	name  string
	queue workqueue.TypedDelayingInterface[string]
}

// NewSingleObject returns a SingleObject. example is an empty object of the right type.
func NewSingleObject[T kube.Object, L runtime.Object](client ListWatcher[L], example T, name string) *SingleObject[T] {
	queue := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{})
	s := &SingleObject[T]{Informer: NewNamed(client, example, name), name: name, queue: queue}
	s.OnChange(func(_, _ T) { s.Enqueue() })
	return s
}

// Enqueue asks for a sync although the object has not changed.
func (s *SingleObject[T]) Enqueue() { s.queue.Add(s.name) }

// Run calls sync until ctx ends: at once, after each change, and at the time that sync returns, unless that is zero.
func (s *SingleObject[T]) Run(ctx context.Context, sync func(context.Context) (next time.Time, err error)) {
	go s.Informer.Run(ctx)
	context.AfterFunc(ctx, s.queue.ShutDown)
	s.Enqueue()
	for key, shutDown := s.queue.Get(); !shutDown && ctx.Err() == nil; key, shutDown = s.queue.Get() {
		bounded, cancel := context.WithTimeout(ctx, singleObjectSyncTimeout)
		next, err := sync(bounded)
		cancel()
		delay := singleObjectResyncPeriod
		if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Sync failed, and will be retried", "name", s.name)
			delay = singleObjectRetryInterval
		} else if !next.IsZero() {
			delay = min(delay, time.Until(next))
		}
		s.queue.AddAfter(key, delay)
		s.queue.Done(key)
	}
}

// NewNamed returns an Informer for one object, which need not exist. example is an empty object of the right type.
func NewNamed[T kube.Object, L runtime.Object](client ListWatcher[L], example T, name string) *Informer[T] {
	return newInformer(client, source[T]{example: example, fields: named(name), trim: dropManagedFields[T]})
}

func named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

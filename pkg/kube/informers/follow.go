package informers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	retryInterval = 2 * time.Second
	// recheckInterval covers a deletion that falls between two watches.
	recheckInterval = 5 * time.Minute
	syncTimeout     = 30 * time.Second
)

// Watcher is the part of a client that Follow needs.
type Watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Follow reports each state of one object, starting with the present one, until ctx ends.
func Follow(ctx context.Context, client Watcher, name string, seen func(watch.Event)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		events, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		if err != nil {
			report(ctx, err, name)
			return
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			if event.Type != watch.Error {
				seen(event)
			}
		}
	}, retryInterval)
}

// Upkeep keeps one object as it should be.
type Upkeep struct {
	client Watcher
	name   string
	due    chan struct{}
}

// NewUpkeep returns an Upkeep for an object, which need not exist.
func NewUpkeep(client Watcher, name string) Upkeep {
	return Upkeep{client: client, name: name, due: make(chan struct{}, 1)}
}

// Enqueue asks for a sync though the object has not changed.
func (u Upkeep) Enqueue() {
	select {
	case u.due <- struct{}{}:
	default:
	}
}

// Run calls sync at once, whenever the object changes, and at the time that it returns, if any.
func (u Upkeep) Run(ctx context.Context, sync func(context.Context) (next time.Time, err error)) {
	go Follow(ctx, u.client, u.name, func(watch.Event) { u.Enqueue() })
	for ctx.Err() == nil {
		bounded, cancel := context.WithTimeout(ctx, syncTimeout)
		next, err := sync(bounded)
		cancel()
		delay := recheckInterval
		if err != nil {
			report(ctx, err, u.name)
			delay = retryInterval
		} else if !next.IsZero() {
			delay = min(delay, time.Until(next))
		}
		select {
		case <-u.due:
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

func report(ctx context.Context, err error, name string) {
	if ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Keeping up with an object failed, and will be retried", "name", name)
	}
}

package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// The reasons why a watch ends early.
var (
	ErrFinished = errors.New("the job has finished")
	ErrDeleted  = errors.New("was deleted")
	ErrTimeout  = errors.New("timed out")
)

// WithTimeout returns a context that ends with the cause ErrTimeout. A timeout of 0 means no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, ErrTimeout)
}

// ListerWatcher is the typed client of a resource.
type ListerWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// WatchUntil calls done with the selected objects and their changes, until it returns true. It retries during an
// outage of the server, but not after an authentication or authorization error. The precondition may be nil.
func WatchUntil[List runtime.Object](
	ctx context.Context, c *Client, source ListerWatcher[List], selection metav1.ListOptions,
	precondition watchtools.PreconditionFunc, done watchtools.ConditionFunc,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var failing atomic.Bool
	checkError := func(err error) error {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			cancel(err)
			return err
		}
		wasFailing := failing.Swap(err != nil)
		if err != nil && !wasFailing && ctx.Err() == nil && !errors.Is(err, context.Canceled) {
			c.Noticef("trying again after: %v", err)
		}
		return err
	}
	selected := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = selection.LabelSelector
		options.FieldSelector = selection.FieldSelector
		return options
	}
	_, err := watchtools.UntilWithSync(ctx, &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = "" // A cache may not yet have an object that was just read.
			}
			list, err := source.List(ctx, selected(options))
			return list, checkError(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source.Watch(ctx, selected(options))
			return events, checkError(err)
		},
	}, nil, precondition, done)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type object interface {
	runtime.Object
	metav1.Object
}

// WaitFor watches one object until done returns true, or until the object is deleted. done also sees the last state of
// a deleted object, because a job can be deleted as soon as it finishes.
func WaitFor[Object object, List runtime.Object](
	ctx context.Context, c *Client, source ListerWatcher[List], start Object, done func(Object) bool,
) error {
	if done(start) {
		return nil
	}
	deleted := fmt.Errorf("%s %w", start.GetName(), ErrDeleted)
	exists := func(store cache.Store) (bool, error) {
		if len(store.ListKeys()) == 0 {
			return false, deleted
		}
		return false, nil
	}
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, start.GetName())
	named := metav1.ListOptions{FieldSelector: selector.String()}
	return WatchUntil(ctx, c, source, named, exists, func(event watch.Event) (bool, error) {
		switch now := event.Object.(Object); {
		case now.GetUID() != start.GetUID():
			return false, deleted
		case done(now):
			return true, nil
		case event.Type == watch.Deleted:
			return false, deleted
		}
		return false, nil
	})
}

// WhileUnfinished returns a context that ends with ErrFinished when the job finishes, and with
// another cause if it is deleted or cannot be watched.
func (c *Client) WhileUnfinished(ctx context.Context, job *v1.AscendJob) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if err := WaitFor(ctx, c, c.Jobs, job, jobstatus.IsFinished); err != nil {
			cancel(err)
		}
		cancel(ErrFinished)
	}()
	return ctx, func() { cancel(nil) }
}

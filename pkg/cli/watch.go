package cli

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
)

var (
	errDeleted = errors.New("was deleted")
	errTimeUp  = errors.New("the time is up")
)

// withTimeout takes 0 for no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, errTimeUp)
}

type watchable[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// plainListWatch never asks for a list as a stream of events, on which old clusters hang.
type plainListWatch struct{ *cache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// watchUntil passes on the selected objects and their changes until done says so. It outlasts an
// outage of the server, but not a refusal. The precondition may be nil.
func watchUntil[List runtime.Object](ctx context.Context, c *client, source watchable[List], selection metav1.ListOptions,
	precondition watchtools.PreconditionFunc, done watchtools.ConditionFunc,
) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var failing atomic.Bool
	judge := func(err error) error {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			giveUp(err)
		} else if failed := err != nil; failing.Swap(failed) != failed && failed && ctx.Err() == nil {
			c.sayf("trying again after: %v", err)
		}
		return err
	}
	selected := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = selection.LabelSelector, selection.FieldSelector
		return options
	}
	_, err := watchtools.UntilWithSync(ctx, plainListWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = "" // A cache may not yet have an object that we have just read.
			}
			list, err := source.List(ctx, selected(options))
			return list, judge(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source.Watch(ctx, selected(options))
			return events, judge(err)
		},
	}}, nil, precondition, done)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type object interface {
	runtime.Object
	metav1.Object
}

// await follows one object until done says so, or until it is deleted. Its last state counts too:
// a job can be deleted the moment that it finishes.
func await[Object object, List runtime.Object](ctx context.Context, c *client, source watchable[List], start Object, done func(Object) bool) error {
	if done(start) {
		return nil
	}
	deleted := fmt.Errorf("%s %w", start.GetName(), errDeleted)
	exists := func(store cache.Store) (bool, error) {
		if len(store.ListKeys()) == 0 {
			return false, deleted
		}
		return false, nil
	}
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, start.GetName()).String()}
	return watchUntil(ctx, c, source, named, exists, func(event watch.Event) (bool, error) {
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

// whileUnfinished returns a context that ends with errFinished when the job finishes, and with
// another cause if it is deleted or cannot be followed.
func (c *client) whileUnfinished(ctx context.Context, job *v1.AscendJob) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		if err := await(ctx, c, c.jobs, job, isFinished); err != nil {
			end(err)
		}
		end(errFinished)
	}()
	return ctx, func() { end(nil) }
}

var errFinished = errors.New("the job has finished")

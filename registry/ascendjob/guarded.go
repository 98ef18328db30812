package ascendjob

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/warning"
)

// editCheckpointTimeout limits how long an edit waits for its checkpoint. After that, the guard retries the checkpoint.
const editCheckpointTimeout = 5 * time.Second

// Guard verifies that the store is the expected one. Its checkpoints mark earlier states of the store as stale.
type Guard interface {
	Verify(context.Context) error
	// VerifyVersion is Verify for what the store held at a version.
	VerifyVersion(ctx context.Context, resourceVersion string) error
	// Confirm fails if a move to another back end may miss a write that has just ended.
	Confirm(context.Context) error
	Checkpoint(ctx context.Context, resourceVersion string) error
	CheckpointEdit(context.Context, metav1.Object) error
}

// guardedStorage is used by every route of a job, so that no route reads or writes a store that a restore has replaced.
// Otherwise the garbage collector would delete the pods of a missing job, and the controller would act on an outdated
// job. The store is verified after a read, and before a write.
type guardedStorage struct {
	storage.Interface
	guard Guard
}

// verified returns the result of a read, or 503 if the store is not the expected one.
func (s guardedStorage) verified(ctx context.Context, result error) error {
	if err := s.guard.Verify(ctx); err != nil {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	return result
}

// confirmed returns the result of a write, or 503 if the write may be left behind in the old store of a move.
func (s guardedStorage) confirmed(ctx context.Context, result error) error {
	if result != nil {
		return result
	}
	if err := s.guard.Confirm(ctx); err != nil {
		return apierrors.NewServiceUnavailable("the write may or may not be kept: " + err.Error())
	}
	return nil
}

func (s guardedStorage) Get(ctx context.Context, key string, options storage.GetOptions, into runtime.Object) error {
	return s.verified(ctx, s.Interface.Get(ctx, key, options, into))
}

func (s guardedStorage) GetList(ctx context.Context, key string, options storage.ListOptions,
	into runtime.Object) error {
	return s.verified(ctx, s.Interface.GetList(ctx, key, options, into))
}

// Watch ends at the first event that cannot be verified, without sending it. The client then retries.
func (s guardedStorage) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	events, err := s.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	return relay(events, func(event watch.Event) (watch.Event, bool) {
		switch event.Type {
		case watch.Added, watch.Modified:
			return event, s.guard.VerifyVersion(ctx, event.Object.(metav1.Object).GetResourceVersion()) == nil
		case watch.Deleted, watch.Bookmark: // A bookmark can end a streamed list, and so imply that a job is gone.
			return event, s.guard.Verify(ctx) == nil
		}
		return event, true
	}), nil
}

func (s guardedStorage) Create(ctx context.Context, key string, job, into runtime.Object, ttl uint64) error {
	if err := s.verified(ctx, nil); err != nil {
		return err
	}
	return s.confirmed(ctx, s.Interface.Create(ctx, key, job, into, ttl))
}

func (s guardedStorage) Delete(ctx context.Context, key string, into runtime.Object,
	preconditions *storage.Preconditions, validate storage.ValidateObjectFunc, cached runtime.Object,
	options storage.DeleteOptions) error {
	if err := s.verified(ctx, nil); err != nil {
		return err
	}
	return s.confirmed(ctx, s.Interface.Delete(ctx, key, into, preconditions, validate, cached, options))
}

func (s guardedStorage) GuaranteedUpdate(ctx context.Context, key string, into runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object) error {
	if err := s.verified(ctx, nil); err != nil {
		return err
	}
	var before metav1.ObjectMeta
	recordOld := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		job := old.(metav1.Object)
		before = metav1.ObjectMeta{Generation: job.GetGeneration(), OwnerReferences: job.GetOwnerReferences()}
		return update(old, meta)
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, into, ignoreNotFound, preconditions, recordOld, cached)
	if err != nil {
		return err
	}
	s.checkpointEdit(ctx, &before, into.(metav1.Object))
	return s.confirmed(ctx, nil)
}

// checkpointEdit marks as stale every backup that would undo an edit. Such a backup could restore a deadline that has
// passed, or an owner that was deleted. The edit is already stored, so a failure is only a warning.
func (s guardedStorage) checkpointEdit(ctx context.Context, before, after metav1.Object) {
	bounded, cancel := context.WithTimeout(ctx, editCheckpointTimeout)
	defer cancel()
	var err error
	switch {
	case after.GetDeletionTimestamp() != nil || before.GetGeneration() == 0:
	case after.GetGeneration() != before.GetGeneration():
		err = s.guard.CheckpointEdit(bounded, after)
	case !equality.Semantic.DeepEqual(after.GetOwnerReferences(), before.GetOwnerReferences()):
		err = s.guard.Checkpoint(bounded, after.GetResourceVersion())
	}
	if err != nil {
		warning.AddWarning(ctx, "", "the change is stored, but may not take effect yet: "+err.Error())
	}
}

// relay forwards each event as step returns it, until step returns false.
func relay(source watch.Interface, step func(watch.Event) (watch.Event, bool)) watch.Interface {
	events := make(chan watch.Event)
	relayed := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case <-relayed.StopChan():
				return
			case event, ok := <-source.ResultChan():
				if ok {
					event, ok = step(event)
				}
				if !ok {
					return
				}
				select {
				case events <- event:
				case <-relayed.StopChan():
				}
			}
		}
	}()
	return relayed
}

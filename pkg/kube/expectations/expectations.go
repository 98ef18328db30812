// Package expectations covers the time between a write and its arrival in an informer's cache, so that a controller
// creates nothing twice, deletes nothing twice, and takes nothing for lost. It is not for use outside this module.
//
// client-go's MutationCache does not do for this. It forgets a created object after a fixed time, or when it is full.
// A pod that is missing from a slow cache would then look lost, and its gang would be restarted.
package expectations

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// Timeout is how long a created object may be missing from the cache before the cluster is asked about it.
const Timeout = 5 * time.Second

// Client is the part of a typed client that a Tracker needs.
type Client[T kube.Object] interface {
	Getter[T]
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Getter reads one object from the cluster.
type Getter[T kube.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
}

// Tracker has the writes to one owner's objects that the cache has not seen yet. The zero value is ready to use.
type Tracker[T kube.Object] struct {
	// Trim, if set, returns what is kept of a created object.
	Trim func(T) T

	mu      sync.Mutex
	created map[types.UID]T
	deleted sets.Set[types.UID]
	// lastProgress is when the cache last caught up on an object, or was found to be only slow.
	lastProgress time.Time
}

// Create creates an object that has a controller, and expects it in the cache.
func (t *Tracker[T]) Create(ctx context.Context, client Client[T], object T) error {
	created, err := client.Create(ctx, object, metav1.CreateOptions{})
	// A Service that asks for its own old address is rejected as invalid before its name is checked.
	if apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) {
		created, err = findEarlierCreate(ctx, client, object, err)
	}
	if err != nil {
		return err
	}
	if t.Trim != nil {
		created = t.Trim(created)
	}
	t.expect(created)
	return nil
}

// findEarlierCreate returns the object if an earlier request has created it, and the answer was lost.
func findEarlierCreate[T kube.Object](ctx context.Context, client Getter[T], object T, createErr error) (T, error) {
	existing, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return existing, createErr
	}
	owner := metav1.GetControllerOfNoCopy(existing)
	if owner == nil || owner.UID != metav1.GetControllerOfNoCopy(object).UID {
		return existing, fmt.Errorf("%w, and belongs to something other than this job", createErr)
	}
	if existing.GetDeletionTimestamp() != nil {
		return existing, createErr // It is an older object of the same owner.
	}
	return existing, nil
}

// Delete deletes an object, and never another one that has taken its name. It reports whether it has sent a request.
// It sends only one for each object, unless gracePeriod is 0.
func (t *Tracker[T]) Delete(ctx context.Context, client Client[T], object T, gracePeriod *int64) (bool, error) {
	uid := object.GetUID()
	if (gracePeriod == nil || *gracePeriod > 0) && t.wasDeleted(uid) {
		return false, nil
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, GracePeriodSeconds: gracePeriod}
	if err := kube.IgnoreStale(client.Delete(ctx, object.GetName(), options)); err != nil {
		return false, err
	}
	t.noteDeleted(uid)
	return true, nil
}

// DeleteIfUnchanged is like Delete, but keeps an object that has another resource version by now.
func (t *Tracker[T]) DeleteIfUnchanged(ctx context.Context, client Client[T], object T) (bool, error) {
	uid := object.GetUID()
	if t.wasDeleted(uid) {
		return false, nil
	}
	unchanged := &metav1.Preconditions{UID: &uid, ResourceVersion: new(object.GetResourceVersion())}
	if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return false, kube.IgnoreStale(err)
	}
	t.noteDeleted(uid)
	return true, nil
}

func (t *Tracker[T]) noteDeleted(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deleted == nil {
		t.deleted = sets.New[types.UID]()
	}
	t.deleted.Insert(uid)
}

// DeletionObserved must be called for each deletion that the informer reports.
func (t *Tracker[T]) DeletionObserved(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.created, uid)
	t.deleted.Delete(uid)
}

// Pending reports whether a created object has not been seen in the cache yet.
func (t *Tracker[T]) Pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.created) > 0
}

// Merge returns the cached objects, and the created ones that are on their way to the cache.
//
// An object that is deleted while a watch is broken never arrives. So if the cache has made no progress for a while,
// Merge reads the expected objects from the cluster, until it finds one that exists.
func (t *Tracker[T]) Merge(ctx context.Context, client Getter[T], cached []T) ([]T, error) {
	expected, overdue := t.observe(cached)
	for overdue && len(expected) > 0 {
		live, err := client.Get(ctx, expected[0].GetName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err == nil && live.GetUID() == expected[0].GetUID() {
			expected[0] = live
			t.confirm(live)
			break
		}
		t.DeletionObserved(expected[0].GetUID())
		expected = expected[1:]
	}
	return append(cached, expected...), nil
}

// Single is Merge for an owner that has at most one such object. cached and the result can be nil.
func (t *Tracker[T]) Single(ctx context.Context, client Getter[T], cached T, owner metav1.Object) (T, error) {
	var found T
	var objects []T
	if cached != found {
		objects = []T{cached}
	}
	objects, err := t.Merge(ctx, client, objects)
	for _, object := range objects {
		if metav1.IsControlledBy(object, owner) {
			found = object
		}
	}
	return found, err
}

func (t *Tracker[T]) expect(object T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.created) == 0 {
		t.created = map[types.UID]T{}
		t.lastProgress = time.Now()
	}
	t.created[object.GetUID()] = object
}

func (t *Tracker[T]) wasDeleted(uid types.UID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.deleted.Has(uid)
}

// observe drops the expectations that the cache has met, and returns the others.
func (t *Tracker[T]) observe(cached []T) (expected []T, overdue bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := len(t.created)
	for _, object := range cached {
		delete(t.created, object.GetUID())
	}
	if len(t.created) < before {
		t.lastProgress = time.Now()
	}
	return slices.Collect(maps.Values(t.created)), time.Since(t.lastProgress) >= Timeout
}

func (t *Tracker[T]) confirm(live T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.created[live.GetUID()]; ok {
		t.created[live.GetUID()] = live
	}
	t.lastProgress = time.Now()
}

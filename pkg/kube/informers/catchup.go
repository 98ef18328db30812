package informers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
)

// catchUpInterval is how long to wait for a listed object before checking whether it has been deleted.
const catchUpInterval = time.Second

// CatchUp returns once the caches have everything that was written before the call, or ctx ends. Without it, a new
// leader would think that the last pods which its predecessor created are lost.
func (c *Caches) CatchUp(ctx context.Context) {
	c.Jobs.catchUp(ctx)
	c.Pods.catchUp(ctx)
	if c.PodGroups.Served() {
		c.PodGroups.catchUp(ctx)
	}
	if c.Kueue != nil && c.Kueue.Workloads.Served() {
		c.Kueue.Workloads.catchUp(ctx)
	}
}

func (i *Informer[T]) catchUp(ctx context.Context) {
	var awaited []metav1.ObjectMeta
	arrived := func(context.Context) (bool, error) {
		awaited = slices.DeleteFunc(awaited, i.has)
		return len(awaited) == 0, nil
	}
	for first := true; ctx.Err() == nil; {
		missing, err := i.listMissing(ctx)
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err,
				"Comparing a cache with the cluster failed, and will be retried")
			time.Sleep(catchUpInterval)
			continue
		}
		if first {
			awaited = missing
			first = false
		}
		awaited = slices.DeleteFunc(awaited, func(object metav1.ObjectMeta) bool {
			return !slices.ContainsFunc(missing, func(still metav1.ObjectMeta) bool { return still.UID == object.UID })
		})
		if wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, catchUpInterval, true, arrived) == nil {
			return
		}
	}
}

// listMissing lists the objects that the cluster has in a later version than the cache.
func (i *Informer[T]) listMissing(ctx context.Context) (missing []metav1.ObjectMeta, err error) {
	err = pager.New(i.list).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err == nil && !i.has(identity(object)) {
			missing = append(missing, identity(object))
		}
		return err
	})
	return missing, err
}

func (i *Informer[T]) has(object metav1.ObjectMeta) bool {
	var none T
	cached := i.Get(object.Namespace, object.Name)
	if cached == none {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), object.ResourceVersion)
	return err != nil || order >= 0
}

package informers

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

// InstallPollInterval is how often we look for a resource that the cluster does not serve.
const InstallPollInterval = 3 * time.Second

const groupIndex = "group"

// Informer is a typed cache of one resource. Its objects are shared and must not be changed.
type Informer[T kube.Object] struct {
	shared cache.SharedIndexInformer
	// unserved is set while the cluster lacks the resource, as it does a CRD's until that is installed.
	unserved atomic.Bool
	handlers []cache.ResourceEventHandlerRegistration
	// list asks the cluster.
	list func(context.Context, metav1.ListOptions) (runtime.Object, error)
}

// client is the part of a typed client that an informer needs.
type client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// source says which objects an Informer holds, and how.
type source[T kube.Object] struct {
	example        T
	labels, fields string
	// trim returns what is kept of an object.
	trim func(T) T
	// group, if set, names the set that Informer.Group finds an object in.
	group func(T) string
	// byNamespace allows Informer.InNamespace.
	byNamespace bool
}

func newInformer[T kube.Object, L runtime.Object](client client[L], from source[T]) *Informer[T] {
	informer := &Informer[T]{}
	selecting := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = from.labels, from.fields
		return options
	}
	listWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
			// A lagging kube-apiserver may answer "0" with a list that lacks a job's newest
			// pods, and we would take them for lost.
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			_ = wait.PollUntilContextCancel(ctx, InstallPollInterval, true, func(ctx context.Context) (bool, error) {
				list, err = client.List(ctx, selecting(options))
				informer.unserved.Store(apierrors.IsNotFound(err))
				return !apierrors.IsNotFound(err), nil
			})
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, selecting(options))
		},
	}
	informer.list = listWatch.ListWithContextFunc
	indexers := cache.Indexers{}
	if from.byNamespace {
		indexers[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
	}
	if from.group != nil {
		indexers[groupIndex] = func(object any) ([]string, error) {
			return []string{object.(T).GetNamespace() + "/" + from.group(object.(T))}, nil
		}
	}
	informer.shared = cache.NewSharedIndexInformer(listThenWatch{listWatch}, from.example, 0, indexers)
	utilruntime.Must(informer.shared.SetTransform(func(object any) (any, error) {
		// An error would stop the whole cache, so an object that cannot be trimmed is kept as it is.
		_ = panics.Contain(context.Background(), func() error {
			if typed, ok := object.(T); ok {
				object = from.trim(typed)
			}
			return nil
		})
		return object, nil
	}))
	return informer
}

// listThenWatch keeps a reflector from streaming its list, which would bypass our list function.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Get returns an object, or nil. The namespace of a cluster-scoped object is empty.
func (i *Informer[T]) Get(namespace, name string) T {
	object, _, _ := i.shared.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	typed, _ := object.(T)
	return typed
}

// Group returns the objects that belong together under a name, such as a job's pods.
func (i *Informer[T]) Group(namespace, name string) []T {
	return i.byIndex(groupIndex, namespace+"/"+name)
}

// InNamespace returns the objects of one namespace.
func (i *Informer[T]) InNamespace(namespace string) []T {
	return i.byIndex(cache.NamespaceIndex, namespace)
}

func (i *Informer[T]) byIndex(index, value string) []T {
	objects, err := i.shared.GetIndexer().ByIndex(index, value)
	utilruntime.Must(err)
	return typedSlice[T](objects)
}

// List returns every object.
func (i *Informer[T]) List() []T { return typedSlice[T](i.shared.GetStore().List()) }

func typedSlice[T kube.Object](objects []any) []T {
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}

// OnChange has every change reported, in order. old is nil for a new object and now for a deleted
// one; an object that is replaced by another of its name is reported as both. It must be called
// before the caches run. If handle panics, it misses that one change.
func (i *Informer[T]) OnChange(handle func(old, now T)) {
	var none T
	changed := func(old, now T) {
		_ = panics.Contain(context.Background(), func() error {
			handle(old, now)
			return nil
		})
	}
	registration, err := i.shared.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(none, object.(T)) },
		UpdateFunc: func(oldObject, newObject any) {
			old, now := oldObject.(T), newObject.(T)
			if old.GetUID() != now.GetUID() {
				changed(old, none)
				old = none
			}
			changed(old, now)
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if old, ok := object.(T); ok {
				changed(old, none)
			}
		},
	})
	utilruntime.Must(err)
	i.handlers = append(i.handlers, registration)
}

// Served reports whether the cluster has the resource, and the cache its objects.
func (i *Informer[T]) Served() bool { return !i.unserved.Load() && i.shared.HasSynced() }

func (i *Informer[T]) run(ctx context.Context) { i.shared.RunWithContext(ctx) }

// settled reports whether the cache and its handlers know all that there is to know.
func (i *Informer[T]) settled() bool {
	if i.unserved.Load() {
		return true
	}
	for _, handler := range i.handlers {
		if !handler.HasSynced() {
			return false
		}
	}
	return i.shared.HasSynced()
}

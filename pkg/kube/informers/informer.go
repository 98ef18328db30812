package informers

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/listers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

// InstallPollInterval is how often an informer looks for a resource that the cluster does not serve.
const InstallPollInterval = 3 * time.Second

const groupIndex = "group"

// Informer is a client-go informer with three additions: it waits for a CRD to be installed, it never starts from a
// stale list, and a panic over one object does not stop it. Its objects are shared, and must not be changed.
type Informer[T kube.Object] struct {
	shared   cache.TypedSharedIndexInformer[T]
	handlers []cache.ResourceEventHandlerRegistration
	// unserved is set while the cluster lacks the resource.
	unserved atomic.Bool
	// listError is the last error of an optional informer's list.
	listError atomic.Pointer[error]
	// list asks the cluster.
	list func(context.Context, metav1.ListOptions) (runtime.Object, error)
}

// ListWatcher is the part of a typed client that an informer needs.
type ListWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// source says which objects an Informer holds, and how.
type source[T kube.Object] struct {
	example        T
	labels, fields string
	// trim returns what is kept of an object.
	trim func(T) T
	// group, if set, returns the name under which Informer.Group finds an object.
	group func(T) string
	// byNamespace allows Informer.InNamespace.
	byNamespace bool
	// optional lets the server start without this cache, if its list fails.
	optional bool
}

func (s source[T]) selecting(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.labels
	options.FieldSelector = s.fields
	return options
}

func (s source[T]) indexers() cache.Indexers {
	indexers := cache.Indexers{}
	if s.byNamespace {
		indexers[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
	}
	if s.group != nil {
		indexers[groupIndex] = cache.TypedIndexerFuncToIndexerFunc(func(object T) ([]string, error) {
			return []string{object.GetNamespace() + "/" + s.group(object)}, nil
		})
	}
	return indexers
}

// transform keeps an object as it is if it cannot be trimmed, because an error would stop the whole informer.
func (s source[T]) transform(object any) (any, error) {
	_ = panics.Contain(context.Background(), func() error {
		if typed, ok := object.(T); ok {
			object = s.trim(typed)
		}
		return nil
	})
	return object, nil
}

func newInformer[T kube.Object, L runtime.Object](client ListWatcher[L], from source[T]) *Informer[T] {
	informer := &Informer[T]{}
	informer.list = func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
		// A lagging kube-apiserver may answer "0" with a list that lacks a job's newest pods. They would look lost.
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
		_ = wait.PollUntilContextCancel(ctx, InstallPollInterval, true, func(ctx context.Context) (bool, error) {
			list, err = client.List(ctx, from.selecting(options))
			if failure := err; failure != nil && from.optional {
				informer.listError.Store(&failure)
			}
			informer.unserved.Store(apierrors.IsNotFound(err))
			return !apierrors.IsNotFound(err), nil
		})
		return list, err
	}
	listWatch := &cache.ListWatch{
		ListWithContextFunc: informer.list,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, from.selecting(options))
		},
	}
	shared := cache.NewSharedIndexInformer(listWatch, from.example, 0, from.indexers())
	utilruntime.Must(shared.SetTransform(from.transform))
	informer.shared = cache.NewTypedSharedIndexInformer[T](shared)
	return informer
}

// Store returns the informer's cache.
func (i *Informer[T]) Store() cache.Store { return i.shared.GetStore() }

// Get returns an object, or nil. The namespace of a cluster-scoped object is empty.
func (i *Informer[T]) Get(namespace, name string) T {
	object, _, _ := i.Store().GetByKey(cache.NewObjectName(namespace, name).String())
	typed, _ := object.(T)
	return typed
}

// List returns every object.
func (i *Informer[T]) List() []T {
	objects, err := listers.New[T](i.shared.GetIndexer(), schema.GroupResource{}).List(labels.Everything())
	utilruntime.Must(err)
	return objects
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
	objects, err := i.shared.GetTypedIndexer().ByTypedIndex(index, value)
	utilruntime.Must(err)
	return objects
}

// OnChange has every change reported, in order. old is nil for a new object, and now is nil for a deleted one. An
// object that is replaced by another with the same name is reported as deleted, and the other as new. OnChange must be
// called before Run. If handle panics, it misses that one change.
func (i *Informer[T]) OnChange(handle func(old, now T)) {
	var none T
	changed := func(old, now T) {
		_ = panics.Contain(context.Background(), func() error {
			handle(old, now)
			return nil
		})
	}
	registration, err := i.shared.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc: func(now T) { changed(none, now) },
		UpdateFunc: func(old, now T) {
			if old.GetUID() != now.GetUID() {
				changed(old, none)
				old = none
			}
			changed(old, now)
		},
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != none {
				changed(deleted.OptionalObj, none)
			}
		},
	})
	utilruntime.Must(err)
	i.handlers = append(i.handlers, registration)
}

// Run keeps the cache current until ctx ends.
func (i *Informer[T]) Run(ctx context.Context) { i.shared.RunWithContext(ctx) }

// Served reports whether the cluster has the resource, and the cache has its objects.
func (i *Informer[T]) Served() bool { return !i.unserved.Load() && i.shared.HasSynced() }

// Unavailable says why an optional informer is not served. It returns nil if it is.
func (i *Informer[T]) Unavailable() error {
	if i.Served() {
		return nil
	}
	return ptr.Deref(i.listError.Load(), errors.New("the first list has not ended"))
}

// hasSynced reports whether the handlers have seen every object. It is also true if the cluster lacks the resource, or
// if an optional informer cannot list it.
func (i *Informer[T]) hasSynced() bool {
	isBehind := func(handler cache.ResourceEventHandlerRegistration) bool { return !handler.HasSynced() }
	return i.unserved.Load() || i.listError.Load() != nil ||
		i.shared.HasSynced() && !slices.ContainsFunc(i.handlers, isBehind)
}

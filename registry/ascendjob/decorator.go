package ascendjob

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// decorated wraps the storage that the generic registry creates. It cannot be wrapped afterwards, because the registry
// starts to use it in the background at once.
type decorated struct {
	next generic.RESTOptionsGetter
	wrap func(storage.Interface) storage.Interface
}

func (d decorated) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := d.next.GetRESTOptions(resource, example)
	create := options.Decorator
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newJob, newList func() runtime.Object,
		attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		jobs, destroy, err := create(config, prefix, key, newJob, newList, attributes, triggers, indexers)
		return d.wrap(jobs), destroy, err
	}
	return options, err
}

// Package ascendjob is the REST storage of AscendJobs. It validates and limits what is written to the store. It is not
// for use outside this module.
package ascendjob

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// REST is the resource "ascendjobs".
type REST struct {
	*registry.Store
}

// StatusREST is its subresource "status".
type StatusREST struct {
	store *registry.Store
}

var (
	_ rest.ShortNamesProvider  = &REST{}
	_ rest.Patcher             = &StatusREST{}
	_ rest.ResetFieldsStrategy = &StatusREST{}
	_ rest.TableConvertor      = &StatusREST{}
)

// NewREST returns the storage of jobs and of their status.
func NewREST(typer runtime.ObjectTyper, options generic.RESTOptionsGetter, rules Rules,
	guard Guard) (*REST, *StatusREST, error) {
	jobs := strategy{ObjectTyper: typer, rules: rules}
	store := &registry.Store{
		NewFunc:     func() runtime.Object { return &mindxdl.AscendJob{} },
		NewListFunc: func() runtime.Object { return &mindxdl.AscendJobList{} },
		PredicateFunc: func(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
			return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: selectable}
		},
		DefaultQualifiedResource:  v1.Resource("ascendjobs"),
		SingularQualifiedResource: v1.Resource("ascendjob"),
		CreateStrategy:            jobs,
		UpdateStrategy:            deleteOnlyPlaceholders{jobs},
		DeleteStrategy:            jobs,
		ResetFieldsStrategy:       jobs,
		TableConvertor:            columns,
		BeginCreate:               beginCreate,
		BeginUpdate:               beginUpdate,
	}
	guarded := func(jobs storage.Interface) storage.Interface { return guardedStorage{lostUIDStorage{jobs}, guard} }
	storeOptions := &generic.StoreOptions{RESTOptions: decorated{withDecoding{options}, guarded}, AttrFunc: selectable}
	if err := store.CompleteWithOptions(storeOptions); err != nil {
		return nil, nil, err
	}
	statusStore := *store
	statusStore.UpdateStrategy = deleteOnlyPlaceholders{statusStrategy{jobs}}
	statusStore.ResetFieldsStrategy = statusStrategy{jobs}
	statusStore.BeginUpdate = nil // The spec and the metadata do not change.
	return &REST{store}, &StatusREST{&statusStore}, nil
}

func selectable(object runtime.Object) (labels.Set, fields.Set, error) {
	job, ok := object.(*mindxdl.AscendJob)
	if !ok {
		return nil, nil, fmt.Errorf("%T is not an AscendJob", object)
	}
	selectable := generic.ObjectMetaFieldsSet(&job.ObjectMeta, true)
	selectable["status.state"] = string(job.Status.State)
	return job.Labels, selectable, nil
}

func (*REST) ShortNames() []string { return []string{"acjob"} }

// Watch rejects a resource version that the store has not reached. A client that watched the CRD reconnects with a
// version from the cluster's etcd, which is far ahead of this store. The generic store would let that client wait
// without any event. After an "expired" error, the client lists again.
func (r *REST) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	if options == nil {
		options = &metainternalversion.ListOptions{}
	}
	from, err := r.Storage.Versioner().ParseResourceVersion(options.ResourceVersion)
	if err == nil && from > 0 && from > r.cachedVersion(ctx) {
		current, err := r.Storage.Storage.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		if from > current {
			return nil, apierrors.NewResourceExpired(
				fmt.Sprintf("resource version %d is not from this server's store, which is at %d", from, current))
		}
	}
	return r.Store.Watch(ctx, options)
}

// cachedVersion returns the version that the watch cache has reached, or zero. It saves a request to the store.
func (r *REST) cachedVersion(ctx context.Context) uint64 {
	none := &mindxdl.AscendJobList{}
	fromCache := storage.ListOptions{ResourceVersion: "0", Predicate: storage.Everything}
	if err := r.Storage.GetList(ctx, r.KeyRootFunc(ctx)+"/-", fromCache, none); err != nil {
		return 0
	}
	version, _ := r.Storage.Versioner().ParseResourceVersion(none.ResourceVersion)
	return version
}

func (*StatusREST) New() runtime.Object { return &mindxdl.AscendJob{} }

// Destroy does nothing, because REST destroys the shared store.
func (*StatusREST) Destroy() {}

func (r *StatusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.store.Get(ctx, name, options)
}

// Update never creates a job, even for server-side apply.
func (r *StatusREST) Update(ctx context.Context, name string, updated rest.UpdatedObjectInfo,
	admitCreate rest.ValidateObjectFunc, admitUpdate rest.ValidateObjectUpdateFunc, _ bool,
	options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.store.Update(ctx, name, updated, admitCreate, admitUpdate, false, options)
}

func (r *StatusREST) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return r.store.GetResetFields()
}

func (r *StatusREST) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	return r.store.ConvertToTable(ctx, object, options)
}

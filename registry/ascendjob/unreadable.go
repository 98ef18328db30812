package ascendjob

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// deleteOnlyPlaceholders keeps an update from replacing an unreadable record with its placeholder.
type deleteOnlyPlaceholders struct{ rest.RESTUpdateStrategy }

func (s deleteOnlyPlaceholders) ValidateUpdate(ctx context.Context, object, old runtime.Object) field.ErrorList {
	switch job := versioned(old); {
	case !stored.IsPlaceholder(job):
		return s.RESTUpdateStrategy.ValidateUpdate(ctx, object, old)
	case registry.ShouldDeleteDuringUpdate(ctx, "", object, old):
		return nil // The garbage collector removes its finalizer.
	default:
		detail := "the job can only be deleted, because " + job.Status.WaitingFor
		return field.ErrorList{field.Forbidden(field.NewPath("metadata"), detail)}
	}
}

// Get fails for a job whose UID is lost. The garbage collector deletes a pod if a get for its owner returns 404 or
// another UID, and retries after any other error. It does not act on a UID that changes in a list or a watch.
func (r *REST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	object, err := r.Store.Get(ctx, name, options)
	if err != nil || !stored.UIDIsLost(versioned(object)) {
		return object, err
	}
	job := versioned(object)
	return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure,
		Code:   http.StatusInternalServerError,
		Reason: metav1.StatusReasonStoreReadError,
		Message: fmt.Sprintf("the job %s can only be listed and deleted, because %s",
			stored.Key(job), job.Status.WaitingFor),
	}}
}

// lostUIDStorage handles the deletion of a job whose UID is lost, also as part of a collection.
type lostUIDStorage struct{ storage.Interface }

// GuaranteedUpdate refuses to add the finalizer for an orphaning or a foreground deletion. The garbage collector
// would find no dependents, and later delete the pods that it was asked to keep.
func (s lostUIDStorage) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object) error {
	checked := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if job := versioned(old); stored.UIDIsLost(job) {
			why := errors.New("its stored UID cannot be read, " +
				"so it can only be deleted, and only with --cascade=background")
			return nil, nil, apierrors.NewForbidden(v1.Resource("ascendjobs"), job.Name, why)
		}
		return update(old, meta)
	}
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, checked, cached)
}

// Delete first replaces an empty record with its placeholder. The watch cache misses the deletion of an empty
// record, and would go on listing the job.
func (s lostUIDStorage) Delete(ctx context.Context, key string, out runtime.Object,
	preconditions *storage.Preconditions, validate storage.ValidateObjectFunc, cached runtime.Object,
	options storage.DeleteOptions) error {
	prepare := func(ctx context.Context, job runtime.Object) error {
		if err := validate(ctx, job); err != nil || !stored.UIDIsLost(versioned(job)) {
			return err
		}
		unchanged := storage.SimpleUpdate(func(job runtime.Object) (runtime.Object, error) { return job, nil })
		return s.Interface.GuaranteedUpdate(ctx, key, job.DeepCopyObject(), false, preconditions, unchanged, nil)
	}
	return s.Interface.Delete(ctx, key, out, preconditions, prepare, cached, options)
}

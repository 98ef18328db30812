package ascendjob

import (
	"context"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	apistorage "k8s.io/apiserver/pkg/storage"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// WithinSpace returns options for a storage that accepts users' writes only while their namespace and the store have
// free space.
func WithinSpace(options generic.RESTOptionsGetter, space store.Space) generic.RESTOptionsGetter {
	return decorated{options, func(jobs apistorage.Interface) apistorage.Interface { return spaceLimited{jobs, space} }}
}

// spaceLimited enforces the limits on space. Every write goes through it, with the job as it will be stored.
type spaceLimited struct {
	apistorage.Interface
	space store.Space
}

func (s spaceLimited) Create(ctx context.Context, key string, job, out runtime.Object, ttl uint64) error {
	write := &write{space: s.space}
	defer write.finish(out)
	if err := write.admit(ctx, jobUsage{}, job); err != nil {
		return err
	}
	return s.space.ExplainNoSpace(s.Interface.Create(ctx, key, job, out, ttl))
}

func (s spaceLimited) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *apistorage.Preconditions, update apistorage.UpdateFunc, cached runtime.Object) error {
	// The reserve is for status writes. The controller's writes have no request, and tenants may not write a status.
	if info, ok := request.RequestInfoFrom(ctx); ok && info.Subresource != "status" {
		write := &write{space: s.space}
		defer write.finish(out)
		update = write.admitting(ctx, update)
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached)
	return s.space.ExplainNoSpace(err)
}

// jobUsage is what the limits on space need to know about one version of a job.
type jobUsage struct {
	size                int64
	suspended, deleting bool
	finalizers          int
}

func usageOf(object runtime.Object) jobUsage {
	job := versioned(object)
	job.ResourceVersion = ""
	encoded, _ := json.Marshal(job) // The storage reports a job that cannot be encoded.
	return jobUsage{
		size:       int64(len(encoded)),
		suspended:  layout.WantsSuspension(job),
		deleting:   job.DeletionTimestamp != nil,
		finalizers: len(job.Finalizers),
	}
}

// isSuspendOrDelete reports whether a write does little more than suspend a stored job, start its deletion, or remove a
// finalizer during its deletion. A job can have many finalizers, so the removal of one must not increase its size.
func isSuspendOrDelete(old, next jobUsage) bool {
	growth := next.size - old.size
	begins := next.suspended && !old.suspended || next.deleting && !old.deleting
	removesFinalizer := next.deleting && next.finalizers < old.finalizers
	return old.size > 0 && (begins && growth <= store.MaxSmallEdit || removesFinalizer && growth <= 0)
}

// write is one request, which the storage may try several times.
type write struct {
	space     store.Space
	throttled bool
	release   func(revision int64)
}

func (w *write) admitting(ctx context.Context, update apistorage.UpdateFunc) apistorage.UpdateFunc {
	return func(stored runtime.Object, meta apistorage.ResponseMeta) (runtime.Object, *uint64, error) {
		w.finish(&mindxdl.AscendJob{}) // An earlier try ended in a conflict.
		old := usageOf(stored)         // A deletion changes the job in place.
		job, ttl, err := update(stored, meta)
		if err == nil {
			err = w.admit(ctx, old, job)
		}
		return job, ttl, err
	}
}

func (w *write) admit(ctx context.Context, old jobUsage, object runtime.Object) (err error) {
	job := object.(*mindxdl.AscendJob)
	next := usageOf(object)
	if isSuspendOrDelete(old, next) {
		// Such a write is never rejected. It is throttled, because its history could fill a store that is nearly full.
		_ = w.space.Throttle(ctx, job.Namespace, next.size)
		return nil
	}
	growth := store.Growth(old.size, next.size)
	if old.suspended && !next.suspended {
		growth = max(growth, 1) // Otherwise repeated suspending and resuming could grow a job without limit.
	}
	if growth > 0 {
		if w.release, err = w.space.Reserve(job.Namespace, job.Name, growth); err != nil {
			return err
		}
	}
	if !w.throttled {
		err = w.space.Throttle(ctx, job.Namespace, next.size)
		w.throttled = err == nil
	}
	return err
}

// finish ends the reservation. The job has no resource version if the write has failed.
func (w *write) finish(written runtime.Object) {
	if w.release != nil {
		revision, _ := strconv.ParseInt(written.(*mindxdl.AscendJob).ResourceVersion, 10, 64)
		w.release(revision)
		w.release = nil
	}
}

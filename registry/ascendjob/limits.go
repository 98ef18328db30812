package ascendjob

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// These sizes are of JSON. Together they keep a job within the 1.5 MiB that etcd takes in one request.
const (
	// MaxJobBytes bounds a job's metadata and spec, without its managedFields.
	MaxJobBytes    = 1 << 20
	maxStatusBytes = 256 << 10
	// maxManagedJobBytes bounds them with the managedFields. It leaves 16 KiB for the key and for a deletion.
	maxManagedJobBytes = 1536<<10 - maxStatusBytes - 16<<10
)

func beginCreate(ctx context.Context, job runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
	return func(context.Context, bool) {}, enforceLimits(ctx, job.(*mindxdl.AscendJob), nil)
}

func beginUpdate(ctx context.Context, job, old runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
	return func(context.Context, bool) {}, enforceLimits(ctx, job.(*mindxdl.AscendJob), versioned(old))
}

// enforceLimits checks a job as it will be stored, after patches and mutating webhooks. old is nil for a new job.
func enforceLimits(ctx context.Context, job *mindxdl.AscendJob, old *v1.AscendJob) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fitManagedFields(ctx, job, old)

	written := versioned(job)
	written.ManagedFields = nil
	written.Status = v1.AscendJobStatus{}
	if err := checkLimits(written, old); err != nil {
		return invalid(job.Name, err)
	}

	// The library validates the metadata too, but reports any number of errors.
	metadata := job.ObjectMeta
	metadata.Generation = 0 // The library replaces it.
	errs := apivalidation.ValidateObjectMeta(&metadata, true, validateNameLength, field.NewPath("metadata"))
	if len(errs) > 0 {
		return invalid(job.Name, errs...)
	}
	return nil
}

// validateNameLength comes before the exact rules for a name, because reading a job copies its name for each role.
func validateNameLength(name string, isPrefix bool) []string {
	if !isPrefix && len(name) > content.DNS1123SubdomainMaxLength {
		return []string{"is too long: with -<leader>-0 it may have at most 63 characters"}
	}
	return nil
}

func checkLimits(job, old *v1.AscendJob) *field.Error {
	document, err := json.Marshal(job)
	if err != nil {
		return field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())
	}
	return limits.Check(document, func() *v1.AscendJob { return old })
}

// fitManagedFields drops managedFields that exceed the limits. The server writes them, so they are no reason to reject
// a job. kube-apiserver does the same if an object is too large for etcd.
func fitManagedFields(ctx context.Context, job *mindxdl.AscendJob, old *v1.AscendJob) {
	managed := &v1.AscendJob{ObjectMeta: metav1.ObjectMeta{ManagedFields: job.ManagedFields}}
	size := jsonSize(job.ManagedFields) + sizeOf(versioned(job))
	if len(job.ManagedFields) > 0 && (size > maxManagedJobBytes || checkLimits(managed, old) != nil) {
		job.ManagedFields = nil
		warning.AddWarning(ctx, "", "metadata.managedFields: is left out, because it is past the server's limits; "+
			"a later server-side apply may need --force-conflicts")
	}
}

// validateSize lets a stored job that is too large keep its size. old is nil for a new job.
func validateSize(job, old *v1.AscendJob) field.ErrorList {
	size := sizeOf(job)
	if size <= MaxJobBytes || old != nil && size <= sizeOf(old) {
		return nil
	}
	err := field.TooLong(field.NewPath("spec"), "", MaxJobBytes)
	err.Detail = fmt.Sprintf("the job is %d bytes as JSON, and may be at most %d; move large scripts to a ConfigMap",
		size, MaxJobBytes)
	return field.ErrorList{err}
}

// sizeOf counts a job's metadata and spec. It leaves out suspend, so that a job at the limit can be suspended.
func sizeOf(job *v1.AscendJob) int {
	counted := *job
	counted.ManagedFields = nil
	counted.Spec.RunPolicy.Suspend = nil
	return jsonSize(&counted.ObjectMeta) + jsonSize(&counted.Spec)
}

func checkStatusLimits(status, old *v1.AscendJobStatus) *field.Error {
	if size := jsonSize(status); size > maxStatusBytes && size > jsonSize(old) {
		return field.TooLong(field.NewPath("status"), "", maxStatusBytes)
	}
	return checkLimits(&v1.AscendJob{Status: *status}, &v1.AscendJob{Status: *old})
}

func jsonSize(value any) int {
	encoded, _ := json.Marshal(value) // checkLimits reports a value that cannot be encoded.
	return len(encoded)
}

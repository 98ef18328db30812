package ascendjob

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// maxNamePrefix leaves room in a Service's name for a random suffix and the longest leader's role.
const maxNamePrefix = names.MaxGeneratedNameLength - len("-scheduler-0")

// strategy handles writes to a job's spec and metadata.
type strategy struct {
	runtime.ObjectTyper
	rules Rules
}

// versioned returns a view of a job as v1, in which all the rules are written.
func versioned(object runtime.Object) *v1.AscendJob {
	job := &v1.AscendJob{}
	utilruntime.Must(v1.Convert_mindxdl_AscendJob_To_v1_AscendJob(object.(*mindxdl.AscendJob), job, nil))
	return job
}

func gangOf(object runtime.Object) *layout.Gang { return layout.Of(versioned(object)) }

func resetFields(fields ...string) map[fieldpath.APIVersion]*fieldpath.Set {
	set := fieldpath.NewSet()
	for _, name := range fields {
		set.Insert(fieldpath.MakePathOrDie(name))
	}
	return map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(v1.SchemeGroupVersion.String()): set}
}

func (strategy) NamespaceScoped() bool                         { return true }
func (strategy) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy) AllowUnconditionalUpdate(context.Context) bool { return false }
func (strategy) Canonicalize(runtime.Object)                   {}

func (strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return resetFields("status")
}

func (strategy) GenerateName(prefix string) string {
	return names.SimpleNameGenerator.GenerateName(prefix[:min(len(prefix), maxNamePrefix)])
}

func (strategy) PrepareForCreate(_ context.Context, object runtime.Object) {
	job := object.(*mindxdl.AscendJob)
	status := lifecycle.InitialStatus(metav1.Now())
	job.Generation = 1
	utilruntime.Must(v1.Convert_v1_AscendJobStatus_To_mindxdl_AscendJobStatus(&status, &job.Status, nil))
}

func (s strategy) PrepareForUpdate(_ context.Context, object, oldObject runtime.Object) {
	job, old := object.(*mindxdl.AscendJob), oldObject.(*mindxdl.AscendJob)
	job.Status = old.Status
	if job.Status.Workers == nil && job.Status.StartTime != nil && gangOf(job).Workers() != gangOf(old).Workers() {
		job.Status.Workers = ptr.To(int32(gangOf(old).Workers())) // The job started before the status had its size.
	}
	if validation.NeedsSuspension(gangOf(job), gangOf(old), s.rules.Schedulers) {
		job.Status.SuspensionPending = true
	}
	specChanged := !equality.Semantic.DeepEqual(job.Spec, old.Spec)
	if specChanged || len(validation.ChangedSettings(gangOf(job), gangOf(old))) > 0 {
		job.Generation = old.Generation + 1
	}
}

func (s strategy) Validate(ctx context.Context, object runtime.Object) field.ErrorList {
	gang := gangOf(object)
	if errs := validateSize(gang.Job, nil); len(errs) > 0 {
		return errs
	}
	return firstErrors(s.rules.validate(ctx, gang, nil))
}

func (s strategy) ValidateUpdate(ctx context.Context, object, oldObject runtime.Object) field.ErrorList {
	gang, old := gangOf(object), gangOf(oldObject)
	if errs := validateSize(gang.Job, old.Job); len(errs) > 0 {
		return errs
	}
	errs := validation.CheckUpdate(gang, old, s.rules.Schedulers)
	return firstErrors(append(errs, s.rules.validate(ctx, gang, old)...))
}

// WarningsOnCreate returns nothing. Rules.validate finds warnings together with errors, and adds them to the request.
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, object, oldObject runtime.Object) []string {
	return validation.ResizeWarnings(gangOf(object), gangOf(oldObject))
}

// statusStrategy handles writes to a job's status.
type statusStrategy struct{ strategy }

func (statusStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return resetFields("metadata", "spec")
}

func (statusStrategy) PrepareForUpdate(ctx context.Context, object, oldObject runtime.Object) {
	job, old := object.(*mindxdl.AscendJob), oldObject.(*mindxdl.AscendJob)
	job.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(job, old)
	job.GenerateName = old.GenerateName
	if !reflect.DeepEqual(job.ManagedFields, old.ManagedFields) {
		fitManagedFields(ctx, job, versioned(old))
	}

	job.Status.State = mindxdl.JobConditionType(lifecycle.StateCondition(versioned(job).Status.Conditions).Type)
}

func (statusStrategy) ValidateUpdate(_ context.Context, object, oldObject runtime.Object) field.ErrorList {
	status, old := &versioned(object).Status, &versioned(oldObject).Status
	if err := checkStatusLimits(status, old); err != nil {
		return field.ErrorList{err}
	}
	return firstErrors(validation.CheckStatus(status, old))
}

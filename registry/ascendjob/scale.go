package ascendjob

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// AddScale registers the type of the subresource "scale". It serves as its own internal version.
func AddScale(scheme *runtime.Scheme) {
	scheme.AddKnownTypeWithName(scaleKind, &autoscalingv1.Scale{})
	internal := schema.GroupVersion{Group: scaleKind.Group, Version: runtime.APIVersionInternal}
	scheme.AddKnownTypes(internal, &autoscalingv1.Scale{})
}

// ScaleREST is the subresource "scale": the number of a job's Workers.
type ScaleREST struct {
	jobs *REST
}

var (
	_ rest.Patcher                  = ScaleREST{}
	_ rest.GroupVersionKindProvider = ScaleREST{}
)

// Scale returns the subresource.
func (r *REST) Scale() ScaleREST { return ScaleREST{r} }

func (ScaleREST) New() runtime.Object                                          { return &autoscalingv1.Scale{} }
func (ScaleREST) Destroy()                                                     {}
func (ScaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return scaleKind }

func (r ScaleREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	job, err := r.jobs.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return scaleOf(job), nil
}

func (r ScaleREST) Update(ctx context.Context, name string, updated rest.UpdatedObjectInfo,
	_ rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc, _ bool,
	options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	admitScale := func(ctx context.Context, job, old runtime.Object) error {
		return admit(ctx, scaleOf(job), scaleOf(old))
	}
	job, _, err := r.jobs.Update(ctx, name, scaleUpdate{updated}, nil, admitScale, false, options)
	if err != nil {
		return nil, false, err
	}
	return scaleOf(job), false, nil
}

func scaleOf(object runtime.Object) *autoscalingv1.Scale { return scaleOfJob(versioned(object)) }

func scaleOfJob(job *v1.AscendJob) *autoscalingv1.Scale {
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name:              job.Name,
			Namespace:         job.Namespace,
			UID:               job.UID,
			ResourceVersion:   job.ResourceVersion,
			CreationTimestamp: job.CreationTimestamp,
		},
		Spec: autoscalingv1.ScaleSpec{Replicas: int32(layout.Of(job).Workers())},
		Status: autoscalingv1.ScaleStatus{
			Replicas: int32(layout.Current(job).Workers()),
			Selector: labels.Set{ascend.LabelJobName: job.Name, ascend.LabelReplicaType: "worker"}.String(),
		},
	}
}

// scaleUpdate turns an update of a Scale into an update of its job.
type scaleUpdate struct{ rest.UpdatedObjectInfo }

func (r scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	before := gangOf(old)
	oldScale := scaleOfJob(before.Job)
	owners := scaleHandlerFor(before)
	if entries, err := owners.ToSubresource(); err == nil {
		oldScale.ManagedFields = entries
	}
	object, err := r.UpdatedObjectInfo.UpdatedObject(ctx, oldScale)
	if err != nil {
		return nil, err
	}
	scale, ok := object.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%T is not a Scale", object))
	}

	job := old.(*mindxdl.AscendJob).DeepCopy()
	if scale.ResourceVersion != "" {
		job.ResourceVersion = scale.ResourceVersion
	}
	var errs field.ErrorList
	if worker := before.Worker(); worker != nil {
		role := job.Spec.ReplicaSpecs[mindxdl.ReplicaType(worker.Key)]
		role.Replicas = &scale.Spec.Replicas
		job.Spec.ReplicaSpecs[mindxdl.ReplicaType(worker.Key)] = role
		// A job whose managedFields cannot be decoded keeps them, and can still be scaled.
		if entries, err := owners.ToParent(scale.ManagedFields); err == nil {
			job.ManagedFields = entries
		}
		// This applies before the job has started too, although an edit of the job then gets only a warning.
		errs = validation.CheckResize(gangOf(job), before)
	} else if scale.Spec.Replicas != 0 {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "replicas"), "the job has no role Worker to scale"))
	}
	if len(errs) > 0 {
		return nil, apierrors.NewInvalid(scaleKind.GroupKind(), job.Name, errs)
	}
	return job, nil
}

// scaleHandlerFor returns a handler that converts the owners of the Workers' replicas between a job and its Scale.
// The path of that field differs between jobs, because the role's key is case-insensitive.
func scaleHandlerFor(gang *layout.Gang) *managedfields.ScaleHandler {
	paths := managedfields.ResourcePathMappings{}
	if worker := gang.Worker(); worker != nil {
		replicas := fieldpath.MakePathOrDie("spec", "replicaSpecs", string(worker.Key), "replicas")
		paths[v1.SchemeGroupVersion.String()] = replicas
	}
	return managedfields.NewScaleHandler(gang.Job.ManagedFields, v1.SchemeGroupVersion, paths)
}

// Package ownership lists the objects that jobs own, and changes their owner references. It is not for use outside
// this module.
package ownership

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/workqueue"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// The resources that a job owns.
var (
	Pods      = corev1.SchemeGroupVersion.WithResource("pods")
	Services  = corev1.SchemeGroupVersion.WithResource("services")
	PodGroups = scheduling.SchemeGroupVersion.WithResource("podgroups")
)

const parallelPatches = 16

// Dependent is an object that a job owns or used to own.
type Dependent struct {
	Resource schema.GroupVersionResource
	*metav1.ObjectMeta
	// Pod is set for a pod, and trimmed.
	Pod *corev1.Pod
	// PodGroup is set for a PodGroup.
	PodGroup *scheduling.PodGroup
}

// ListDependents reads from the cluster, and not from a cache, the pods, Services, PodGroups and Workloads
// that match a filter.
func ListDependents(ctx context.Context, clients kube.Clients, wanted func(metav1.Object) bool) ([]Dependent, error) {
	var found []Dependent
	for _, resource := range []schema.GroupVersionResource{Pods, Services, PodGroups, kueueapi.Workloads} {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			switch resource {
			case Pods:
				return clients.Kube.CoreV1().Pods("").List(ctx, options)
			case PodGroups:
				return clients.Volcano.SchedulingV1beta1().PodGroups("").List(ctx, options)
			}
			return clients.Metadata.Resource(resource).List(ctx, options)
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			if meta := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta); wanted(meta) {
				dependent := Dependent{Resource: resource, ObjectMeta: meta.DeepCopy()}
				switch object := object.(type) {
				case *corev1.Pod:
					dependent.Pod = informers.TrimPod(object)
				case *scheduling.PodGroup:
					dependent.PodGroup = object.DeepCopy()
				}
				dependent.ManagedFields = nil
				found = append(found, dependent)
			}
			return nil
		})
		// Only a server with Kueue may read Workloads.
		isUnused := resource == kueueapi.Workloads && apierrors.IsForbidden(err)
		if err != nil && !apierrors.IsNotFound(err) && !isUnused {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
	}
	return found, nil
}

// JobObjects is what one job owns.
type JobObjects struct {
	Pods     []*corev1.Pod
	PodGroup *scheduling.PodGroup
	// Grouped is whether its pods name a PodGroup.
	Grouped bool
	// HasWorkload is whether it waits for Kueue's quota, or holds it.
	HasWorkload bool
}

// OwnedByJob is a filter for ListDependents.
func OwnedByJob(object metav1.Object) bool { return kube.JobOwning(object) != nil }

// ByJob groups dependents by the UID of their job, which each must have.
func ByJob(dependents []Dependent) map[types.UID]JobObjects {
	byJob := map[types.UID]JobObjects{}
	for _, dependent := range dependents {
		uid := kube.JobOwning(dependent).UID
		objects := byJob[uid]
		if dependent.Pod != nil {
			objects.Pods = append(objects.Pods, dependent.Pod)
			objects.Grouped = objects.Grouped || dependent.Annotations[ascend.AnnotationPodGroup] != ""
		}
		if dependent.Resource == kueueapi.Workloads && dependent.DeletionTimestamp == nil {
			// A finished Workload has lost the finalizer.
			objects.HasWorkload = slices.Contains(dependent.Finalizers, kueueapi.Finalizer)
		}
		objects.PodGroup = cmp.Or(objects.PodGroup, dependent.PodGroup)
		byJob[uid] = objects
	}
	return byJob
}

// OwnerChange gives a dependent another job as its owner.
type OwnerChange struct {
	Dependent
	// Job is the new owner. If it is nil, the dependent is orphaned, so that the garbage collector keeps it.
	Job *metav1.OwnerReference
	// Annotate holds annotations to set in the same write. A nil value removes the annotation.
	Annotate map[string]*string
}

// ChangeOwners applies the changes. It ignores objects that no longer exist.
func ChangeOwners(ctx context.Context, clients kube.Clients, changes []OwnerChange) error {
	errs := make([]error, len(changes))
	workqueue.ParallelizeUntil(ctx, parallelPatches, len(changes), func(i int) {
		change := changes[i]
		if err := change.apply(ctx, clients); kube.IgnoreStale(err) != nil {
			errs[i] = fmt.Errorf("%s %s/%s: %w", change.Resource.Resource, change.Namespace, change.Name, err)
		}
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errors.Join(errs[i], ctx.Err())
	}
	return ctx.Err()
}

func (c OwnerChange) apply(ctx context.Context, clients kube.Clients) error {
	var patch struct {
		Metadata struct {
			UID         types.UID               `json:"uid"`
			Owners      []metav1.OwnerReference `json:"ownerReferences"`
			Annotations map[string]*string      `json:"annotations,omitempty"`
		} `json:"metadata"`
	}
	current := kube.JobOwning(c)
	owners := slices.DeleteFunc(slices.Clone(c.OwnerReferences), func(owner metav1.OwnerReference) bool {
		return current != nil && owner.UID == current.UID
	})
	if c.Job != nil {
		owners = slices.Insert(owners, 0, *c.Job) // Ascend's Volcano plugin reads only the first.
	}
	patch.Metadata.UID = c.UID
	patch.Metadata.Owners = owners
	patch.Metadata.Annotations = c.Annotate
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	client := clients.Metadata.Resource(c.Resource).Namespace(c.Namespace)
	_, err = client.Patch(ctx, c.Name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}

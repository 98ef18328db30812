package migrate

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
)

// annotationOwner holds a dependent's job's UID while the dependent has no owner.
const annotationOwner = v1.GroupName + "/owner-during-migration"

// disown takes every job's dependents, since the CRD cannot be asked yet which jobs it knows.
func (m *migration) disown(ctx context.Context, from saved) error {
	living := from.living()
	dependents, err := ownership.ListDependents(ctx, m.Clients, func(object metav1.Object) bool {
		return ownership.OwnedByJob(object) && living.Has(kube.JobOwning(object).UID)
	})
	if err != nil {
		return err
	}
	changes := make([]ownership.OwnerChange, len(dependents))
	for i, dependent := range dependents {
		changes[i] = ownership.OwnerChange{Dependent: dependent, Annotate: map[string]*string{annotationOwner: ptr.To(string(kube.JobOwning(dependent).UID))}}
	}
	return ownership.ChangeOwners(ctx, m.Clients, changes)
}

func (m *migration) reown(ctx context.Context) error {
	_, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	byFormerUID := map[types.UID]*v1.AscendJob{}
	for _, job := range jobs {
		byFormerUID[job.UID], byFormerUID[formerUID(job)] = job, job
	}
	jobOf := func(object metav1.Object) *v1.AscendJob {
		if job := byFormerUID[types.UID(object.GetAnnotations()[annotationOwner])]; job != nil && job.Namespace == object.GetNamespace() {
			return job
		}
		return nil
	}
	dependents, err := ownership.ListDependents(ctx, m.Clients, func(object metav1.Object) bool { return jobOf(object) != nil })
	if err != nil {
		return err
	}

	// A PodGroup's name has its job's UID in it. Under a new UID, Ascend Operator would make a second
	// one, which Volcano could never admit beside the first, and so the pods move to a copy.
	var changes []ownership.OwnerChange
	var superseded []ownership.Dependent
	for _, dependent := range dependents {
		job := jobOf(dependent)
		owner, group := metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob")), layout.PodGroupName(job)
		if dependent.Resource == ownership.PodGroups && dependent.Name == job.Name+"-"+dependent.Annotations[annotationOwner] && dependent.Name != group {
			if err := m.copyPodGroup(ctx, dependent, group, owner); err != nil {
				return err
			}
			superseded = append(superseded, dependent)
			continue
		}
		change := ownership.OwnerChange{Dependent: dependent, Job: owner, Annotate: map[string]*string{annotationOwner: nil, ascend.AnnotationGang: nil}}
		if dependent.Annotations[ascend.AnnotationPodGroup] == job.Name+"-"+dependent.Annotations[annotationOwner] {
			change.Annotate[ascend.AnnotationPodGroup] = &group
		}
		changes = append(changes, change)
	}
	if err := ownership.ChangeOwners(ctx, m.Clients, changes); err != nil {
		return err
	}
	for _, group := range superseded {
		if err := m.Volcano.SchedulingV1beta1().PodGroups(group.Namespace).Delete(ctx, group.Name, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
			return err
		}
	}
	return nil
}

func (m *migration) copyPodGroup(ctx context.Context, from ownership.Dependent, name string, owner *metav1.OwnerReference) error {
	groups := m.Volcano.SchedulingV1beta1().PodGroups(from.Namespace)
	group, err := groups.Get(ctx, from.Name, metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreStale(err)
	}
	delete(group.Annotations, annotationOwner)
	group.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: group.Labels, Annotations: group.Annotations, OwnerReferences: []metav1.OwnerReference{*owner}}
	if _, err := groups.Create(ctx, group, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

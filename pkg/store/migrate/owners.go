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

// annotationOwner holds the UID of a dependent's job while the dependent has no owner reference.
const annotationOwner = v1.GroupName + "/owner-during-migration"

// orphanDependents removes the owner references of every live job's dependents, because the CRD cannot be asked yet
// which jobs it has.
func (m *migration) orphanDependents(ctx context.Context, saved savedJobs) error {
	live := saved.liveUIDs()
	dependents, err := ownership.ListDependents(ctx, m.Clients, func(object metav1.Object) bool {
		return ownership.OwnedByJob(object) && live.Has(kube.JobOwning(object).UID)
	})
	if err != nil {
		return err
	}
	changes := make([]ownership.OwnerChange, len(dependents))
	for i, dependent := range dependents {
		uid := string(kube.JobOwning(dependent).UID)
		changes[i] = ownership.OwnerChange{Dependent: dependent, Annotate: map[string]*string{annotationOwner: &uid}}
	}
	return ownership.ChangeOwners(ctx, m.Clients, changes)
}

// adoptDependents gives the orphaned dependents to the CRD's jobs.
//
// The name of a PodGroup contains its job's UID. For a job with a new UID, Ascend Operator would create a second
// PodGroup, which Volcano could never admit beside the first. So the pods move to a copy under the new name.
func (m *migration) adoptDependents(ctx context.Context) error {
	_, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	owners := indexOwners(jobs)
	dependents, err := ownership.ListDependents(ctx, m.Clients, func(object metav1.Object) bool {
		return owners.of(object) != nil
	})
	if err != nil {
		return err
	}

	var changes []ownership.OwnerChange
	var superseded []ownership.Dependent
	for _, dependent := range dependents {
		job := owners.of(dependent)
		if !isSupersededPodGroup(dependent, job) {
			changes = append(changes, adoption(dependent, job))
			continue
		}
		if err := m.copyPodGroup(ctx, dependent, job); err != nil {
			return err
		}
		superseded = append(superseded, dependent)
	}
	if err := ownership.ChangeOwners(ctx, m.Clients, changes); err != nil {
		return err
	}
	for _, group := range superseded {
		err := m.Volcano.SchedulingV1beta1().PodGroups(group.Namespace).Delete(ctx, group.Name, metav1.DeleteOptions{})
		if kube.IgnoreStale(err) != nil {
			return err
		}
	}
	return nil
}

// ownerIndex has each job under its current UID and under its former one.
type ownerIndex map[types.UID]*v1.AscendJob

func indexOwners(jobs []*v1.AscendJob) ownerIndex {
	index := ownerIndex{}
	for _, job := range jobs {
		index[job.UID] = job
		index[formerUID(job)] = job
	}
	return index
}

// of returns the job that an orphaned dependent belongs to, or nil.
func (index ownerIndex) of(object metav1.Object) *v1.AscendJob {
	job := index[types.UID(object.GetAnnotations()[annotationOwner])]
	if job == nil || job.Namespace != object.GetNamespace() {
		return nil
	}
	return job
}

func formerPodGroupName(dependent ownership.Dependent, job *v1.AscendJob) string {
	return job.Name + "-" + dependent.Annotations[annotationOwner]
}

func isSupersededPodGroup(dependent ownership.Dependent, job *v1.AscendJob) bool {
	return dependent.Resource == ownership.PodGroups &&
		dependent.Name == formerPodGroupName(dependent, job) &&
		dependent.Name != layout.PodGroupName(job)
}

func controllerRef(job *v1.AscendJob) *metav1.OwnerReference {
	return metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
}

// adoption returns the change that gives a dependent to its job.
func adoption(dependent ownership.Dependent, job *v1.AscendJob) ownership.OwnerChange {
	annotations := map[string]*string{annotationOwner: nil, ascend.AnnotationGang: nil}
	if dependent.Annotations[ascend.AnnotationPodGroup] == formerPodGroupName(dependent, job) {
		annotations[ascend.AnnotationPodGroup] = ptr.To(layout.PodGroupName(job))
	}
	return ownership.OwnerChange{Dependent: dependent, Job: controllerRef(job), Annotate: annotations}
}

func (m *migration) copyPodGroup(ctx context.Context, from ownership.Dependent, job *v1.AscendJob) error {
	groups := m.Volcano.SchedulingV1beta1().PodGroups(from.Namespace)
	group, err := groups.Get(ctx, from.Name, metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreStale(err)
	}
	delete(group.Annotations, annotationOwner)
	group.ObjectMeta = metav1.ObjectMeta{
		Name:            layout.PodGroupName(job),
		Labels:          group.Labels,
		Annotations:     group.Annotations,
		OwnerReferences: []metav1.OwnerReference{*controllerRef(job)},
	}
	if _, err := groups.Create(ctx, group, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

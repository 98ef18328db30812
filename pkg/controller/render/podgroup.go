package render

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// PodGroup returns the job's PodGroup. It carries the job's labels and annotations, which is where
// Ascend's Volcano plugin and ClusterD look for them.
func (r Renderer) PodGroup() *scheduling.PodGroup {
	job := r.gang.Job
	policy := r.gang.SchedulingPolicy()
	roles := r.schedulers.Grouped(r.gang)

	group := &scheduling.PodGroup{
		ObjectMeta: r.objectMeta(layout.PodGroupName(job)),
		Spec: scheduling.PodGroupSpec{
			MinTaskMember:     map[string]int32{},
			Queue:             r.gang.Queue(),
			PriorityClassName: policy.PriorityClass,
			MinResources:      policy.MinResources,
		},
	}
	group.Labels = maps.Clone(job.Labels)
	group.Annotations = maps.Clone(job.Annotations)
	delete(group.Annotations, corev1.LastAppliedConfigAnnotation)
	if _, ok := job.Annotations[ascend.AnnotationRecoverStrategy]; ok {
		metav1.SetMetaDataLabel(&group.ObjectMeta, ascend.LabelProcessRecover, "on")
	}

	for _, role := range roles {
		group.Spec.MinTaskMember[role.Label()] = int32(role.Replicas)
		group.Spec.MinMember += int32(role.Replicas)
	}
	group.Spec.MinMember = min(ptr.Deref(policy.MinAvailable, group.Spec.MinMember), group.Spec.MinMember)
	if group.Spec.MinResources == nil {
		group.Spec.MinResources = ptr.To(firstPodsRequests(roles, int(group.Spec.MinMember)))
	}
	return group
}

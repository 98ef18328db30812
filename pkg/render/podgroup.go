package render

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// PodGroupName is the name of a job's PodGroup.
func PodGroupName(job *v1.AscendJob) string { return job.Name + "-" + string(job.UID) }

// PodGroup makes the job's PodGroup. It carries the job's labels and annotations, which is where
// Ascend's Volcano plugin and ClusterD look for them.
func (r Renderer) PodGroup() *scheduling.PodGroup {
	job, policy := r.gang.Job, r.gang.SchedulingPolicy()
	roles := r.schedulers.Grouped(r.gang)

	group := &scheduling.PodGroup{
		ObjectMeta: r.objectMeta(PodGroupName(job)),
		Spec: scheduling.PodGroupSpec{
			MinTaskMember:     map[string]int32{},
			Queue:             r.gang.Queue(),
			PriorityClassName: policy.PriorityClass,
			MinResources:      policy.MinResources,
		},
	}
	group.Labels, group.Annotations = maps.Clone(job.Labels), maps.Clone(job.Annotations)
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

// firstPodsRequests sums the requests of the first few pods. Init containers are left out.
func firstPodsRequests(roles []*layout.Role, pods int) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, role := range roles {
		count := min(pods, role.Replicas)
		if count <= 0 {
			continue
		}
		pods -= count
		for i := range role.Template.Spec.Containers {
			requests := containerRequests(&role.Template.Spec.Containers[i])
			for name, quantity := range requests {
				quantity.Mul(int64(count))
				requests[name] = quantity
			}
			total = quota.Add(total, requests)
		}
	}
	return total
}

// containerRequests returns a copy of a container's requests, or of its limits if it has none.
// Its NPUs count wherever they stand: without them, Ascend's plugin would take no notice of the job.
func containerRequests(container *corev1.Container) corev1.ResourceList {
	if len(container.Resources.Requests) == 0 {
		return container.Resources.Limits.DeepCopy()
	}
	requests := container.Resources.Requests.DeepCopy()
	if npus := ascend.ContainerNPUs(container); npus.Count > 0 {
		requests[npus.Resource] = *resource.NewQuantity(npus.Count, resource.DecimalSI)
	}
	return requests
}

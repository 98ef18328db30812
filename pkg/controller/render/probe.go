package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// placeholderImage does not exist and is never pulled, so a probe's pod reserves capacity and runs nothing.
const placeholderImage = "localhost/ascendjob-placeholder"

// ProbeName is the name of a job's capacity probe.
func ProbeName(job *v1.AscendJob) string { return layout.PodGroupName(job) + "-probe" }

// ProbePriorityClass is the lowest of all, and never preempts: a probe asks only for free capacity.
const ProbePriorityClass = "ascendjob-probe"

// ProbeID tells one probe of a job from the next.
func ProbeID(status *v1.AscendJobStatus) string {
	if reset := status.PlacementResetTime; reset != nil {
		return fmt.Sprintf("round-%d@%d", status.GangGeneration, reset.Unix())
	}
	if search := status.Elastic; search != nil && search.LastStepTime != nil {
		return fmt.Sprintf("%d@%d", search.ProbedWorkers, search.LastStepTime.Unix())
	}
	return ""
}

// ProbeGroup returns a PodGroup for the Workers that the job would have beyond those that it has.
// While the job's placement is being reset, it asks for nothing, and only shows that Volcano has had a round.
func (r Renderer) ProbeGroup(status *v1.AscendJobStatus) *scheduling.PodGroup {
	job := r.gang.Job
	// ClusterD would take a PodGroup that the job controls for the job's own.
	owner := ascend.PlainOwnerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
	probe := &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{
			Name: ProbeName(job), Namespace: job.Namespace,
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: scheduling.PodGroupSpec{MinMember: 1, Queue: r.gang.Queue(), PriorityClassName: ProbePriorityClass},
	}
	if status.PlacementResetTime == nil {
		more := *r.gang.Worker()
		more.Replicas = int(status.Elastic.ProbedWorkers) - more.Replicas
		own := r.PodGroup()
		probe.Labels = placementOnly(own.Labels)
		probe.Annotations = placementOnly(own.Annotations)
		probe.Spec.MinMember = int32(more.Replicas)
		probe.Spec.MinResources = ptr.To(firstPodsRequests([]*layout.Role{&more}, more.Replicas))
	}
	metav1.SetMetaDataAnnotation(&probe.ObjectMeta, ascend.AnnotationProbe, ProbeID(status))
	return probe
}

// Placeholder returns a pod of a probe. It is scheduled as a Worker would be, and is deleted with its PodGroup.
func (r Renderer) Placeholder(probe *scheduling.PodGroup, index int) *corev1.Pod {
	worker := r.gang.Worker()
	template := baseTemplate(worker)
	owner := ascend.PlainOwnerRef(probe, scheduling.SchemeGroupVersion.WithKind("PodGroup"))
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name:      fmt.Sprintf("%s-probe-%.8s-%d", r.gang.Job.Name, probe.UID, index),
		Namespace: probe.Namespace,
		Labels:    placementOnly(template.Labels),
		Annotations: labels.Merge(template.Annotations, labels.Set{
			ascend.AnnotationPodGroup:  probe.Name,
			ascend.AnnotationRankIndex: strconv.Itoa(index),
		}),
		OwnerReferences: []metav1.OwnerReference{owner},
	}}
	spec := &pod.Spec
	spec.SchedulerName = r.schedulers.Name(r.gang, worker)
	keepOff(spec, r.gang.Job.Status.AvoidedNodes)
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.TerminationGracePeriodSeconds = ptr.To[int64](0)
	spec.PriorityClassName = ProbePriorityClass
	spec.Priority = nil
	spec.PreemptionPolicy = nil
	// PersistentVolumeClaims affect scheduling, and so does the label that anti-affinity rules select.
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim == nil
	})
	pod.Labels[ascend.LabelBareJobName] = r.gang.Job.Name
	spec.AutomountServiceAccountToken = ptr.To(false)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, original := range containers {
			containers[i] = corev1.Container{
				Name:            original.Name,
				Image:           placeholderImage,
				ImagePullPolicy: corev1.PullNever,
				Resources:       original.Resources,
				Ports:           original.Ports,
				SecurityContext: original.SecurityContext,
				RestartPolicy:   original.RestartPolicy,
			}
		}
	}
	return pod
}

// placementOnly drops the keys that would make other components count a probe, or reschedule it.
func placementOnly(all map[string]string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, all)
	for _, key := range []string{
		ascend.LabelJobID, ascend.LabelScalingRule, ascend.LabelFaultScheduling, ascend.LabelFaultRetryTimes,
		ascend.LabelPodRescheduling, ascend.LabelProcessRecover, ascend.AnnotationRecoverStrategy,
		ascend.LabelOperatorName, ascend.LabelDeployName,
	} {
		delete(kept, key)
	}
	return kept
}

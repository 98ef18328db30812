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

// AnnotationProbe is on the PodGroup with which an elastic job asks for room, and holds its ProbeQuestion.
const AnnotationProbe = v1.GroupName + "/probe"

// placeholderImage does not exist and is never pulled, so a probe's pod holds its room and runs nothing.
const placeholderImage = "localhost/ascendjob-placeholder"

// ProbeName is the name of a job's probe.
func ProbeName(job *v1.AscendJob) string { return PodGroupName(job) + "-probe" }

// ProbeQuestion tells one probe from the next. search may be nil.
func ProbeQuestion(search *v1.ElasticStatus) string {
	if search == nil || search.LastStepTime == nil {
		return ""
	}
	return fmt.Sprintf("%d@%d", search.ProbedWorkers, search.LastStepTime.Unix())
}

// ProbeGroup makes a PodGroup for the Workers that the job would have beyond those that it has.
func (r Renderer) ProbeGroup(search *v1.ElasticStatus) *scheduling.PodGroup {
	more := *r.gang.Worker()
	more.Replicas = int(search.ProbedWorkers) - more.Replicas
	group := r.PodGroup()
	group.Name, group.Labels, group.Annotations = ProbeName(r.gang.Job), placementOnly(group.Labels), placementOnly(group.Annotations)
	group.Annotations[AnnotationProbe] = ProbeQuestion(search)
	// ClusterD would take a PodGroup that the job controls for the job's own.
	group.OwnerReferences[0] = PlainOwnerRef(r.gang.Job, v1.SchemeGroupVersion.WithKind("AscendJob"))
	group.Spec.MinMember, group.Spec.MinTaskMember = int32(more.Replicas), nil
	group.Spec.MinResources = ptr.To(firstPodsRequests([]*layout.Role{&more}, more.Replicas))
	return group
}

// Placeholder makes a pod of a probe. It is scheduled as a Worker would be, and goes with its PodGroup.
func (r Renderer) Placeholder(probe *scheduling.PodGroup, index int) *corev1.Pod {
	worker := r.gang.Worker()
	template := baseTemplate(worker)
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprintf("%s-probe-%.8s-%d", r.gang.Job.Name, probe.UID, index), Namespace: probe.Namespace, Labels: placementOnly(template.Labels),
		Annotations:     labels.Merge(template.Annotations, labels.Set{ascend.AnnotationPodGroup: probe.Name, ascend.AnnotationRankIndex: strconv.Itoa(index)}),
		OwnerReferences: []metav1.OwnerReference{PlainOwnerRef(probe, scheduling.SchemeGroupVersion.WithKind("PodGroup"))},
	}}
	spec := &pod.Spec
	spec.SchedulerName, spec.RestartPolicy, spec.TerminationGracePeriodSeconds = r.schedulers.Name(r.gang, worker), corev1.RestartPolicyNever, ptr.To[int64](0)
	// Claims bear on where a pod can go, and so does the label by which a job's pods repel each other.
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim == nil })
	pod.Labels[ascend.LabelBareJobName] = r.gang.Job.Name
	spec.AutomountServiceAccountToken = ptr.To(false)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, real := range containers {
			containers[i] = corev1.Container{
				Name: real.Name, Image: placeholderImage, ImagePullPolicy: corev1.PullNever,
				Resources: real.Resources, Ports: real.Ports, SecurityContext: real.SecurityContext, RestartPolicy: real.RestartPolicy,
			}
		}
	}
	return pod
}

// placementOnly drops the keys by which a neighbour would count a probe, or try to rescue it.
func placementOnly(all map[string]string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, all)
	for _, key := range []string{
		ascend.LabelJobID, ascend.LabelScalingRule, ascend.LabelFaultScheduling, ascend.LabelFaultRetryTimes, ascend.LabelPodRescheduling,
		ascend.LabelProcessRecover, ascend.AnnotationRecoverStrategy, ascend.LabelOperatorName, ascend.LabelDeployName,
	} {
		delete(kept, key)
	}
	return kept
}

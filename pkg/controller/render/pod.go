package render

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// PodOptions is what a pod needs that its job's spec does not say.
type PodOptions struct {
	// Version is the value of the label "version".
	Version int32
	// GangGeneration is the job's.
	GangGeneration int32
	// LeaderIP is the cluster IP of the leader's Service.
	LeaderIP string
	// ClusterDIP is the cluster IP of ClusterD's Service, if there is one.
	ClusterDIP string
	// AvoidedNodes are the nodes that the pod keeps off.
	AvoidedNodes []string
	// Agent is needed for a job with spec.rankTable, or whose command the agent runs.
	Agent Agent
	// Assignment, if set, is what the job's gate adds to the pod.
	Assignment *gate.Assignment
}

// Pod returns the pod for a replica.
func (r Renderer) Pod(replica layout.Replica, options PodOptions) *corev1.Pod {
	role := replica.Role
	template := baseTemplate(role)
	pod := &corev1.Pod{ObjectMeta: r.objectMeta(replica.Name()), Spec: template.Spec}
	pod.Finalizers = template.Finalizers

	pod.Labels = labels.Merge(template.Labels, replicaLabels(r.gang.Job.Name, replica))
	pod.Labels[ascend.LabelVersion] = strconv.Itoa(int(options.Version))
	if role.IsLeader() {
		pod.Labels[ascend.LabelJobRole] = "master"
	}

	pod.Annotations = template.Annotations
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ascend.AnnotationRankIndex, strconv.Itoa(replica.Rank()))
	delete(pod.Annotations, ascend.AnnotationGang)
	if options.GangGeneration > 0 {
		pod.Annotations[ascend.AnnotationGang] = strconv.Itoa(int(options.GangGeneration))
	}
	delete(pod.Annotations, ascend.AnnotationAvoidedNodes)
	if keepOff(&pod.Spec, options.AvoidedNodes) {
		pod.Annotations[ascend.AnnotationAvoidedNodes] = strings.Join(options.AvoidedNodes, ",")
	}
	pod.Spec.SchedulerName = r.schedulers.Name(r.gang, role)
	if r.schedulers.Gang && r.schedulers.IsVolcano(r.gang, role) {
		pod.Annotations[ascend.AnnotationPodGroup] = layout.PodGroupName(r.gang.Job)
		pod.Annotations[ascend.AnnotationTaskSpec] = role.Label()
	}

	container := &pod.Spec.Containers[role.Container]
	container.Env = mergeEnv(container.Env, r.Env(replica, options))
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if injected := r.InitEnv(replica, container, options); len(injected) > 0 {
			container.Env = mergeEnv(container.Env, injected)
		}
	}
	r.addAgents(&pod.Spec, replica, options)
	assign(pod, options.Assignment)
	return pod
}

// DryRunTemplate returns a template that passes the cluster's validation if the role's pods would. It does not depend
// on the job's name, so that results can be cached across jobs. It accepts the roles of an invalid job.
func DryRunTemplate(role *layout.Role) *corev1.PodTemplateSpec {
	template := baseTemplate(role)
	for key := range replicaLabels("", layout.Replica{Role: role}) {
		delete(template.Labels, key)
	}
	delete(template.Labels, ascend.LabelVersion)
	// The cluster fills in host ports, and then finds any that clash, only for a pod.
	for _, container := range template.Spec.Containers {
		for i, port := range container.Ports {
			if template.Spec.HostNetwork && port.HostPort == 0 {
				container.Ports[i].HostPort = port.ContainerPort
			}
		}
	}
	return template
}

// baseTemplate returns a copy of a role's template with what all its pods share: their restart policy
// and the leader's port.
func baseTemplate(role *layout.Role) *corev1.PodTemplateSpec {
	own := role.Template.DeepCopy()
	template := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: own.Labels, Annotations: own.Annotations, Finalizers: own.Finalizers},
		Spec:       own.Spec,
	}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	if role.RestartPolicy == v1.RestartPolicyAlways || role.RestartPolicy == v1.RestartPolicyOnFailure {
		template.Spec.RestartPolicy = corev1.RestartPolicy(role.RestartPolicy)
	}
	if role.IsLeader() && role.Container >= 0 {
		template.Spec.Containers[role.Container].Ports = leaderPorts(role)
	}
	return template
}

// leaderPorts are the ports of the leader's container, which always include the rendezvous port.
func leaderPorts(leader *layout.Role) []corev1.ContainerPort {
	ports := slices.Clone(leader.Template.Spec.Containers[leader.Container].Ports)
	if !slices.ContainsFunc(ports, isRendezvousPort) {
		ports = append(ports, corev1.ContainerPort{Name: ascend.PortName, ContainerPort: ascend.DefaultPort})
	}
	return ports
}

func isRendezvousPort(port corev1.ContainerPort) bool { return port.Name == ascend.PortName }

// MarkAsBackup turns a replica's pod into a hot-switch backup with the given name. source is the pod that it replaces.
func MarkAsBackup(pod *corev1.Pod, name, source string) {
	pod.Name = name
	pod.Annotations[ascend.AnnotationInHotSwitch] = "true"
	pod.Annotations[ascend.AnnotationPodType] = ascend.PodTypeBackup
	pod.Annotations[ascend.AnnotationBackupSource] = source
}

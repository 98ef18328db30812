package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// QuotaTemplate is a role's first pod as Kueue must see it, so with the containers that are added to it.
func (r Renderer) QuotaTemplate(role *layout.Role, agent Agent) corev1.PodTemplateSpec {
	pod := r.Pod(layout.Replica{Role: role}, PodOptions{Agent: agent})
	template := corev1.PodTemplateSpec{Spec: pod.Spec}
	template.Labels, template.Annotations = pod.Labels, pod.Annotations
	delete(template.Labels, ascend.LabelKueueQueue)

	// In these lists a pod may repeat a key, but a Workload may not. Kueue needs none of them.
	spec := &template.Spec
	spec.HostAliases, spec.ImagePullSecrets = nil, nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Env, containers[i].Ports = nil, nil
		}
	}
	return template
}

// assign lets the pod's own values win.
func assign(pod *corev1.Pod, a *gate.Assignment) {
	if a == nil {
		return
	}
	pod.Labels = labels.Merge(a.Labels, pod.Labels)
	for _, key := range a.WithoutLabels {
		delete(pod.Labels, key)
	}
	pod.Annotations = labels.Merge(a.Annotations, pod.Annotations)
	spec := &pod.Spec
	spec.NodeSelector = labels.Merge(a.NodeSelector, spec.NodeSelector)
	for _, toleration := range a.Tolerations {
		isSame := func(other corev1.Toleration) bool { return other.MatchToleration(&toleration) }
		if !slices.ContainsFunc(spec.Tolerations, isSame) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	for _, added := range a.SchedulingGates {
		if !slices.Contains(spec.SchedulingGates, added) {
			spec.SchedulingGates = append(spec.SchedulingGates, added)
		}
	}
}

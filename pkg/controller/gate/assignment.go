package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Assignment is what a gate changes in the pods of one role, for example to lead them to the nodes of their quota. It
// is applied as each pod is created, so the job's own templates stay as the user wrote them.
type Assignment struct {
	Labels, Annotations, NodeSelector map[string]string
	Tolerations                       []corev1.Toleration
	SchedulingGates                   []corev1.PodSchedulingGate
	// WithoutLabels are removed from the pod.
	WithoutLabels []string
}

// ApplyTo changes a new pod. The pod's own values win. It does nothing if the assignment is nil.
func (a *Assignment) ApplyTo(pod *corev1.Pod) {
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
	for _, gate := range a.SchedulingGates {
		if !slices.Contains(spec.SchedulingGates, gate) {
			spec.SchedulingGates = append(spec.SchedulingGates, gate)
		}
	}
}

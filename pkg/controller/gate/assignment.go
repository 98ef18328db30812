package gate

import corev1 "k8s.io/api/core/v1"

// Assignment is what a gate changes in the pods of one role, for example to lead them to the nodes of their quota. It
// is applied as each pod is created, so the job's own templates stay as the user wrote them.
type Assignment struct {
	Labels, Annotations, NodeSelector map[string]string
	Tolerations                       []corev1.Toleration
	SchedulingGates                   []corev1.PodSchedulingGate
	// WithoutLabels are removed from the pod.
	WithoutLabels []string
}

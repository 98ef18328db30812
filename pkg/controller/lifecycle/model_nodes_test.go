//go:build !race

package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// modelAvoidNodeAfter has half of the jobs avoid a node at once. The model gives each pod a new node, so the default
// is seldom reached.
func modelAvoidNodeAfter(seed uint64) *int32 { return new(int32(1 + seed%2)) }

// lacksSpareNode is true in some histories, for a gang that has a pod which keeps off a node.
func (m *model) lacksSpareNode() bool {
	return m.seed%4 == 0 && slices.ContainsFunc(m.sorted(), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" && pod.Annotations[ascend.AnnotationAvoidedNodes] != ""
	})
}

// allowsDeletion checks the preconditions of a deletion, as kube-apiserver does. pod is nil if it has gone.
func (m *model) allowsDeletion(pod *corev1.Pod, deletion PodToDelete) bool {
	if pod == nil || pod.UID != deletion.Pod.UID || deletion.IfUnchanged && pod != deletion.Pod {
		return false
	}
	if deletion.IfUnchanged {
		m.seen["a withdrawn pod"]++
		m.require(pod.Spec.NodeName == "", "giving way deletes a pod that has a node")
	}
	return true
}

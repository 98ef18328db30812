package render

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsPinned reports whether a pod can run on only one node, by its own settings.
func IsPinned(spec *corev1.PodSpec) bool {
	if _, byHostname := spec.NodeSelector[corev1.LabelHostname]; byHostname || spec.NodeName != "" {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return false
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return false
	}
	var nodes []string
	for _, term := range required.NodeSelectorTerms {
		requirements := slices.Concat(term.MatchFields, term.MatchExpressions)
		i := slices.IndexFunc(requirements, namesOneNode)
		if i < 0 {
			return false
		}
		nodes = append(nodes, requirements[i].Values[0])
	}
	return len(slices.Compact(nodes)) == 1
}

func namesOneNode(requirement corev1.NodeSelectorRequirement) bool {
	isName := requirement.Key == corev1.LabelHostname || requirement.Key == metav1.ObjectNameField
	return isName && requirement.Operator == corev1.NodeSelectorOpIn && len(requirement.Values) == 1
}

// keepOff makes a pod unschedulable on some nodes, and reports whether it has changed the pod. The affinity is a
// required one, because Ascend's Volcano plugin scores a rank's previous node above every preference.
func keepOff(spec *corev1.PodSpec, nodes []string) bool {
	if len(nodes) == 0 || IsPinned(spec) {
		return false
	}
	// A node's label "hostname" can differ from its name. A requirement on the name takes only one value.
	var others []corev1.NodeSelectorRequirement
	for _, node := range nodes {
		others = append(others, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node},
		})
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	spec.Affinity.NodeAffinity = affinity
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: others}},
		}
		return true
	}
	// A node has to match only one term, so each term gets the requirements. An empty term matches no node, and must
	// stay that way.
	for i := range required.NodeSelectorTerms {
		if term := &required.NodeSelectorTerms[i]; len(term.MatchFields)+len(term.MatchExpressions) > 0 {
			term.MatchFields = append(term.MatchFields, others...)
		}
	}
	return true
}

package ascend

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AnnotationGang is on the pods that were created after a job's whole gang was first replaced. It
// holds the job's status.gangGeneration.
const AnnotationGang = "mindxdl.gitee.com/gang-generation"

// AnnotationProbe is on the second PodGroup of a job, its capacity probe. The value tells one probe from the next.
const AnnotationProbe = "mindxdl.gitee.com/probe"

// AnnotationAvoidedNodes lists, with commas, the nodes that the controller has kept a pod off.
const AnnotationAvoidedNodes = "mindxdl.gitee.com/avoided-nodes"

// AvoidedNodes returns the nodes in a pod's AnnotationAvoidedNodes.
func AvoidedNodes(pod *corev1.Pod) []string {
	return strings.FieldsFunc(pod.Annotations[AnnotationAvoidedNodes], func(r rune) bool { return r == ',' })
}

// GangGeneration says which of its job's gangs a pod belongs to.
func GangGeneration(pod *corev1.Pod) int32 { return number(pod.Annotations[AnnotationGang]) }

// Version is the attempt in which a pod was created.
func Version(pod *corev1.Pod) int32 { return number(pod.Labels[LabelVersion]) }

// number returns 0 for text that is not a number.
func number(text string) int32 {
	if text == "" {
		return 0 // This saves the allocation of an error.
	}
	parsed, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int32(parsed)
}

var routineConditions = []corev1.PodConditionType{
	corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady,
	corev1.PodReady,
}

// IsRoutineCondition is true of the conditions that every pod goes through.
func IsRoutineCondition(kind corev1.PodConditionType) bool {
	return slices.Contains(routineConditions, kind)
}

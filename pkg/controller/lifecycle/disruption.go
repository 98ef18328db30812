package lifecycle

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// disruption is what the cluster says it has done to a pod, or is about to do.
type disruption struct {
	cause           v1.CauseType
	time            *metav1.Time
	reason, message string
}

// disruptionReaders each know one way in which the cluster ends a pod. The first that matches decides.
var disruptionReaders = []func(*corev1.Pod) (disruption, bool){
	readStorageEviction,
	readNodeLoss,
	readVolcanoEviction,
	readDisruptionTarget,
	readKubeletReason,
}

// findDisruption returns false if nothing outside the pod has ended it or threatens it.
func findDisruption(pod *corev1.Pod) (disruption, bool) {
	for _, read := range disruptionReaders {
		if found, ok := read(pod); ok {
			return found, true
		}
	}
	return disruption{}, false
}

// storageLimitPhrases are in the kubelet's messages for a pod that exceeds a storage limit of its own.
// Only the message tells this from a node under pressure: before 1.26, neither has a condition.
var storageLimitPhrases = []string{
	"Usage of EmptyDir volume",
	"ephemeral local storage usage exceeds",
	"exceeded its local ephemeral storage limit",
}

func readStorageEviction(pod *corev1.Pod) (disruption, bool) {
	status := &pod.Status
	found := status.Reason == "Evicted" && slices.ContainsFunc(storageLimitPhrases, func(phrase string) bool {
		return strings.Contains(status.Message, phrase)
	})
	return disruption{cause: v1.CausePodFailed, reason: status.Reason, message: status.Message}, found
}

var nodeLossReasons = []string{"DeletionByTaintManager", "DeletionByPodGC", "NodeLost"}

func readNodeLoss(pod *corev1.Pod) (disruption, bool) {
	target := trueCondition(pod, corev1.DisruptionTarget)
	if target != nil && slices.Contains(nodeLossReasons, target.Reason) {
		return disruption{v1.CauseNodeLost, timeOrNil(target.LastTransitionTime), target.Reason, target.Message}, true
	}
	since := unreachableSince(pod)
	found := since != nil || slices.Contains(nodeLossReasons, pod.Status.Reason)
	return disruption{v1.CauseNodeLost, since, cmp.Or(pod.Status.Reason, "NodeNotReady"), pod.Status.Message}, found
}

// unreachableSince recognizes an unreachable node by its pods. Kubernetes marks them not Ready, without a reason,
// while their containers stay ready as the kubelet last reported.
func unreachableSince(pod *corev1.Pod) *metav1.Time {
	ready := notReady(pod)
	if ready == nil || ready.Reason != "" || hasEnded(pod) || trueCondition(pod, corev1.ContainersReady) == nil {
		return nil
	}
	return &ready.LastTransitionTime
}

// readVolcanoEviction is tried before readDisruptionTarget. Volcano sets DisruptionTarget only from 1.13,
// and with a fixed text about preemption, whatever its reason was.
func readVolcanoEviction(pod *corev1.Pod) (disruption, bool) {
	ready := notReady(pod)
	if ready == nil || ready.Reason != "Evict" {
		return disruption{}, false
	}
	return disruption{v1.CausePodDisrupted, timeOrNil(ready.LastTransitionTime), ready.Reason, ready.Message}, true
}

func readDisruptionTarget(pod *corev1.Pod) (disruption, bool) {
	target := trueCondition(pod, corev1.DisruptionTarget)
	if target == nil {
		return disruption{}, false
	}
	reason := cmp.Or(pod.Status.Reason, target.Reason)
	message := cmp.Or(pod.Status.Message, target.Message)
	return disruption{v1.CausePodDisrupted, timeOrNil(target.LastTransitionTime), reason, message}, true
}

// kubeletReasons are those with which a kubelet stops a pod for its node's sake, or rejects it. After
// a reboot it can reject a pod that has run, and so has container statuses.
var kubeletReasons = []string{
	"Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated",
	"UnexpectedAdmissionError", "NodeAffinity", "TopologyAffinityError",
}

func readKubeletReason(pod *corev1.Pod) (disruption, bool) {
	status := &pod.Status
	// Each admission handler has reasons of its own, so a rejection is also known by its shape.
	neverRan := status.Phase == corev1.PodFailed && len(status.InitContainerStatuses)+len(status.ContainerStatuses) == 0
	rejected := neverRan && status.Reason != "" && status.Reason != "DeadlineExceeded" ||
		strings.HasPrefix(status.Reason, "OutOf")
	found := rejected || slices.Contains(kubeletReasons, status.Reason)
	return disruption{cause: v1.CausePodDisrupted, reason: status.Reason, message: status.Message}, found
}

func trueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	return conditionWith(pod, kind, corev1.ConditionTrue)
}

func notReady(pod *corev1.Pod) *corev1.PodCondition {
	return conditionWith(pod, corev1.PodReady, corev1.ConditionFalse)
}

func conditionWith(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if condition := &pod.Status.Conditions[i]; condition.Type == kind && condition.Status == status {
			return condition
		}
	}
	return nil
}

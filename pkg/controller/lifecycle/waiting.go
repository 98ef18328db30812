package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// waitingFor picks what matters most of all that a job waits for.
func (p *pass) waitingFor(pause string, obstacle Obstacle) string {
	if pause != "" {
		return pause
	}
	// A PodGroup that loses a pod goes back to Pending, which would hide the node or chip behind that.
	if hold := p.findHold(); hold != nil && (obstacle.Message == "" || hold.Kind == HoldNodeLost || hold.Kind == HoldDeviceFault) {
		return hold.String()
	}
	if obstacle.Message != "" {
		return obstacle.Message
	}
	return p.awaitedOfPods()
}

// awaitedOfPods says what a job waits for when nothing keeps its pods from being made.
func (p *pass) awaitedOfPods() string {
	if p.Status.State == v1.JobRestarting && p.census.failed > 0 {
		return p.condition(v1.JobRestarting).Message
	}
	var starting *corev1.Pod
	for _, seat := range p.census.seats {
		switch pod := seat.pod; {
		case seat.lacksPod() && seat.leaving != nil:
			return terminating(seat.leaving)
		case pod == nil || hasEnded(pod):
		case pod.Spec.NodeName == "":
			return p.whyUnscheduled(pod)
		default:
			if stuck := whyStuck(pod); stuck != "" {
				return stuck
			}
			if pod.Status.Phase == corev1.PodPending && starting == nil {
				starting = pod
			}
		}
	}
	// The table lacks a pod that has succeeded and been deleted. Only a pod that starts would miss it.
	tableIsDue := p.Gang.HasTable() && (p.census.retired == 0 || starting != nil)
	switch {
	case tableIsDue && p.Table != nil && !p.Table.Completed() && len(p.Pods) > 0:
		return "rank table: " + p.Table.Message
	case tableIsDue && p.Table != nil && p.Table.Status.DeliveryError != "":
		return "rank table: " + p.Table.Status.DeliveryError
	case starting != nil:
		return fmt.Sprintf("pod %s is starting on %s", starting.Name, starting.Spec.NodeName)
	}
	return ""
}

func (p *pass) whyUnscheduled(pod *corev1.Pod) string {
	if complaint := p.Volcano.latestCondition(); complaint.message != "" {
		return complaint.String()
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			return fmt.Sprintf("pod %s has no node: %s", pod.Name, condition.Message)
		}
	}
	return fmt.Sprintf("pod %s has no node yet", pod.Name)
}

// whyStuck repeats a kubelet's reason for not starting a container, unless it is simply busy.
func whyStuck(pod *corev1.Pod) string {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for _, status := range statuses {
			if waiting := status.State.Waiting; waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
				words := waiting.Message
				if last := status.LastTerminationState.Terminated; last != nil && last.Message != "" {
					words = last.Message // The container's own say more than the kubelet's back-off.
				}
				return fmt.Sprintf("pod %s on %s, container %s: %s %s", pod.Name, pod.Spec.NodeName, status.Name, waiting.Reason, words)
			}
		}
	}
	return ""
}

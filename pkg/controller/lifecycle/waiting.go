package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// mostImportantWait picks what status.waitingFor says. delay is the controller's own reason to wait, and blocked is
// what keeps pods from being created.
func mostImportantWait(delay, blocked gate.Wait, snap *snapshot, status *statusBuilder) gate.Wait {
	if !delay.IsZero() {
		return delay
	}
	// A PodGroup that loses a pod goes back to Pending. That must not hide the node or the chip that caused it.
	hold := findHold(snap)
	isHardware := hold != nil && (hold.Reason == v1.WaitingNodeLost || hold.Reason == v1.WaitingDeviceFault)
	if status.State == v1.JobRunning && status.isHung() && !isHardware {
		return waitForHang(status.Progress)
	}
	if isHardware || hold != nil && blocked.IsZero() {
		return gate.Wait{Reason: hold.Reason, Message: hold.Message + "; " + hold.Remedy}
	}
	if !blocked.IsZero() {
		return blocked
	}
	return waitForPods(snap, status)
}

// waitForPods says what a job waits for when nothing keeps its pods from being created.
func waitForPods(snap *snapshot, status *statusBuilder) gate.Wait {
	if status.State == v1.JobRestarting && snap.pods.failed > 0 {
		return gate.Wait{Reason: v1.WaitingPodFailed, Message: status.condition(v1.JobRestarting).Message}
	}
	var starting *corev1.Pod
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		switch pod := replica.pod; {
		case replica.lacksPod() && replica.terminating != nil:
			return waitForTermination(replica.terminating)
		case pod == nil || hasEnded(pod):
		case pod.Spec.NodeName == "":
			return waitForNode(pod, snap.Scheduler.Group)
		default:
			if message := whyContainerWaits(pod); message != "" {
				return gate.Wait{Reason: v1.WaitingPodStarting, Message: message}
			}
			if pod.Status.Phase == corev1.PodPending && starting == nil {
				starting = pod
			}
		}
	}
	// The table lacks a pod that has succeeded and been deleted. That matters only to a pod that is starting.
	table := snap.Table
	needsTable := table != nil && snap.Gang.HasTable() && (snap.pods.retired == 0 || starting != nil)
	switch {
	case needsTable && !table.Completed() && len(snap.Pods) > 0:
		return gate.Wait{Reason: v1.WaitingRankTable, Message: "rank table: " + table.Message}
	case needsTable && table.Status.DeliveryError != "":
		return gate.Wait{Reason: v1.WaitingRankTable, Message: "rank table: " + table.Status.DeliveryError}
	case starting != nil:
		message := fmt.Sprintf("pod %s is starting on %s", starting.Name, starting.Spec.NodeName)
		return gate.Wait{Reason: v1.WaitingPodStarting, Message: message}
	}
	return gate.Wait{}
}

// waitForNode prefers the scheduler's report on the whole group, which can be nil.
func waitForNode(pod *corev1.Pod, group *gate.Group) gate.Wait {
	if group != nil && !group.Unschedulable.IsZero() {
		return group.Unschedulable
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			message := fmt.Sprintf("pod %s has no node: %s", pod.Name, condition.Message)
			return gate.Wait{Reason: v1.WaitingUnschedulable, Message: message}
		}
	}
	return gate.Wait{Reason: v1.WaitingUnschedulable, Message: fmt.Sprintf("pod %s has no node yet", pod.Name)}
}

// busyReasons are those of a container that the kubelet is simply still starting.
var busyReasons = []string{"", "ContainerCreating", "PodInitializing"}

// whyContainerWaits repeats the kubelet's reason for not starting one of a pod's containers, or returns "".
func whyContainerWaits(pod *corev1.Pod) string {
	return cmp.Or(whyAnyWaits(pod, pod.Status.InitContainerStatuses), whyAnyWaits(pod, pod.Status.ContainerStatuses))
}

func whyAnyWaits(pod *corev1.Pod, containers []corev1.ContainerStatus) string {
	for _, status := range containers {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains(busyReasons, waiting.Reason) {
			continue
		}
		detail := waiting.Message
		if last := status.LastTerminationState.Terminated; last != nil && last.Message != "" {
			detail = last.Message // The container's own message says more than that of the kubelet's back-off.
		}
		return fmt.Sprintf("pod %s on %s, container %s: %s %s",
			pod.Name, pod.Spec.NodeName, status.Name, waiting.Reason, detail)
	}
	return ""
}

package lifecycle

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// firstSignalCode is the lowest exit code of a process that was killed by a signal.
const firstSignalCode = 128

// failure is what has happened to a pod.
type failure struct {
	v1.Cause
	// pod is nil for a pod that went unseen.
	pod  *corev1.Pod
	role v1.ReplicaType
	// hasOwnExitCode is set if the container "ascend" or an init container exited by itself. Only such an exit code
	// can match a rule.
	hasOwnExitCode bool
	// isReported is set for a crash that only the pod's supervisor has reported. The pod still runs.
	isReported bool
}

// classifyFailure says what has happened to a pod that has failed, is being deleted, or is being disrupted.
func classifyFailure(pod *corev1.Pod) failure {
	f := failure{pod: pod, Cause: v1.Cause{Type: v1.CausePodFailed, Pod: pod.Name, Node: pod.Spec.NodeName}}
	exit := findFailedContainer(pod)
	f.Container = exit.name
	f.ExitCode = exit.ExitCode
	f.Time = timeOrNil(exit.FinishedAt)
	f.Reason = cmp.Or(pod.Status.Reason, exit.Reason)
	f.Message = cmp.Or(pod.Status.Message, exit.Message)

	deleted := deletionTime(pod)
	endedByDeletion := deleted != nil && !f.failedBefore(deleted)
	// The action for a deleted pod is usually chosen before it exits, so no rule may depend on how it exits.
	f.hasOwnExitCode = (exit.name == ascend.ContainerName || exit.isInit) && !endedByDeletion
	switch found, disrupted := findDisruption(pod); {
	case disrupted && !f.crashedLongBefore(found):
		f.Type = found.cause
		f.Time = cmp.Or(found.time, f.Time)
		f.Reason = cmp.Or(found.reason, f.Reason)
		f.Message = cmp.Or(found.message, f.Message)
	case endedByDeletion:
		f.Cause = v1.Cause{Type: v1.CausePodDeleted, Time: deleted, Pod: f.Pod, Node: f.Node, Reason: "Deleted"}
	}
	f.Reason = printable(f.Reason)
	f.Message = printable(truncateMiddle(f.Message, maxMessageRunes))
	return f
}

// containerExit is the exit of one container. The zero value is none.
type containerExit struct {
	corev1.ContainerStateTerminated
	name   string
	isInit bool
}

// findFailedContainer returns the exit that explains a pod's failure: that of "ascend", or else the first.
func findFailedContainer(pod *corev1.Pod) (first containerExit) {
	for i, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := container.State.Terminated
		// The agent's sidecar is killed when its pod ends, so it is no cause.
		if ended == nil || ended.ExitCode == 0 || container.Name == ascend.RefreshContainer {
			continue
		}
		exit := containerExit{*ended, container.Name, i < len(pod.Status.InitContainerStatuses)}
		if exit.name == ascend.ContainerName {
			return exit
		}
		if first.name == "" || exit.FinishedAt.Before(&first.FinishedAt) {
			first = exit
		}
	}
	return first
}

// failedBefore reports whether the pod had already failed when it was deleted. Ascend's Volcano plugin deletes failed
// pods. If both happened in the same second, an exit by a signal is attributed to the deletion.
func (f failure) failedBefore(deleted *metav1.Time) bool {
	switch {
	case !hasFailed(f.pod):
		return false
	case f.Time == nil || f.Time.Equal(deleted):
		return f.ExitCode < firstSignalCode || f.Reason == "OOMKilled"
	}
	return f.Time.Before(deleted)
}

// crashedLongBefore reports whether the pod had crashed by itself well before the cluster disrupted it. A pod that has
// a reason in its status was stopped by its kubelet, whatever the times say.
func (f failure) crashedLongBefore(found disruption) bool {
	return found.cause == v1.CausePodDisrupted && f.pod.Status.Reason == "" && f.Time != nil && found.time != nil &&
		f.Time.Add(disruptionLead).Before(found.time.Time)
}

// isDeleted reports whether the pod is gone or terminating.
func (f failure) isDeleted() bool { return f.pod == nil || f.pod.DeletionTimestamp != nil }

func (f failure) String() string { return Describe(f.Cause) }

// hasFailed is also true for a pod that only a sidecar keeps Running.
func hasFailed(pod *corev1.Pod) bool {
	exit := mainContainerExit(pod)
	return pod.Status.Phase == corev1.PodFailed || exit != nil && exit.ExitCode != 0
}

// mainContainerExit returns the exit of the container "ascend", or nil.
func mainContainerExit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == ascend.ContainerName {
			return status.State.Terminated
		}
	}
	return nil
}

// isBeingDisrupted reports whether the cluster is ending a pod that still seems to run. That may be why its peers fail.
func isBeingDisrupted(pod *corev1.Pod) bool {
	_, disrupted := findDisruption(pod)
	return disrupted && !hasEnded(pod)
}

// deletionTime returns when a pod's deletion was requested, or nil.
func deletionTime(pod *corev1.Pod) *metav1.Time {
	if pod.DeletionTimestamp == nil {
		return nil
	}
	gracePeriod := seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	return ptr.To(metav1.NewTime(pod.DeletionTimestamp.Add(-gracePeriod)))
}

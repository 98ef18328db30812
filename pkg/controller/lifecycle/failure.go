package lifecycle

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// failure is what has happened to a pod.
type failure struct {
	v1.Cause
	// pod is nil for one that went unseen.
	pod  *corev1.Pod
	role v1.ReplicaType
	// byProgram is whether the exit is that of the container "ascend" or of an init container.
	byProgram bool
}

// explain says what has become of a pod that has failed, is being deleted or is under threat.
func explain(pod *corev1.Pod) failure {
	f := failure{pod: pod, Cause: v1.Cause{Type: v1.CausePodFailed, Pod: pod.Name, Node: pod.Spec.NodeName}}
	exit := f.findExit()
	f.Reason, f.Message = cmp.Or(pod.Status.Reason, exit.Reason), cmp.Or(pod.Status.Message, exit.Message)

	deleted := deletionTime(pod)
	// The verdict on such a pod is mostly passed before it exits, so no rule may depend on how it does.
	endedByDeletion := deleted != nil && !f.preceded(deleted)
	f.byProgram = f.byProgram && !endedByDeletion
	switch found, ok := reportOn(pod); {
	case ok && !f.longPreceded(found):
		f.Type, f.Time = found.cause, cmp.Or(found.time, f.Time)
		f.Reason, f.Message = cmp.Or(found.reason, f.Reason), cmp.Or(found.message, f.Message)
	case endedByDeletion:
		f.Cause = v1.Cause{Type: v1.CausePodDeleted, Time: deleted, Pod: f.Pod, Node: f.Node, Reason: "Deleted"}
	}
	f.Reason, f.Message = printable(f.Reason), printable(abridged(f.Message))
	return f
}

// findExit notes the exit that explains a failure: that of "ascend", or else the first.
func (f *failure) findExit() (exit corev1.ContainerStateTerminated) {
	status := &f.pod.Status
	for i, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		// A sidecar is killed when its pod ends, and is no cause.
		ended := container.State.Terminated
		if ended == nil || ended.ExitCode == 0 || container.Name == ascend.RefreshContainer || f.Container == ascend.ContainerName {
			continue
		}
		if f.Container == "" || container.Name == ascend.ContainerName || ended.FinishedAt.Before(&exit.FinishedAt) {
			exit, f.Container, f.ExitCode, f.Time = *ended, container.Name, ended.ExitCode, known(ended.FinishedAt)
			f.byProgram = container.Name == ascend.ContainerName || i < len(status.InitContainerStatuses)
		}
	}
	return exit
}

// preceded reports whether the pod had failed by itself when it was deleted, as Ascend's Volcano
// plugin deletes failed pods. Within the same second, a signal is taken for the deletion's.
func (f failure) preceded(deleted *metav1.Time) bool {
	switch {
	case !hasFailed(f.pod):
		return false
	case f.Time == nil || f.Time.Equal(deleted):
		return f.ExitCode < firstSignalCode || f.Reason == "OOMKilled"
	}
	return f.Time.Before(deleted)
}

// longPreceded reports whether the pod had crashed by itself well before the cluster disrupted it.
// A pod that has a reason in its status was stopped by its kubelet, whatever the times say.
func (f failure) longPreceded(found report) bool {
	return found.cause == v1.CausePodDisrupted && f.pod.Status.Reason == "" && f.Time != nil && found.time != nil &&
		f.Time.Add(disruptionLead).Before(found.time.Time)
}

// hasFailed is also true of a pod that only a sidecar keeps Running.
func hasFailed(pod *corev1.Pod) bool {
	exit := programExit(pod)
	return pod.Status.Phase == corev1.PodFailed || exit != nil && exit.ExitCode != 0
}

func programExit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == ascend.ContainerName {
			return status.State.Terminated
		}
	}
	return nil
}

// threatened is true of a pod that looks alive, but may well be why its peers fail.
func threatened(pod *corev1.Pod) bool {
	_, reported := reportOn(pod)
	return reported && !hasEnded(pod)
}

// deletionTime is when a pod's deletion was asked for, or nil.
func deletionTime(pod *corev1.Pod) *metav1.Time {
	if pod.DeletionTimestamp == nil {
		return nil
	}
	return ptr.To(metav1.NewTime(pod.DeletionTimestamp.Add(-seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)))))
}

// seconds takes 68 years for as good as more, which would overflow a Duration.
func seconds[N int32 | int64](count N) time.Duration {
	return time.Duration(min(count, math.MaxInt32)) * time.Second
}

func known(at metav1.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

// abridged keeps both ends of a message. A program's last words matter most, and a tool's first.
func abridged(message string) string {
	const head = maxMessageRunes / 4
	if runes := []rune(message); len(runes) > maxMessageRunes {
		return string(runes[:head]) + "…" + string(runes[len(runes)-(maxMessageRunes-head-1):])
	}
	return message
}

func (f failure) String() string { return Describe(f.Cause) }

package lifecycle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// disruptionLead is how long before a disruption is reported its pod may have stopped answering.
const disruptionLead = 15 * time.Second

// The reasons that the cluster gives. Before 1.26 it has no condition DisruptionTarget.
var (
	nodeLossReasons   = []string{"DeletionByTaintManager", "DeletionByPodGC", "NodeLost"}
	disruptionReasons = []string{"Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated"}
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

	target, unreachable := trueCondition(pod, corev1.DisruptionTarget), unreachableSince(pod)
	deleted := deletionTime(pod)
	// The verdict on such a pod is mostly passed before it exits, so no rule may depend on how it does.
	endedByDeletion := deleted != nil && !f.preceded(deleted)
	f.byProgram = f.byProgram && !endedByDeletion
	switch {
	case target != nil && slices.Contains(nodeLossReasons, target.Reason):
		f.Type, f.Time, f.Reason, f.Message = v1.CauseNodeLost, known(target.LastTransitionTime), target.Reason, target.Message
	case unreachable != nil || slices.Contains(nodeLossReasons, pod.Status.Reason):
		f.Type, f.Time, f.Reason = v1.CauseNodeLost, unreachable, cmp.Or(pod.Status.Reason, "NodeNotReady")
	case target != nil && (f.Time == nil || !f.Time.Add(disruptionLead).Before(target.LastTransitionTime.Time)):
		f.Type, f.Time = v1.CausePodDisrupted, cmp.Or(known(target.LastTransitionTime), f.Time)
		f.Reason, f.Message = cmp.Or(pod.Status.Reason, target.Reason), cmp.Or(pod.Status.Message, target.Message)
	case slices.Contains(disruptionReasons, pod.Status.Reason):
		f.Type = v1.CausePodDisrupted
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
	return !hasEnded(pod) && (trueCondition(pod, corev1.DisruptionTarget) != nil || unreachableSince(pod) != nil)
}

func trueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if condition := &pod.Status.Conditions[i]; condition.Type == kind && condition.Status == corev1.ConditionTrue {
			return condition
		}
	}
	return nil
}

// unreachableSince knows a silent node by its pods: the cluster marks them not Ready, without a
// reason, while their containers are ready as their kubelet last reported.
func unreachableSince(pod *corev1.Pod) *metav1.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionFalse && condition.Reason == "" &&
			!hasEnded(pod) && trueCondition(pod, corev1.ContainersReady) != nil {
			return &condition.LastTransitionTime
		}
	}
	return nil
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

// earliest picks the likeliest cause of the others.
func earliest(failures []failure) failure {
	return slices.MinFunc(failures, func(a, b failure) int { return compareCauses(a.Cause, b.Cause) })
}

// compareCauses orders causes by when the pod's peers will have missed it, which is before the
// cluster says so, and for a lost node by minutes. Times are in whole seconds, so ties are common:
// then the cluster is to blame, or else an end that the loss of a peer does not bring about.
func compareCauses(a, b v1.Cause) int {
	onset := func(c v1.Cause) int64 {
		switch {
		case c.Type == v1.CauseNodeLost:
			return math.MinInt64
		case c.Time == nil && c.Type == v1.CausePodFailed && c.ExitCode != 0:
			return math.MaxInt64
		case c.Time == nil:
			return math.MinInt64 + 1 // Gone without an exit. Its peers fail only after that.
		case c.Type == v1.CausePodDisrupted:
			return c.Time.Add(-disruptionLead).Unix()
		}
		return c.Time.Unix()
	}
	blame := []v1.CauseType{v1.CauseNodeLost, v1.CausePodDisrupted, v1.CausePodDeleted, v1.CausePodFailed}
	const killed, segfaulted = 128 + 9, 128 + 11
	violent := []int32{segfaulted, killed}
	return cmp.Or(cmp.Compare(onset(a), onset(b)), slices.Index(blame, a.Type)-slices.Index(blame, b.Type),
		slices.Index(violent, b.ExitCode)-slices.Index(violent, a.ExitCode))
}

// Describe puts a cause into one line.
func Describe(cause v1.Cause) string {
	verb, ofPod := map[v1.CauseType]string{
		v1.CausePodFailed: "failed", v1.CausePodDisrupted: "failed", v1.CauseNodeLost: "was lost", v1.CausePodDeleted: "was deleted",
	}[cause.Type]
	if !ofPod {
		return cause.Message
	}
	text := "a pod " + verb
	if cause.Pod != "" {
		text = "pod " + cause.Pod + " " + verb
	}
	if cause.Node != "" {
		text += " on " + cause.Node
	}
	detail := cause.Message
	if cause.Container != "" {
		text += fmt.Sprintf(": container %s exited with code %d", cause.Container, cause.ExitCode)
		if cause.Reason != "" && cause.Reason != "Error" {
			text += " (" + cause.Reason + ")"
		}
	} else if cause.Type != v1.CausePodDeleted {
		detail = cmp.Or(detail, cause.Reason)
	}
	if detail != "" {
		text += fmt.Sprintf(": %.400s", detail)
	}
	return text
}

func (f failure) String() string { return Describe(f.Cause) }

package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func (e *evidence) failed() *diagnosis {
	last := lastCondition(e.job)
	found := &diagnosis{Cause: CauseJobFailed, Summary: "has failed", Details: []string{last.Message}}
	switch {
	case last.Type == v1.JobRestarting && !slices.ContainsFunc(e.pods, hasFailed) && e.podsKnown:
		return nil // The pod is replaced, and what matters now is why the new one does not run.
	case last.Type == v1.JobRestarting:
		found.Summary = "is restarting"
	case last.Type != v1.JobFailed:
		return nil
	}
	if held := e.job.Status.HeldNPUs; held > 0 {
		found.Details = append(found.Details, fmt.Sprintf("pods that it has left running still hold %s", counted(held, "NPU")))
	}
	culprit := lifecycle.FindFailedPod(&e.job.Status, e.pods)
	if culprit == nil {
		found.Advice = "No pod's exit is to blame. The job's events may say more: `kubectl -n " + e.job.Namespace + " describe acjob " + e.job.Name + "`."
		return found
	}

	found.Cause, found.Summary = CausePodFailed, found.Summary+", and the first pod to fail was "+culprit.Pod
	found.Pod = &Suspect{Name: culprit.Pod, Node: culprit.Node, Container: culprit.Container, hasLog: culprit.Exit != nil && !culprit.Gone}
	found.Advice = "The pod was stopped from outside. Look at its node."
	if exit := culprit.Exit; exit != nil {
		found.Pod.ExitCode, found.Pod.Reason, found.Advice = &exit.ExitCode, exit.Reason, adviseOnExit(exit)
		if !strings.Contains(last.Message, culprit.Pod) {
			found.Details = append(found.Details, fmt.Sprintf("on %s, container %s exited with code %d", culprit.Node, culprit.Container, exit.ExitCode))
		}
	}
	if culprit.DeviceFault {
		found.Advice = "Have the chip on " + culprit.Node + " repaired. The program is not to blame."
	}
	if culprit.Gone && e.podsKnown {
		found.Details = append(found.Details, "that pod is gone, and its log with it")
	}
	return found
}

func hasFailed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

func adviseOnExit(exit *corev1.ContainerStateTerminated) string {
	// As a shell reports them.
	const notExecutable, notFound, signalled, lastSignal = 126, 127, 128, 64
	switch code := exit.ExitCode; {
	case exit.Reason == "OOMKilled":
		return "The container ran out of the host's memory, not the chips'. Raise its memory limit."
	case code == notExecutable || code == notFound || exit.Reason == "StartError":
		return "The command could not be started. Check its path, its permissions and the image's architecture."
	case code > signalled && code <= signalled+lastSignal:
		return fmt.Sprintf("The process was ended by signal %d. If its log gives no cause, look at its node.", code-signalled)
	}
	return "The program itself gave up, so its log has the cause. If that names a rank, `kubectl acjob ranktable JOB --rank N` says where it ran."
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

var (
	imageReasons = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable"}
	busyReasons  = []string{"", "ContainerCreating", "PodInitializing"}
)

func (e *evidence) stuckContainer() *diagnosis {
	var first *diagnosis
	alike := 0
	for _, pod := range e.pods {
		if found := diagnoseContainers(pod); found != nil {
			if first = cmp.Or(first, found); found.Cause == first.Cause {
				alike++
			}
		}
	}
	if first == nil {
		return nil
	}
	// An agent that gives up waiting for the table is an effect.
	if table := e.incompleteTable(); table != nil && first.Cause == CauseContainer && first.Pod.Container == ascend.AgentContainer {
		return table
	}
	if alike > 1 {
		first.Details = append(first.Details, fmt.Sprintf("%d of its %d pods are in this state", alike, len(e.pods)))
	}
	return first
}

func diagnoseContainers(pod *corev1.Pod) *diagnosis {
	for _, status := range containerStatuses(pod) {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains(busyReasons, waiting.Reason) || pod.DeletionTimestamp != nil {
			continue
		}
		found := &diagnosis{
			Cause: CauseContainer, Summary: "has a container that cannot start",
			Details: []string{fmt.Sprintf("pod %s on %s, container %s: %s: %s", pod.Name, pod.Spec.NodeName, status.Name, waiting.Reason, waiting.Message)},
			Pod:     &Suspect{Name: pod.Name, Node: pod.Spec.NodeName, Container: status.Name, Reason: waiting.Reason},
			Advice:  "Provide what the kubelet misses. It tries again by itself.",
		}
		switch exit := status.LastTerminationState.Terminated; {
		case slices.Contains(imageReasons, waiting.Reason):
			found.Cause, found.Summary = CauseImagePull, "cannot pull the image "+status.Image
			found.Advice = "Check the image's name, the pod's imagePullSecrets, and that the node reaches the registry. Another image needs a new job."
		case exit != nil:
			found.Summary, found.Advice = "has a container that keeps exiting", adviseOnExit(exit)
			found.Details = append(found.Details, fmt.Sprintf("it last exited with code %d", exit.ExitCode))
			found.Pod.ExitCode, found.Pod.hasLog, found.Pod.restarted = &exit.ExitCode, true, true
		}
		return found
	}
	return nil
}

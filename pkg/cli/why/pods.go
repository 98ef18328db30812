package why

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func failed(s *snapshot) *diagnosis {
	state := jobstatus.StateCondition(s.job)
	found := &diagnosis{Cause: CauseJobFailed, Summary: "has failed", Details: []string{state.Message}}
	switch {
	case state.Type == v1.JobRestarting && !slices.ContainsFunc(s.pods, hasFailed) && s.podsKnown:
		return nil // The pod has been replaced. What matters now is why the new pod does not run.
	case state.Type == v1.JobRestarting:
		found.Summary = "is restarting"
	case state.Type != v1.JobFailed:
		return nil
	}
	if npus := s.job.Status.HeldNPUs; npus > 0 {
		pods := "pods that it has left running"
		policy := s.job.Spec.RunPolicy.CleanPodPolicy
		if policy == v1.CleanPodPolicyRunning || policy == v1.CleanPodPolicyAll {
			pods = "pods that are being stopped"
		}
		found.Details = append(found.Details, pods+" still hold "+output.Count(npus, "NPU"))
	}
	if last := s.lastAttempt(); last != nil && last.Cause.Type == v1.CauseHung {
		addHang(found, last, s)
		return found
	}
	pod := lifecycle.FindFailedPod(&s.job.Status, s.pods)
	if pod == nil {
		found.Advice = "The failure was not caused by the exit of a pod. The job's events may say more: " +
			fmt.Sprintf("`kubectl -n %s describe acjob %s`.", s.job.Namespace, s.job.Name)
		return found
	}
	addFailedPod(found, pod, s)
	return found
}

func addFailedPod(found *diagnosis, pod *lifecycle.FailedPod, s *snapshot) {
	found.Cause = CausePodFailed
	found.Summary += ", and the first pod to fail was " + pod.Pod
	found.Pod = &Pod{Name: pod.Pod, Node: pod.Node, Container: pod.Container}
	found.Advice = "The pod was stopped from outside. Check its node."
	if exit := pod.Exit; exit != nil {
		found.Pod.ExitCode = &exit.ExitCode
		found.Pod.Reason = exit.Reason
		found.Advice = adviceForExit(exit)
		// A recorded attempt describes the exit already. Ascend Operator records none.
		if len(s.job.Status.Attempts) == 0 {
			found.Details = append(found.Details,
				fmt.Sprintf("on %s, container %s exited with code %d", pod.Node, pod.Container, exit.ExitCode))
		}
	}
	if pod.DeviceFault {
		found.Advice = "Have the chip on " + pod.Node + " repaired. The training process did not cause the failure."
	}
	last := s.lastAttempt()
	if pod.Exit != nil {
		found.Pod.keptLog = last // Even a pod that exists now may be deleted before its log is read.
	}
	if !pod.Gone && !pod.RestartedInPlace {
		found.Pod.hasLog = pod.Exit != nil
		return
	}
	// Only a record can name a pod that is gone or restarted, so last is not nil.
	hint := "; for the end of its log, try " + s.attemptLogCommand(last)
	if !pod.Gone {
		found.Details = append(found.Details, "that pod has been restarted in place"+hint)
	} else if s.podsKnown {
		found.Details = append(found.Details, "that pod has been deleted"+hint)
	}
}

// The exit codes by which a shell reports errors and signals.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalBase    = 128
	maxSignal         = 64
)

func adviceForExit(exit *corev1.ContainerStateTerminated) string {
	signal := exit.ExitCode - exitSignalBase
	switch {
	case exit.Reason == "OOMKilled":
		return "The container ran out of host memory, not NPU memory. Raise its memory limit."
	case exit.ExitCode == exitNotExecutable || exit.ExitCode == exitNotFound || exit.Reason == "StartError":
		return "The command could not be started. Check its path, its permissions and the image's architecture."
	case signal > 0 && signal <= maxSignal:
		return fmt.Sprintf("The process was killed by signal %d. If its log gives no cause, check its node.", signal)
	}
	return "The process exited by itself, so its log has the cause. " +
		"If the log names a rank, `kubectl acjob ranktable JOB --rank N` says where that rank ran."
}

// The reasons that a kubelet gives for a waiting container.
var (
	imagePullReasons = []string{
		"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
		"RegistryUnavailable",
	}
	startingReasons = []string{"", "ContainerCreating", "PodInitializing"}
)

func stuckContainer(s *snapshot) *diagnosis {
	var first *diagnosis
	sameCause := 0
	for _, pod := range s.pods {
		found := diagnoseContainers(pod)
		if found == nil {
			continue
		}
		first = cmp.Or(first, found)
		if found.Cause == first.Cause {
			sameCause++
		}
	}
	if first == nil {
		return nil
	}
	// If the agent has timed out waiting for the table, the table is the cause.
	if first.Cause == CauseContainer && first.Pod.Container == ascend.AgentContainer {
		if table := incompleteTable(s); table != nil {
			return table
		}
	}
	if sameCause > 1 {
		first.Details = append(first.Details,
			fmt.Sprintf("%d of its %d pods are in this state", sameCause, len(s.pods)))
	}
	return first
}

func diagnoseContainers(pod *corev1.Pod) *diagnosis {
	if isTerminating(pod) {
		return nil
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && !slices.Contains(startingReasons, waiting.Reason) {
			return diagnoseWaitingContainer(pod, &status)
		}
	}
	return nil
}

func diagnoseWaitingContainer(pod *corev1.Pod, status *corev1.ContainerStatus) *diagnosis {
	waiting := status.State.Waiting
	detail := fmt.Sprintf("pod %s on %s, container %s: %s: %s",
		pod.Name, pod.Spec.NodeName, status.Name, waiting.Reason, waiting.Message)
	found := &diagnosis{
		Cause:   CauseContainer,
		Summary: "has a container that cannot start",
		Details: []string{detail},
		Pod:     &Pod{Name: pod.Name, Node: pod.Spec.NodeName, Container: status.Name, Reason: waiting.Reason},
		Advice:  "Provide what the kubelet says is missing. The kubelet retries automatically.",
	}
	switch exit := status.LastTerminationState.Terminated; {
	case slices.Contains(imagePullReasons, waiting.Reason):
		found.Cause = CauseImagePull
		found.Summary = "cannot pull the image " + status.Image
		found.Advice = "Check the image's name, the pod's imagePullSecrets, " +
			"and that the node can reach the registry. To change the image, create a new job."
	case exit != nil:
		found.Summary = "has a container that keeps exiting"
		found.Advice = adviceForExit(exit)
		found.Details = append(found.Details, fmt.Sprintf("it last exited with code %d", exit.ExitCode))
		found.Pod.ExitCode = &exit.ExitCode
		found.Pod.hasLog = true
		found.Pod.previousLog = true
	}
	return found
}

package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// FailedPod is the pod whose failure ended or interrupted a job.
type FailedPod struct {
	Pod, Node string
	// Container and Exit are unset if no container's exit explains the failure.
	Container string
	Exit      *corev1.ContainerStateTerminated
	// DeviceFault is set if the pod held a chip that failed.
	DeviceFault bool
	// Gone is set if the pod has been deleted or replaced since, so that its log is gone too.
	Gone bool
	// RestartedInPlace is set if the pod was kept for the next attempt, so that its log goes on after the failure.
	RestartedInPlace bool
}

// FindFailedPod returns the pod that caused the end of a job's last attempt, or nil. A job of Ascend Operator has no
// record of its attempts. Then the result is the first pod that failed before the job ended.
func FindFailedPod(status *v1.AscendJobStatus, pods []*corev1.Pod) *FailedPod {
	if count := len(status.Attempts); count > 0 {
		last := status.Attempts[count-1]
		exists := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			// The pod of a hang or of a restart in place still runs. Otherwise a pod that runs may be a replacement.
			isSame := hasFailed(pod) || last.InPlace || pod.CreationTimestamp.Before(&last.EndTime)
			return pod.Name == last.Cause.Pod && ascend.Version(pod) <= last.Number && isSame
		})
		failed := failedPodOf(last.Cause, !exists)
		if failed != nil {
			failed.RestartedInPlace = exists && last.InPlace
		}
		return failed
	}
	var failures []failure
	for _, pod := range pods {
		if f := classifyFailure(pod); pod.Status.Phase == corev1.PodFailed && !status.CompletionTime.Before(f.Time) {
			failures = append(failures, f)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failedPodOf(firstFailure(failures).Cause, false)
}

func failedPodOf(cause v1.Cause, gone bool) *FailedPod {
	if cause.Pod == "" || cause.Type == v1.CauseStartTimeout {
		return nil
	}
	failed := &FailedPod{Pod: cause.Pod, Node: cause.Node, Container: cause.Container, Gone: gone}
	failed.DeviceFault = cause.Type == v1.CauseDeviceFault
	if cause.Container != "" {
		failed.Exit = &corev1.ContainerStateTerminated{ExitCode: cause.ExitCode, Reason: cause.Reason}
	}
	return failed
}

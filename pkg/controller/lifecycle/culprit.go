package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Culprit is the pod whose failure ended or interrupted a job.
type Culprit struct {
	Pod, Node string
	// Container and Exit are unset if no container's exit explains the failure.
	Container string
	Exit      *corev1.ContainerStateTerminated
	// DeviceFault is set if the pod held a chip that failed.
	DeviceFault bool
	// Gone is set if the pod has been deleted or replaced since, and its log with it.
	Gone bool
}

// FindCulprit returns the pod that a job's last attempt blames. For a job without that record, such
// as one of Ascend Operator's, it is the first that failed before the job ended. It is nil if none did.
func FindCulprit(status *v1.AscendJobStatus, pods []*corev1.Pod) *Culprit {
	if count := len(status.Attempts); count > 0 {
		last := status.Attempts[count-1]
		return blamed(last.Cause, !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Name == last.Cause.Pod && ascend.Version(pod) <= last.Number && hasFailed(pod)
		}))
	}
	var failures []failure
	for _, pod := range pods {
		if f := explain(pod); pod.Status.Phase == corev1.PodFailed && !status.CompletionTime.Before(f.Time) {
			failures = append(failures, f)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return blamed(earliest(failures).Cause, false)
}

func blamed(cause v1.Cause, gone bool) *Culprit {
	if cause.Pod == "" || cause.Type == v1.CauseStartTimeout {
		return nil
	}
	culprit := &Culprit{Pod: cause.Pod, Node: cause.Node, Container: cause.Container, Gone: gone}
	culprit.DeviceFault = cause.Type == v1.CauseDeviceFault
	if cause.Container != "" {
		culprit.Exit = &corev1.ContainerStateTerminated{ExitCode: cause.ExitCode, Reason: cause.Reason}
	}
	return culprit
}

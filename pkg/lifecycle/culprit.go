package lifecycle

import (
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Culprit is the pod whose failure ended or interrupted a job.
type Culprit struct {
	Pod, Node string
	// Container and Exit are unset if no container's exit explains the failure.
	Container string
	Exit      *corev1.ContainerStateTerminated
	// Gone is set if the pod has been deleted or replaced since, and its log with it.
	Gone bool
}

// failureWords matches what failure.String writes.
var failureWords = regexp.MustCompile(`pod (\S+) failed(?: on ([^\s:;]+))?(?:: container (\S+) exited with code (-?\d+)(?: \((\w+)\))?)?`)

// FindCulprit returns the pod that a job's last condition blames. If that names none, as those of
// Ascend Operator do not, it is the first that failed before the job ended. It is nil if none did.
func FindCulprit(status *v1.AscendJobStatus, pods []*corev1.Pod) *Culprit {
	var words []string
	if count := len(status.Conditions); count > 0 {
		words = failureWords.FindStringSubmatch(status.Conditions[count-1].Message)
	}
	var failures []failure
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodFailed && (words == nil || pod.Name == words[1]) {
			failures = append(failures, explain(pod))
		}
	}
	if words == nil && status.CompletionTime != nil {
		failures = slices.DeleteFunc(failures, func(f failure) bool { return f.exit != nil && status.CompletionTime.Before(&f.exit.FinishedAt) })
	}

	switch {
	case len(failures) > 0:
		first := earliest(failures)
		return &Culprit{Pod: first.pod.Name, Node: first.pod.Spec.NodeName, Container: first.container, Exit: first.exit}
	case words == nil:
		return nil
	}
	culprit := &Culprit{Pod: words[1], Node: words[2], Container: words[3], Gone: true}
	if code, err := strconv.ParseInt(words[4], 10, 32); err == nil {
		culprit.Exit = &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: words[5]}
	}
	return culprit
}

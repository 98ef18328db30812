package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// restartDelay stands in for the kubelet's back-off between the runs of a container.
const restartDelay = 10 * time.Second

// reasonInvalidSimulation is given for an annotation that the simulator cannot read.
const reasonInvalidSimulation = "InvalidSimulation"

// killedCode is the exit code of a process that got SIGKILL.
const killedCode = 137

// script is what a pod's annotations tell its containers to do.
type script struct {
	exits bool
	code  int32
	after time.Duration
}

func scriptOf(pod *corev1.Pod) (script, error) {
	code, after := pod.Annotations[AnnotationExitCode], pod.Annotations[AnnotationExitAfter]
	exitCode, err := strconv.ParseUint(cmp.Or(code, "0"), 10, 8)
	if err != nil {
		return script{}, fmt.Errorf("the annotation %s is %.64q, not a number from 0 to 255", AnnotationExitCode, code)
	}
	seconds, err := strconv.ParseUint(cmp.Or(after, "0"), 10, 31)
	if err != nil {
		return script{}, fmt.Errorf("the annotation %s is %.64q, not a whole number of seconds", AnnotationExitAfter, after)
	}
	return script{exits: code != "" || after != "", code: int32(exitCode), after: time.Duration(seconds) * time.Second}, nil
}

// started is the status of a pod whose init containers are done and whose others run.
func started(pod *corev1.Pod, hostIP, podIP string) corev1.PodStatus {
	status, now := *pod.Status.DeepCopy(), metav1.Now()
	status.Phase, status.HostIP, status.PodIP, status.StartTime = corev1.PodRunning, hostIP, podIP, &now
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, State: exited(0, now, now),
		})
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, State: running(now),
		})
	}
	setCondition(&status, corev1.PodInitialized, true, "")
	setReady(&status, true)
	return status
}

// advance plays a running pod's script. It returns the pod's status and when to look again.
func advance(pod *corev1.Pod, now time.Time) (status corev1.PodStatus, next time.Time) {
	status = *pod.Status.DeepCopy()
	if len(status.ContainerStatuses) == 0 || status.ContainerStatuses[0].State.Running == nil {
		return status, next // Someone else has taken over this pod's status.
	}
	first := status.ContainerStatuses[0]
	script, err := scriptOf(pod)
	if err != nil {
		end(&status, 1)
		status.Reason, status.Message = reasonInvalidSimulation, err.Error()
		return status, next
	}
	if !script.exits {
		return status, next
	}
	if first.RestartCount > 0 {
		script.after = max(script.after, restartDelay)
	}
	if next = first.State.Running.StartedAt.Add(script.after); now.Before(next) {
		return status, next
	}

	if policy := pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && script.code == 0 {
		end(&status, script.code)
		return status, time.Time{}
	}
	for i := range status.ContainerStatuses {
		container := &status.ContainerStatuses[i]
		container.LastTerminationState, container.State = exited(script.code, first.State.Running.StartedAt, metav1.NewTime(now)), running(metav1.NewTime(now))
		container.RestartCount++
	}
	return status, time.Time{}
}

// shutDown is the status that a kubelet leaves behind when its node is switched off.
func shutDown(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	end(&status, killedCode)
	status.Reason, status.Message = "Terminated", "the node was shut down"
	setCondition(&status, corev1.DisruptionTarget, true, corev1.PodReasonTerminationByKubelet)
	return status
}

func end(status *corev1.PodStatus, code int32) {
	status.Phase = corev1.PodFailed
	if code == 0 {
		status.Phase = corev1.PodSucceeded
	}
	for i := range status.ContainerStatuses {
		if container := &status.ContainerStatuses[i]; container.State.Running != nil {
			container.Ready, container.State = false, exited(code, container.State.Running.StartedAt, metav1.Now())
		}
	}
	setReady(status, false)
}

func running(since metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}}
}

func exited(code int32, from, to metav1.Time) corev1.ContainerState {
	reason := "Error"
	if code == 0 {
		reason = "Completed"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: from, FinishedAt: to}}
}

func setReady(status *corev1.PodStatus, ready bool) {
	setCondition(status, corev1.ContainersReady, ready, "")
	setCondition(status, corev1.PodReady, ready, "")
}

// setCondition returns the condition, for the caller to add a message to.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason string) *corev1.PodCondition {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		i, status.Conditions = len(status.Conditions), append(status.Conditions, corev1.PodCondition{Type: kind})
	}
	condition, value := &status.Conditions[i], corev1.ConditionFalse
	if holds {
		value = corev1.ConditionTrue
	}
	if condition.Status != value {
		condition.Status, condition.LastTransitionTime = value, metav1.Now()
	}
	condition.Reason = reason
	return condition
}

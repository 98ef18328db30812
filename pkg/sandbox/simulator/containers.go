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

// restartDelay simulates the kubelet's back-off between the runs of a container.
const restartDelay = 10 * time.Second

// reasonInvalidSimulation is given for an annotation that the simulator cannot read.
const reasonInvalidSimulation = "InvalidSimulation"

// killedCode is the exit code of a process that got SIGKILL.
const killedCode = 137

// exitPlan is what a pod's annotations tell its containers to do.
type exitPlan struct {
	exits bool
	code  int32
	after time.Duration
}

func exitPlanOf(pod *corev1.Pod) (exitPlan, error) {
	code := pod.Annotations[AnnotationExitCode]
	after := pod.Annotations[AnnotationExitAfter]
	exitCode, err := strconv.ParseUint(cmp.Or(code, "0"), 10, 8)
	if err != nil {
		return exitPlan{}, fmt.Errorf("the annotation %s is %.64q, not a number from 0 to 255",
			AnnotationExitCode, code)
	}
	seconds, err := strconv.ParseUint(cmp.Or(after, "0"), 10, 31)
	if err != nil {
		return exitPlan{}, fmt.Errorf("the annotation %s is %.64q, not a whole number of seconds",
			AnnotationExitAfter, after)
	}
	return exitPlan{
		exits: code != "" || after != "",
		code:  int32(exitCode),
		after: time.Duration(seconds) * time.Second,
	}, nil
}

// started is the status of a pod whose init containers are done and whose others run.
func started(pod *corev1.Pod, hostIP, podIP string) corev1.PodStatus {
	now := metav1.Now()
	status := *pod.Status.DeepCopy()
	status.Phase = corev1.PodRunning
	status.HostIP = hostIP
	status.PodIP = podIP
	status.StartTime = &now
	status.InitContainerStatuses = nil
	status.ContainerStatuses = nil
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

// advance applies a running pod's exitPlan. It returns the pod's status, and when to sync the pod again.
func advance(pod *corev1.Pod, now time.Time) (status corev1.PodStatus, next time.Time) {
	status = *pod.Status.DeepCopy()
	if len(status.ContainerStatuses) == 0 || status.ContainerStatuses[0].State.Running == nil {
		return status, next // Someone else has taken over this pod's status.
	}
	first := status.ContainerStatuses[0]
	plan, err := exitPlanOf(pod)
	if err != nil {
		end(&status, 1)
		status.Reason = reasonInvalidSimulation
		status.Message = err.Error()
		return status, next
	}
	if !plan.exits {
		return status, next
	}
	if first.RestartCount > 0 {
		plan.after = max(plan.after, restartDelay)
	}
	next = first.State.Running.StartedAt.Add(plan.after)
	if now.Before(next) {
		return status, next
	}

	policy := pod.Spec.RestartPolicy
	if policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && plan.code == 0 {
		end(&status, plan.code)
		status.ContainerStatuses[0].State.Terminated.Message = pod.Annotations[AnnotationExitMessage]
		return status, time.Time{}
	}
	for i := range status.ContainerStatuses {
		container := &status.ContainerStatuses[i]
		container.LastTerminationState = exited(plan.code, first.State.Running.StartedAt, metav1.NewTime(now))
		container.State = running(metav1.NewTime(now))
		container.RestartCount++
	}
	return status, time.Time{}
}

// shutDown is the status that a kubelet leaves behind when its node is switched off.
func shutDown(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	end(&status, killedCode)
	status.Reason = "Terminated"
	status.Message = "the node was shut down"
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
			container.Ready = false
			container.State = exited(code, container.State.Running.StartedAt, metav1.Now())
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
	return corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: from, FinishedAt: to},
	}
}

func setReady(status *corev1.PodStatus, ready bool) {
	setCondition(status, corev1.ContainersReady, ready, "")
	setCondition(status, corev1.PodReady, ready, "")
}

// setCondition returns the condition, for the caller to add a message to.
func setCondition(
	status *corev1.PodStatus, kind corev1.PodConditionType, isTrue bool, reason string,
) *corev1.PodCondition {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		i = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind})
	}
	condition := &status.Conditions[i]
	value := corev1.ConditionFalse
	if isTrue {
		value = corev1.ConditionTrue
	}
	if condition.Status != value {
		condition.Status = value
		condition.LastTransitionTime = metav1.Now()
	}
	condition.Reason = reason
	return condition
}

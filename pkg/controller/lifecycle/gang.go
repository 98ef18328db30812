package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// replaceGang dooms every pod. The next ones, at a size that may be another, wait until all are gone.
func (p *pass) replaceGang(workers int) {
	p.Status.GangGeneration++
	p.Status.Workers, p.Status.AttemptStartTime, p.Status.CurrentPods = ptr.To(int32(workers)), nil, 0
	p.Gang, p.Table, p.DeletePods = p.Gang.WithWorkers(workers), nil, nil
	p.Status.SucceededPods = nil
	p.census = takeCensus(p.Gang, &p.Status, p.Pods, nil)
	if p.Status.RankTable != nil {
		p.Status.RankTable = &v1.RankTableSummary{State: v1.RankTableInitializing}
	}
}

// interrupt replaces the gang for no fault of its own.
func (p *pass) interrupt(kind v1.CauseType, message string, workers int) {
	if cause := (v1.Cause{Type: kind, Time: &p.now, Reason: string(kind), Message: message}); p.Status.AttemptStartTime != nil {
		if open := p.openAttempt(); open != nil {
			open.Action = v1.ActionRestartUncounted
		} else {
			p.record(cause, v1.ActionRestartUncounted)
		}
		p.nextAttempt(cause)
	}
	if kind != v1.CauseSuspended && p.Status.State != v1.JobSuspended {
		p.enter(v1.JobRestarting, reasonRestartingByUs, message)
	}
	p.resetPlacement(workers)
	p.replaceGang(workers)
}

// RestartRequest is the value of v1.AnnotationRestart that ends a job's present attempt.
func RestartRequest(job *v1.AscendJob) string {
	return fmt.Sprintf("%s/%d", job.UID, max(job.Status.Attempt, job.Status.Restarts))
}

func (p *pass) restartOnRequest() {
	if request, ok := p.job.Annotations[v1.AnnotationRestart]; ok && p.Status.AttemptStartTime != nil && request == fmt.Sprintf("%s/%d", p.job.UID, p.Status.Attempt) {
		p.interrupt(v1.CauseRequested, "a restart was asked for", p.Gang.Workers())
	}
}

// drain deletes the pods of earlier gangs, and removes by force any pod that has outstayed its time.
func (p *pass) drain() {
	for _, pod := range p.census.former {
		if pod.DeletionTimestamp == nil && ascend.GangGeneration(pod) < p.Status.GangGeneration {
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: pod})
		}
	}
	for _, pod := range p.Pods {
		if grace, limited := p.graceOf(pod); limited && p.due(deletionTime(pod).Add(grace)) {
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: pod, Force: true})
		}
	}
}

// graceOf says how long after its deletion a pod may stay, if there is a limit.
func (p *pass) graceOf(pod *corev1.Pod) (grace time.Duration, limited bool) {
	switch policy := p.job.Spec.FailurePolicy; {
	case pod.DeletionTimestamp == nil:
		return 0, false
	case isForced(pod):
		// kube-apiserver marks a pod and then removes it. If the caller dies in between, so does the request.
		return 3 * time.Second, len(pod.Finalizers) == 0
	case policy != nil && policy.TerminationTimeoutSeconds != nil:
		return seconds(*policy.TerminationTimeoutSeconds), true
	}
	return 0, false
}

// isForced is true of a pod that waits for no kubelet.
func isForced(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

// awaitedOfRestart says what keeps the next pods from being made yet, if anything does.
func (p *pass) awaitedOfRestart() string {
	if len(p.census.former) > 0 {
		// By name, so that the status changes seldom. In the end it is the one that is stuck.
		return terminating(slices.MaxFunc(p.census.former, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) }))
	}
	if p.awaitsReplacement() {
		return p.awaitedOfBackOff()
	}
	if p.Status.State != v1.JobRestarting || p.job.Spec.FailurePolicy == nil {
		return ""
	}
	// A pod that was made now would only fail for want of its peer.
	if i := slices.IndexFunc(p.census.seats, func(seat occupancy) bool { return seat.lacksPod() && seat.leaving != nil }); i >= 0 {
		return terminating(p.census.seats[i].leaving)
	}
	return p.awaitedOfBackOff()
}

func terminating(pod *corev1.Pod) string {
	text := fmt.Sprintf("pod %s is terminating", pod.Name)
	if pod.Spec.NodeName != "" {
		text += " on " + pod.Spec.NodeName
	}
	if isForced(pod) && len(pod.Finalizers) > 0 {
		text += fmt.Sprintf(", and is kept by the finalizer %s", pod.Finalizers[0])
	} else if isOnLostNode(pod) {
		text += ", which is lost; " + lostPodRemedy(pod)
	}
	return text
}

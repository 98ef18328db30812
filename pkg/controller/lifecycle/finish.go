package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// succeed ends the job if all its pods have succeeded. Under elastic training, those that never
// started do not hold it back, provided that the last to run ended by succeeding and was not lost.
func (p *pass) succeed() bool {
	c := &p.census
	before := 0
	for _, counts := range p.job.Status.ReplicaStatuses {
		before += int(counts.Succeeded)
	}
	done := c.succeeded == len(c.seats) || p.Gang.ElasticTraining() && c.running == 0 && c.failed == 0 && c.succeeded > before
	if c.succeeded == 0 || !done {
		return false
	}
	p.enter(v1.JobSucceeded, reasonSucceeded, fmt.Sprintf("%d of %d pods succeeded", c.succeeded, len(c.seats)))
	return true
}

// enforceDeadline ends the job if its time is up.
func (p *pass) enforceDeadline() bool {
	if !p.isPastDeadline() {
		return false
	}
	limit := *p.job.Spec.RunPolicy.ActiveDeadlineSeconds
	message := fmt.Sprintf("the job was active for longer than its deadline of %d seconds", limit)
	p.recordOnce(v1.Cause{Type: v1.CauseDeadlineExceeded, Time: &p.now, Reason: string(v1.CauseDeadlineExceeded), Message: message}, v1.ActionFailJob)
	p.enter(v1.JobFailed, reasonFailed, message)
	return true
}

// startAgainAfterOutage restarts the deadline's clock if the controller went down between a job's
// start and its first pod.
func (p *pass) startAgainAfterOutage() {
	status := &p.Status
	hadPods := len(p.Pods) > 0 || status.CurrentPods > 0 || status.Attempt > 0 || len(status.SucceededPods) > 0
	if status.StartTime != nil && !hadPods && !p.finished() && p.ActiveSince.After(status.StartTime.Add(time.Second)) {
		status.StartTime = &p.now
	}
}

func (p *pass) isPastDeadline() bool {
	limit := ptr.Deref(p.job.Spec.RunPolicy.ActiveDeadlineSeconds, 0)
	return limit != 0 && p.Status.StartTime != nil && p.due(p.Status.StartTime.Add(seconds(limit)+seconds(p.Status.SuspendedSeconds)))
}

// cleanPodPolicy is the job's own, except that no pod runs on beyond the deadline.
func (p *pass) cleanPodPolicy() v1.CleanPodPolicy {
	policy := p.job.Spec.RunPolicy.CleanPodPolicy
	if policy != v1.CleanPodPolicyAll && p.Status.State == v1.JobFailed && p.isPastDeadline() {
		return v1.CleanPodPolicyRunning
	}
	return policy
}

// due reports whether a time has come, and otherwise asks for another decision then.
func (p *pass) due(at time.Time) bool {
	if p.Now.Before(at) {
		p.revisit(at)
		return false
	}
	return true
}

// cleanUp removes what a finished job no longer needs, and in the end the job itself.
func (p *pass) cleanUp() {
	p.Status.WaitingFor, p.Status.HeldNPUs, p.Status.Elastic = "", 0, nil
	p.Status.SucceededPods, p.Status.PlacementResetTime = nil, nil
	p.DeletePodGroup = p.Volcano.PodGroup != nil

	policy := p.cleanPodPolicy()
	keepsLeader := false
	for _, pod := range p.Pods {
		if pod.Spec.NodeName != "" && !hasEnded(pod) {
			p.Status.HeldNPUs += ascend.PodNPUs(&pod.Spec).Chips(p.Gang.SoftShare())
		}
		switch {
		case pod.DeletionTimestamp != nil || ascend.GangGeneration(pod) != p.Status.GangGeneration:
		case !keeps(policy, pod):
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: pod})
		case p.Service != nil && ascend.ReplicaName(pod.Name) == p.Service.Name:
			keepsLeader = true
		}
	}
	cleans := policy == v1.CleanPodPolicyRunning || policy == v1.CleanPodPolicyAll
	p.DeleteService = p.Service != nil && cleans && !keepsLeader

	if ttl := p.job.Spec.RunPolicy.TTLSecondsAfterFinished; ttl != nil && p.Status.CompletionTime != nil {
		p.DeleteJob = p.due(p.Status.CompletionTime.Add(seconds(*ttl)))
	}
}

func keeps(policy v1.CleanPodPolicy, pod *corev1.Pod) bool {
	switch policy {
	case v1.CleanPodPolicyAll:
		return false
	case v1.CleanPodPolicyRunning:
		return hasEnded(pod)
	default:
		return hasEnded(pod) || pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodUnknown
	}
}

package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// labelRestoredByVelero is on a job that Velero has created, and whose status it may be about to write.
const labelRestoredByVelero = "velero.io/restore-name"

const restoredStatusPatience = 10 * time.Second

// TakeOver returns the status with which to go on with a job that has run without us: under Ascend
// Operator, or after the backup that it comes from. Its pods say how often it has restarted.
func TakeOver(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) v1.AscendJobStatus {
	return takeOver(Observed{Gang: layout.Current(job), Pods: pods, Now: now})
}

func takeOver(observed Observed) v1.AscendJobStatus {
	p := newPass(observed)
	p.orderConditions()
	if p.Status.ReplicaStatuses == nil {
		p.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{}
	}
	p.countRestartsOfPods()
	if p.statusIsBehindPods() {
		p.catchUp()
	}
	p.Status.Attempt = p.newestAttempt()
	p.Status.GangGeneration = p.newestGang()
	p.recordSuccesses()
	p.Status.CurrentPods = p.currentPods()
	if len(p.Pods) > 0 {
		p.Status.StartTime = cmp.Or(p.Status.StartTime, &p.now)
	}
	if !p.finished() {
		p.Status.CompletionTime = nil
	} else if ended := p.condition(p.Status.State).LastTransitionTime; !ended.IsZero() {
		p.Status.CompletionTime = cmp.Or(p.Status.CompletionTime, &ended)
	} else {
		p.Status.CompletionTime = cmp.Or(p.Status.CompletionTime, &p.now)
	}
	return p.Status
}

// countRestartsOfPods counts the restarts that the pods show. Under a failurePolicy they do not tell which of them
// counted, and the job gets the benefit of the doubt.
func (p *pass) countRestartsOfPods() {
	status := &p.Status
	status.Attempt = max(status.Attempt, status.Restarts)
	if p.job.Spec.FailurePolicy == nil {
		uncounted := p.newestGang() - status.GangGeneration
		status.Restarts += max(p.newestAttempt()-status.Attempt-uncounted, 0)
	}
}

// orderConditions puts Created first and an end last. Ascend Operator can have them anywhere.
func (p *pass) orderConditions() {
	if p.condition(v1.JobCreated) == nil {
		p.setObstacle(Obstacle{})
	}
	place := func(c v1.JobCondition) int {
		switch c.Type {
		case v1.JobCreated:
			return 0
		case v1.JobSucceeded, v1.JobFailed:
			return 2
		}
		return 1
	}
	conditions := slices.DeleteFunc(p.Status.Conditions, func(c v1.JobCondition) bool { return place(c) == 2 && c.Status != corev1.ConditionTrue })
	slices.SortStableFunc(conditions, func(a, b v1.JobCondition) int { return place(a) - place(b) })
	p.Status.Conditions, p.Status.State = conditions, StateCondition(conditions).Type
}

// LosesRunningPods reports whether the clean-up of a finished job would end pods that run.
func LosesRunningPods(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) bool {
	policy := newPass(Observed{Gang: layout.Current(job), Now: now}).cleanPodPolicy()
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !keeps(policy, pod)
	})
}

// awaitsRestoredStatus keeps a job that had finished from starting again before Velero has said so.
func (p *pass) awaitsRestoredStatus() bool {
	_, restored := p.job.Labels[labelRestoredByVelero]
	return restored && p.Status.ObservedGeneration == 0 && !p.due(p.job.CreationTimestamp.Add(restoredStatusPatience))
}

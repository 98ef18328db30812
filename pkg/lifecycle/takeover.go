package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// labelRestoredByVelero is on a job that Velero has created, and whose status it may be about to write.
const labelRestoredByVelero = "velero.io/restore-name"

const restoredStatusPatience = 10 * time.Second

// TakeOver returns the status with which to go on with a job that has run without us: under Ascend
// Operator, or after the backup that it comes from. Its pods say how often it has restarted.
func TakeOver(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) v1.AscendJobStatus {
	p := newPass(Observed{Gang: layout.Current(job), Pods: pods, Now: now})
	p.orderConditions()
	if p.Status.ReplicaStatuses == nil {
		p.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{}
	}
	p.countRestartsOf(pods)
	if len(pods) > 0 {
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

// countRestartsOf catches up with the pods. Under a failurePolicy they do not tell which restarts
// counted, and the job gets the benefit of the doubt.
func (p *pass) countRestartsOf(pods []*corev1.Pod) {
	status := &p.Status
	known, generation := max(status.Attempt, status.Restarts), status.GangGeneration
	status.Attempt = known
	for _, pod := range pods {
		status.Attempt, status.GangGeneration = max(status.Attempt, ascend.Version(pod)), max(status.GangGeneration, ascend.GangGeneration(pod))
	}
	if p.job.Spec.FailurePolicy == nil {
		status.Restarts += max(status.Attempt-known-(status.GangGeneration-generation), 0)
	}
	if status.GangGeneration > generation && p.defect == nil {
		workers := len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			return ascend.GangGeneration(pod) != status.GangGeneration || p.Gang.RoleOf(pod.Name) != v1.ReplicaTypeWorker || ascend.IsBackup(pod)
		}))
		status.Workers, p.Gang = ptr.To(int32(workers)), p.Gang.WithWorkers(workers)
		status.SucceededPods = nil
		p.census = takeCensus(p.Gang, status, p.Pods, nil)
	}
	p.recordSuccesses()
	status.CurrentPods = p.currentPods()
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

// AnyActive reports whether any of the pods has yet to end, and is not being deleted.
func AnyActive(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !hasEnded(pod) && pod.DeletionTimestamp == nil })
}

// LosesRunningPods reports whether the clean-up of a finished job would end pods that run.
func LosesRunningPods(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) bool {
	policy := newPass(Observed{Gang: layout.Current(job), Now: now}).cleanPodPolicy()
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !keeps(policy, pod)
	})
}

// EndedUnseen returns the status of a job that ended after the backup that it comes from.
func EndedUnseen(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) v1.AscendJobStatus {
	p := newPass(Observed{Gang: layout.Current(job), Pods: pods, Now: now})
	if p.countReplicas(); !p.succeed() {
		p.enter(v1.JobFailed, reasonFailed, "the job ended or was deleted after the backup that it was restored from, and how is not known")
	}
	return p.Status
}

// awaitsRestoredStatus keeps a job that had finished from starting again before Velero has said so.
func (p *pass) awaitsRestoredStatus() bool {
	_, restored := p.job.Labels[labelRestoredByVelero]
	return restored && p.Status.ObservedGeneration == 0 && !p.due(p.job.CreationTimestamp.Add(restoredStatusPatience))
}

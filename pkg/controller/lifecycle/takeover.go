package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// labelRestoredByVelero is on a job that Velero has created. Velero may be about to write its status.
const labelRestoredByVelero = "velero.io/restore-name"

const restoredStatusTimeout = 10 * time.Second

// TakeOver returns the status with which to continue a job that has run without this controller: under Ascend
// Operator, or after the backup that it comes from. The job's pods show how often it has restarted.
func TakeOver(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) v1.AscendJobStatus {
	return takeOver(Observed{Gang: layout.Current(job), Pods: pods, Now: now})
}

func takeOver(observed Observed) v1.AscendJobStatus {
	snap := newSnapshot(observed)
	status := newStatusBuilder(snap.job, observed.Now)
	sortConditions(status)
	if status.ReplicaStatuses == nil {
		status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{}
	}
	status.attempts.upgrade()
	// Under a failurePolicy, the pods do not show which restarts counted. Then none is counted.
	if snap.job.Spec.FailurePolicy == nil {
		uncounted := newestGang(snap, status) - status.GangGeneration
		status.attempts.countRestarts(max(newestAttempt(snap, status)-status.Attempt-uncounted, 0))
	}
	if statusIsBehindPods(snap, status) {
		snap = catchUp(snap, status)
	}
	status.attempts.renumber(newestAttempt(snap, status))
	status.GangGeneration = newestGang(snap, status)
	recordSuccesses(snap, status)
	status.CurrentPods = countCurrentPods(snap, status)
	if len(snap.Pods) > 0 {
		status.StartTime = cmp.Or(status.StartTime, status.now)
	}
	if status.isFinished() {
		ended := timeOrNil(status.condition(status.State).LastTransitionTime)
		status.CompletionTime = cmp.Or(status.CompletionTime, ended, status.now)
	} else {
		status.CompletionTime = nil
	}
	return status.AscendJobStatus
}

// sortConditions puts Created first, and Succeeded or Failed last. Ascend Operator can have them anywhere.
func sortConditions(status *statusBuilder) {
	const first, middle, last = 0, 1, 2
	position := func(c v1.JobCondition) int {
		switch c.Type {
		case v1.JobCreated:
			return first
		case v1.JobSucceeded, v1.JobFailed:
			return last
		}
		return middle
	}
	if status.condition(v1.JobCreated) == nil {
		status.setBlockedReason(gate.Wait{})
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.JobCondition) bool {
		return position(c) == last && c.Status != corev1.ConditionTrue
	})
	slices.SortStableFunc(status.Conditions, func(a, b v1.JobCondition) int { return position(a) - position(b) })
	status.State = StateCondition(status.Conditions).Type
}

// LosesRunningPods reports whether the clean-up of a finished job would delete running pods.
func LosesRunningPods(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) bool {
	policy := effectiveCleanPodPolicy(job, &job.Status, &clock{now: now})
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !keepsPod(policy, pod)
	})
}

// awaitsRestoredStatus keeps a finished job from starting again before Velero has restored its status.
func awaitsRestoredStatus(job *v1.AscendJob, clock *clock) bool {
	_, restored := job.Labels[labelRestoredByVelero]
	return restored && job.Status.ObservedGeneration == 0 &&
		!clock.reached(job.CreationTimestamp.Add(restoredStatusTimeout))
}

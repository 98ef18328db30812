package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// succeedIfDone ends the job if its success policy is met.
func succeedIfDone(snap *snapshot, status *statusBuilder, clock *clock) bool {
	return succeedWithLeader(snap, status, clock) || succeedIfComplete(snap, status)
}

// succeedIfComplete ends the job if all its pods have succeeded. Under elastic training, pods that never started do
// not hold the job back, provided that the last running pod succeeded and was not lost.
func succeedIfComplete(snap *snapshot, status *statusBuilder) bool {
	pods := &snap.pods
	succeededBefore := 0
	for _, counts := range snap.job.Status.ReplicaStatuses {
		succeededBefore += int(counts.Succeeded)
	}
	lastHasSucceeded := pods.running == 0 && pods.failed == 0 && pods.succeeded > succeededBefore
	complete := pods.succeeded == len(pods.replicas) || snap.Gang.ElasticTraining() && lastHasSucceeded
	if pods.succeeded == 0 || !complete {
		return false
	}
	message := fmt.Sprintf("%d of %d pods succeeded", pods.succeeded, len(pods.replicas))
	status.setState(v1.JobSucceeded, reasonSucceeded, message)
	return true
}

// failIfPastDeadline ends the job if it has been active for activeDeadlineSeconds.
func failIfPastDeadline(job *v1.AscendJob, status *statusBuilder, clock *clock) bool {
	if !isPastDeadline(job, &status.AscendJobStatus, clock) {
		return false
	}
	limit := *job.Spec.RunPolicy.ActiveDeadlineSeconds
	cause := v1.Cause{
		Type:    v1.CauseDeadlineExceeded,
		Time:    status.now,
		Reason:  string(v1.CauseDeadlineExceeded),
		Message: fmt.Sprintf("the job was active for longer than its deadline of %d seconds", limit),
	}
	status.attempts.recordOnce(cause, v1.ActionFailJob)
	status.setFailed(cause.Message)
	return true
}

func isPastDeadline(job *v1.AscendJob, status *v1.AscendJobStatus, clock *clock) bool {
	limit := ptr.Deref(job.Spec.RunPolicy.ActiveDeadlineSeconds, 0)
	return limit != 0 && status.StartTime != nil &&
		clock.reached(status.StartTime.Add(seconds(limit)+seconds(status.SuspendedSeconds)))
}

// resetStartTimeAfterOutage starts the deadline again if the controller went down between the job's start and the
// creation of its first pod.
func resetStartTimeAfterOutage(snap *snapshot, status *statusBuilder) {
	hadPods := len(snap.Pods) > 0 || status.CurrentPods > 0 || status.Attempt > 0 || len(status.SucceededPods) > 0
	if status.StartTime == nil || hadPods || status.isFinished() {
		return
	}
	if snap.ActiveSince.After(status.StartTime.Add(time.Second)) {
		status.StartTime = status.now
	}
}

// cleanUp deletes what a finished job no longer needs. After ttlSecondsAfterFinished, it deletes the job itself.
func cleanUp(snap *snapshot, status *statusBuilder, clock *clock) Writes {
	status.setWait(gate.Wait{})
	status.HeldNPUs = 0
	status.Elastic = nil
	status.SucceededPods = nil
	status.PlacementResetTime = nil
	status.SuspensionPending = false

	writes := Writes{Reservation: deleteReservation(snap)}
	policy := effectiveCleanPodPolicy(snap.job, &status.AscendJobStatus, clock)
	stopsPods := succeededWithLeader(snap, status)
	if (stopsPods || snap.Gate.Quota().IsCounted) && policy != v1.CleanPodPolicyAll {
		policy = v1.CleanPodPolicyRunning
	}
	keepsLeader := false
	for _, pod := range snap.Pods {
		if pod.Spec.NodeName != "" && !hasEnded(pod) {
			status.HeldNPUs += ascend.PodNPUs(&pod.Spec).Chips(snap.Gang.SoftShare())
		}
		isSpared := stopsPods && policy != v1.CleanPodPolicyAll && isEndingLeader(pod, snap, status, clock)
		switch {
		case pod.DeletionTimestamp != nil || ascend.GangGeneration(pod) != status.GangGeneration:
		case isSpared || keepsPod(policy, pod):
			keepsLeader = keepsLeader || snap.Service != nil && ascend.ReplicaName(pod.Name) == snap.Service.Name
		case stopsPods:
			deletion := PodToDelete{Pod: pod, GraceSeconds: stopGracePeriod(pod, snap)}
			writes.DeletePods = append(writes.DeletePods, deletion)
		default:
			writes.DeletePods = append(writes.DeletePods, PodToDelete{Pod: pod})
		}
	}
	cleans := policy == v1.CleanPodPolicyRunning || policy == v1.CleanPodPolicyAll
	writes.DeleteService = snap.Service != nil && cleans && !keepsLeader

	if ttl := snap.job.Spec.RunPolicy.TTLSecondsAfterFinished; ttl != nil && status.CompletionTime != nil {
		writes.DeleteJob = clock.reached(status.CompletionTime.Add(seconds(*ttl)))
	}
	return writes
}

// effectiveCleanPodPolicy is the job's own policy, except that no pod keeps running after the deadline or a hang.
func effectiveCleanPodPolicy(job *v1.AscendJob, status *v1.AscendJobStatus, clock *clock) v1.CleanPodPolicy {
	policy := job.Spec.RunPolicy.CleanPodPolicy
	if policy != v1.CleanPodPolicyAll && status.State == v1.JobFailed &&
		(failedByHang(status) || isPastDeadline(job, status, clock)) {
		return v1.CleanPodPolicyRunning
	}
	return policy
}

func failedByHang(status *v1.AscendJobStatus) bool {
	count := len(status.Attempts)
	return count > 0 && status.Attempts[count-1].Action == v1.ActionFailJob &&
		status.Attempts[count-1].Cause.Type == v1.CauseHung
}

func keepsPod(policy v1.CleanPodPolicy, pod *corev1.Pod) bool {
	switch policy {
	case v1.CleanPodPolicyAll:
		return false
	case v1.CleanPodPolicyRunning:
		return hasEnded(pod)
	default:
		return hasEnded(pod) || pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodUnknown
	}
}

package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// plannedRestart is a restart of the whole gang that no failure has caused.
type plannedRestart struct {
	cause v1.CauseType
	// reason is the cause's type if it is empty.
	reason  string
	message string
	// workers is the size of the new gang.
	workers int
}

// RestartRequest returns the value of v1.AnnotationRestart that ends a job's current attempt.
func RestartRequest(job *v1.AscendJob) string {
	return restartRequest(job.UID, attemptNumber(&job.Status))
}

func restartRequest(uid types.UID, attempt int32) string { return fmt.Sprintf("%s/%d", uid, attempt) }

func restartOnRequest(snap *snapshot, status *statusBuilder, _ *clock) *plannedRestart {
	request, requested := snap.job.Annotations[v1.AnnotationRestart]
	if !requested || !status.attempts.isActive() || request != restartRequest(snap.job.UID, status.Attempt) {
		return nil
	}
	return &plannedRestart{cause: v1.CauseRequested, message: "a restart was asked for", workers: snap.Gang.Workers()}
}

// applyPlannedRestart ends the attempt without counting a restart, and replaces the gang. It ignores nil.
func applyPlannedRestart(snap *snapshot, status *statusBuilder, restart *plannedRestart) *snapshot {
	if restart == nil {
		return snap
	}
	if status.attempts.isActive() {
		cause := v1.Cause{
			Type:    restart.cause,
			Time:    status.now,
			Reason:  cmp.Or(restart.reason, string(restart.cause)),
			Message: restart.message,
		}
		status.attempts.recordOnce(cause, v1.ActionRestartUncounted)
		status.attempts.startNext(restart.cause)
	}
	if restart.cause != v1.CauseSuspended && status.State != v1.JobSuspended {
		status.setRestarting(restart.message)
	}
	return replaceAndPlaceGang(snap, status, restart.workers)
}

// replaceAndPlaceGang is replaceGang, and has the scheduler choose new super pods if the old ones would not do.
func replaceAndPlaceGang(snap *snapshot, status *statusBuilder, workers int) *snapshot {
	if needsNewPlacement(snap, status, workers) {
		status.PlacementResetTime = status.now
	}
	return replaceGang(snap, status, workers)
}

// replaceGang starts a new generation of pods, with the given number of Workers. All existing pods then belong to an
// earlier generation: deleteOldPods deletes them, and the new pods wait until they are gone.
func replaceGang(snap *snapshot, status *statusBuilder, workers int) *snapshot {
	status.attempts.dropPods()
	status.GangGeneration++
	status.Workers = ptr.To(int32(workers))
	status.CurrentPods = 0
	status.SucceededPods = nil
	if status.RankTable != nil {
		status.RankTable = &v1.RankTableSummary{State: v1.RankTableInitializing}
	}
	return snap.forGang(&status.AscendJobStatus)
}

// deleteFailedPods deletes the single pods that a policy replaces. If a later stage has replaced their whole gang,
// they are left to deleteOldPods.
func deleteFailedPods(pods []*corev1.Pod, status *statusBuilder) (deletions []PodToDelete) {
	for _, pod := range pods {
		if ascend.GangGeneration(pod) == status.GangGeneration {
			deletions = append(deletions, PodToDelete{Pod: pod})
		}
	}
	return deletions
}

// deleteOldPods deletes the pods of earlier generations.
func deleteOldPods(snap *snapshot, status *statusBuilder) (deletions []PodToDelete) {
	for _, pod := range snap.pods.otherGangs {
		if pod.DeletionTimestamp == nil && ascend.GangGeneration(pod) < status.GangGeneration {
			deletions = append(deletions, PodToDelete{Pod: pod})
		}
	}
	return deletions
}

// forceDeleteStuckPods removes the pods that have been terminating for too long.
func forceDeleteStuckPods(snap *snapshot, clock *clock) (deletions []PodToDelete) {
	for _, pod := range snap.Pods {
		timeout, limited := terminationTimeout(pod, snap.job.Spec.FailurePolicy)
		if limited && clock.reached(deletionTime(pod).Add(timeout)) {
			deletions = append(deletions, PodToDelete{Pod: pod, Force: true})
		}
	}
	return deletions
}

// terminationTimeout says how long a pod may exist after its deletion, if there is a limit.
func terminationTimeout(pod *corev1.Pod, policy *v1.FailurePolicy) (timeout time.Duration, limited bool) {
	switch {
	case pod.DeletionTimestamp == nil:
		return 0, false
	case IsForceDeleted(pod):
		// kube-apiserver first marks the pod and then removes it. If the caller dies in between, the pod stays.
		return 3 * time.Second, len(pod.Finalizers) == 0
	case policy != nil && policy.TerminationTimeoutSeconds != nil:
		return seconds(*policy.TerminationTimeoutSeconds), true
	}
	return 0, false
}

// IsForceDeleted reports whether a pod was deleted without a grace period, so that it waits for no kubelet.
func IsForceDeleted(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

// waitBeforeCreating says what delays the job's next pods: the pods of an earlier gang, or the job's policy.
func waitBeforeCreating(snap *snapshot, status *statusBuilder, clock *clock) createDelay {
	if others := snap.pods.otherGangs; len(others) > 0 {
		// The pod is chosen by name, so that the status seldom changes. In the end it is the one that is stuck.
		pod := slices.MaxFunc(others, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		return createDelay{Wait: waitForTermination(pod)}
	}
	return snap.policy.waitBeforeCreating(snap, status, clock)
}

func waitForTermination(pod *corev1.Pod) gate.Wait {
	message := fmt.Sprintf("pod %s is terminating", pod.Name)
	if pod.Spec.NodeName != "" {
		message += " on " + pod.Spec.NodeName
	}
	if IsForceDeleted(pod) && len(pod.Finalizers) > 0 {
		message += fmt.Sprintf(", and is kept by the finalizer %s", pod.Finalizers[0])
	} else if IsOnLostNode(pod) {
		message += ", which is lost; " + lostPodRemedy(pod)
	}
	return gate.Wait{Reason: v1.WaitingPodTerminating, Message: message}
}

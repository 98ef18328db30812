package lifecycle

import (
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// succeededSet is status.succeededPods: one bit for each position in the gang.
type succeededSet struct{ bits big.Int }

func succeededSetOf(status *v1.AscendJobStatus) *succeededSet {
	s := &succeededSet{}
	s.bits.SetBytes(status.SucceededPods)
	return s
}

func (s *succeededSet) has(position int) bool { return s.bits.Bit(position) == 1 }
func (s *succeededSet) add(position int)      { s.bits.SetBit(&s.bits, position, 1) }

// wasInterrupted reports whether a pod exited with 0 because it was told to stop. A program that
// saves a checkpoint on SIGTERM does that, and its pod's phase is Succeeded although its work is not done.
func wasInterrupted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded && wasToldToStop(pod)
}

// wasToldToStop reports whether a disruption may have ended the container "ascend".
func wasToldToStop(pod *corev1.Pod) bool {
	found, ok := findDisruption(pod)
	if !ok {
		return false
	}
	// A pod that had completed long before can still be evicted, but not by its kubelet.
	exit := mainContainerExit(pod)
	return pod.Status.Reason != "" || exit == nil || exit.FinishedAt.IsZero() || found.time == nil ||
		!exit.FinishedAt.Add(disruptionLead).Before(found.time.Time)
}

// hasCompleted reports whether a pod succeeded by itself, before any deletion.
func hasCompleted(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.Phase == corev1.PodSucceeded && !wasToldToStop(pod) && endedBeforeDeletion(pod)
}

// endedBeforeDeletion reports whether it is certain that no deletion has ended the container "ascend".
func endedBeforeDeletion(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return true
	}
	// When the kubelet ends the grace period, kube-apiserver moves the deletion's time up to that
	// moment and leaves a period of 0 or 1. Every exit then seems to have come before the deletion.
	exit := mainContainerExit(pod)
	hasOriginalTime := ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 1
	return hasOriginalTime && exit != nil && timeOrNil(exit.FinishedAt).Before(deletionTime(pod))
}

// markInterruptedAsFailed returns the pods, with the phase Failed on those that were interrupted. A success that the
// status has recorded stays a success.
func markInterruptedAsFailed(pods []*corev1.Pod, gang *layout.Gang, status *v1.AscendJobStatus) []*corev1.Pod {
	recorded := succeededSetOf(status)
	isFalseSuccess := func(pod *corev1.Pod) bool {
		if !wasInterrupted(pod) {
			return false
		}
		position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name))
		return !ok || !recorded.has(position)
	}
	if !slices.ContainsFunc(pods, isFalseSuccess) {
		return pods
	}
	corrected := slices.Clone(pods)
	for i, pod := range pods {
		if isFalseSuccess(pod) {
			failed := *pod
			failed.Status.Phase = corev1.PodFailed
			corrected[i] = &failed
		}
	}
	return corrected
}

// recordSuccesses stores which pods have succeeded. From then on, their deletion is not a loss.
func recordSuccesses(snap *snapshot, status *statusBuilder) {
	if status.isFinished() {
		return
	}
	recorded := succeededSetOf(&status.AscendJobStatus)
	for position := range snap.pods.replicas {
		completed := snap.pods.replicas[position].completed
		if completed == nil || recorded.has(position) {
			continue
		}
		recorded.add(position)
		if snap.policy.isCurrent(completed, status.Attempt) {
			status.CurrentPods = max(status.CurrentPods-1, 0)
		}
	}
	if bytes := recorded.bits.Bytes(); len(bytes) > 0 {
		status.SucceededPods = bytes
	}
}

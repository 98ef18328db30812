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

// successes is status.succeededPods: one bit for each position in the gang.
type successes struct{ bits big.Int }

func successesOf(status *v1.AscendJobStatus) *successes {
	s := &successes{}
	s.bits.SetBytes(status.SucceededPods)
	return s
}

func (s *successes) has(position int) bool { return s.bits.Bit(position) == 1 }
func (s *successes) add(position int)      { s.bits.SetBit(&s.bits, position, 1) }

// wasInterrupted is true of a pod that exited with 0 because it was told to stop. A program that
// saves a checkpoint on SIGTERM does that, and its pod's phase is Succeeded although its work is not done.
func wasInterrupted(pod *corev1.Pod) bool {
	if pod.Status.Phase != corev1.PodSucceeded {
		return false
	}
	found, ok := reportOn(pod)
	if !ok {
		return false
	}
	// A pod that had completed long before can still be evicted, but not by its kubelet.
	exit := programExit(pod)
	return pod.Status.Reason != "" || exit == nil || exit.FinishedAt.IsZero() || found.time == nil ||
		!exit.FinishedAt.Add(disruptionLead).Before(found.time.Time)
}

// hasCompleted is true of a pod that succeeded by itself, before any deletion.
func hasCompleted(pod *corev1.Pod) bool {
	if pod == nil || pod.Status.Phase != corev1.PodSucceeded || wasInterrupted(pod) {
		return false
	}
	if pod.DeletionTimestamp == nil {
		return true
	}
	// When the kubelet ends the grace period, kube-apiserver moves the deletion's time up to that
	// moment and leaves a period of 0 or 1. Every exit then seems to have come before the deletion.
	exit, hasOriginalTime := programExit(pod), ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 1
	return hasOriginalTime && exit != nil && known(exit.FinishedAt).Before(deletionTime(pod))
}

// failInterrupted returns the pods with the phase Failed in place of a Succeeded that is not true.
// A success that is on record stands.
func failInterrupted(pods []*corev1.Pod, gang *layout.Gang, recorded *successes) []*corev1.Pod {
	isFalse := func(pod *corev1.Pod) bool {
		if !wasInterrupted(pod) {
			return false
		}
		position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name))
		return !ok || !recorded.has(position)
	}
	if !slices.ContainsFunc(pods, isFalse) {
		return pods
	}
	corrected := slices.Clone(pods)
	for i, pod := range pods {
		if isFalse(pod) {
			failed := *pod
			failed.Status.Phase = corev1.PodFailed
			corrected[i] = &failed
		}
	}
	return corrected
}

// recordSuccesses stores which pods have succeeded. From then on, their deletion is not a loss.
func (p *pass) recordSuccesses() {
	if p.finished() {
		return
	}
	recorded := successesOf(&p.Status)
	for position := range p.census.seats {
		seat := &p.census.seats[position]
		if seat.completed == nil || recorded.has(position) {
			continue
		}
		recorded.add(position)
		if p.isCurrent(seat.completed) {
			p.Status.CurrentPods = max(p.Status.CurrentPods-1, 0)
		}
	}
	if bytes := recorded.bits.Bytes(); len(bytes) > 0 {
		p.Status.SucceededPods = bytes
	}
}

// podGroupMembers is the gang without the pods that have succeeded and are gone. Volcano counts only
// pods that exist, and would place no replacement while the PodGroup is short of its minimum.
func (p *pass) podGroupMembers() *layout.Gang {
	if p.census.retired == 0 {
		return p.Gang
	}
	gone := map[*layout.Role]int{}
	for i := range p.census.seats {
		if seat := &p.census.seats[i]; seat.isRetired() {
			gone[seat.Role]++
		}
	}
	members := *p.Gang
	members.Roles = nil
	for _, role := range p.Gang.Roles {
		rest := *role
		rest.Replicas -= gone[role]
		members.Roles = append(members.Roles, &rest)
	}
	return &members
}

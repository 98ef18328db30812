package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const maxAvoidedNodes = 8

// avoidNodes keeps status.avoidedNodes up to date. It deletes no pod that has a node: the list binds only new pods.
func avoidNodes(snap *snapshot, status *statusBuilder, clock *clock) *snapshot {
	if status.isFinished() || snap.invalid != nil {
		return snap
	}
	before := status.AvoidedNodes
	if threshold := avoidNodeAfter(snap.job); threshold > 0 {
		countNodeFailures(snap, status, threshold)
		updateAvoidedNodes(status, threshold, clock)
		giveWayIfUnschedulable(snap, status, clock)
	} else {
		status.NodeAvoidance = nil
		setAvoidedNodes(status, nil, func(string) string { return "avoidNodeAfter is 0" })
	}
	if slices.Equal(before, status.AvoidedNodes) {
		return snap
	}
	return withdrawPods(snap, status)
}

func avoidNodeAfter(job *v1.AscendJob) int32 {
	if job.Spec.FailurePolicy == nil {
		return 0
	}
	return ptr.Deref(job.Spec.FailurePolicy.AvoidNodeAfter, v1.DefaultAvoidNodeAfter)
}

// countNodeFailures takes in the causes that this decision has recorded or corrected.
func countNodeFailures(snap *snapshot, status *statusBuilder, threshold int32) {
	if !status.attempts.hasNewCause {
		return
	}
	for _, attempt := range newCauses(snap.job.Status.Attempts, status.Attempts) {
		avoidance := cmp.Or(status.NodeAvoidance, &v1.NodeAvoidance{})
		failures := nodeFailures(avoidance.Failures).unexpired(snap.Now)
		if len(failures) == 0 && !status.now.Before(avoidance.PausedUntil) {
			avoidance = &v1.NodeAvoidance{} // The cluster may have changed since the earlier pauses.
		}
		failures = failures.withoutAttempt(attempt.Number)
		if blame := blameFor(attempt.Cause, snap.Gang); blame != "" {
			failures = failures.withAttempt(attempt, blame, threshold)
			if !status.now.Before(avoidance.PausedUntil) {
				avoidance.PausedUntil = nil
			}
		}
		avoidance.Failures = failures
		status.NodeAvoidance = avoidance
		if len(failures) == 0 && avoidance.PausedUntil == nil {
			status.NodeAvoidance = nil
		}
	}
}

// updateAvoidedNodes leaves expired failures in the status, because removing them would cost a write.
func updateAvoidedNodes(status *statusBuilder, threshold int32, clock *clock) {
	avoidance := ptr.Deref(status.NodeAvoidance, v1.NodeAvoidance{})
	all := nodeFailures(avoidance.Failures)
	recent := all.unexpired(clock.now)
	var nodes []string
	if avoidance.PausedUntil == nil {
		nodes = recent.badNodes(threshold, maxAvoidedNodes)
	}
	for _, node := range nodes {
		if !slices.Contains(status.AvoidedNodes, node) {
			status.warnf("NodeAvoided",
				"new pods keep off %s, where %s began", node, failureCount(recent.against(node)))
		}
	}
	setAvoidedNodes(status, nodes, func(node string) string { return whyCleared(node, all, recent, threshold) })
	if len(nodes) > 0 {
		clock.requeue(expiryOf(recent[0]))
	}
}

func failureCount(count int32) string {
	if count == 1 {
		return "1 failure"
	}
	return fmt.Sprintf("%d failures", count)
}

// setAvoidedNodes records an event for each node that leaves the list.
func setAvoidedNodes(status *statusBuilder, nodes []string, why func(node string) string) {
	for _, node := range status.AvoidedNodes {
		if !slices.Contains(nodes, node) {
			status.eventf("NodeCleared", "new pods may use %s again, because %s", node, why(node))
		}
	}
	status.AvoidedNodes = nodes
}

func whyCleared(node string, all, recent nodeFailures, threshold int32) string {
	switch {
	case recent.against(node) >= threshold:
		return fmt.Sprintf("a job avoids at most %d nodes", maxAvoidedNodes)
	case all.against(node) >= threshold:
		return fmt.Sprintf("its failures are older than %.0f hours", nodeFailureLifetime.Hours())
	}
	for _, entry := range recent {
		if entry.Node == node && recent.blamesPod(entry.Pod) {
			return fmt.Sprintf("the failures have followed pod %s to another node", entry.Pod)
		}
	}
	return fmt.Sprintf("it now has %s against it", failureCount(recent.against(node)))
}

// leavesAvoidedNode reports whether the gang that is being replaced has used a node that the next one will keep off.
func leavesAvoidedNode(snap *snapshot, status *statusBuilder) bool {
	if len(status.AvoidedNodes) == 0 {
		return false
	}
	isOnAvoidedNode := func(pod *corev1.Pod) bool { return slices.Contains(status.AvoidedNodes, pod.Spec.NodeName) }
	return slices.ContainsFunc(snap.Pods, isOnAvoidedNode) || slices.ContainsFunc(snap.DeletedPods, isOnAvoidedNode)
}

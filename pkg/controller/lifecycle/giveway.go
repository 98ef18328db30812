package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// A job on a suspect node is better than a job that does not run. So the avoided nodes are given up if pods cannot be
// scheduled without them. A pod's affinity cannot be changed, so those pods are withdrawn: they are deleted and created
// again within the same attempt, and that is no failure.

const (
	// giveWayTimeout applies if the scheduler does not say that the pods are unschedulable.
	giveWayTimeout = 4 * time.Minute
	// The pause doubles each time, so a job on a cluster without a spare node seldom waits in vain.
	firstAvoidancePause = time.Hour
	maxPauseDoublings   = 5
)

// isKeptOffNodes reports whether a pod has no node, and the job's avoided nodes may be the reason. It accepts nil.
func isKeptOffNodes(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.Annotations[ascend.AnnotationAvoidedNodes] != ""
}

// mayGiveWay reports whether the job can still make room for its pods by using the avoided nodes.
func mayGiveWay(snap *snapshot) bool {
	return slices.ContainsFunc(snap.pods.replicas, func(r replicaPods) bool { return isKeptOffNodes(r.pod) })
}

// isWithdrawn reports whether a pod has no node, and keeps off one that the job no longer avoids.
func isWithdrawn(pod *corev1.Pod, status *v1.AscendJobStatus) bool {
	return isKeptOffNodes(pod) && slices.ContainsFunc(ascend.AvoidedNodes(pod), func(node string) bool {
		return !slices.Contains(status.AvoidedNodes, node)
	})
}

func giveWayIfUnschedulable(snap *snapshot, status *statusBuilder, clock *clock) {
	if len(status.AvoidedNodes) == 0 || !mayGiveWay(snap) || !hasWaitedForOtherNodes(snap, status, clock) {
		return
	}
	avoidance := status.NodeAvoidance
	pause := firstAvoidancePause << min(max(avoidance.Pauses, 0), maxPauseDoublings)
	avoidance.PausedUntil = &metav1.Time{Time: status.now.Add(pause)}
	avoidance.Pauses++
	status.warnf("NodeAvoidancePaused",
		"the pods were not scheduled without %s, so the job avoids no node for at least %.0fh",
		strings.Join(status.AvoidedNodes, ", "), pause.Hours())
	status.AvoidedNodes = nil
}

// hasWaitedForOtherNodes counts the time of an outage of the controller too, because the scheduler had the pods.
func hasWaitedForOtherNodes(snap *snapshot, status *statusBuilder, clock *clock) bool {
	var created []time.Time
	foundNoRoom := false
	for _, replica := range snap.pods.replicas {
		if isKeptOffNodes(replica.pod) {
			created = append(created, replica.pod.CreationTimestamp.Time)
			foundNoRoom = foundNoRoom || unscheduledCondition(replica) != nil && !fitsOnNoNode(replica)
		}
	}
	first := slices.MinFunc(created, time.Time.Compare)
	last := slices.MaxFunc(created, time.Time.Compare)
	if group := snap.Scheduler.Group; group != nil {
		foundNoRoom = (foundNoRoom || group.LastUnschedulable.After(last)) && !group.AwaitsVictims
	}
	// A gang scheduler finds no room for any gang that still lacks pods.
	foundNoRoom = foundNoRoom && snap.pods.present >= snap.Gang.Quorum()
	rounds := schedulingRoundsTimeout + time.Duration(len(created))*timeoutPerPod

	startTimeout := snap.job.Spec.FailurePolicy.StartTimeoutSeconds
	return clock.reached(first.Add(giveWayTimeout)) || foundNoRoom && clock.reached(last.Add(rounds)) ||
		startTimeout != nil && status.attempts.isActive() &&
			clock.activeFor(seconds(*startTimeout), status.AttemptStartTime)
}

// withdrawPods sorts the pods again after the avoided nodes have changed. A withdrawn pod belongs to no replica, so its
// deletion is no loss. The job waits until it is gone, and that starts the start timeout again.
func withdrawPods(snap *snapshot, status *statusBuilder) *snapshot {
	next := *snap
	next.pods = summarizePods(snap.Gang, &status.AscendJobStatus, snap.Pods, snap.DeletedPods)
	withdrawn := countCurrentPods(snap, status) - countCurrentPods(&next, status)
	status.CurrentPods = max(status.CurrentPods-max(withdrawn, 0), 0)
	return &next
}

// deleteWithdrawnPods spares a pod that the scheduler has bound since the cache last saw it.
func deleteWithdrawnPods(snap *snapshot, status *statusBuilder) (deletions []PodToDelete) {
	if status.isFinished() {
		return nil // cleanUp deletes every pod that has not started.
	}
	for _, pod := range snap.pods.otherGangs {
		if pod.DeletionTimestamp == nil && ascend.GangGeneration(pod) == status.GangGeneration {
			deletions = append(deletions, PodToDelete{Pod: pod, IfUnchanged: true})
		}
	}
	return deletions
}

// mentionAvoidedNodes adds to the scheduler's message that the job itself may be keeping its pods from a node.
func mentionAvoidedNodes(wait gate.Wait, snap *snapshot, status *statusBuilder) gate.Wait {
	if wait.Reason == v1.WaitingUnschedulable && mayGiveWay(snap) {
		wait.Message = fmt.Sprintf("%.600s; the job avoids %.300s, and stops that within %.0f minutes if it must",
			wait.Message, strings.Join(status.AvoidedNodes, ", "), giveWayTimeout.Minutes())
	}
	return wait
}

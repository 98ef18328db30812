package kueue

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// The reasons of PodsReady. Kueue has one timeout for the start, and another for a recovery.
const (
	reasonWaitForStart    = "WaitForStart"
	reasonStarted         = "Started"
	reasonWaitForRecovery = "WaitForRecovery"
	reasonRecovered       = "Recovered"
)

const reasonDeactivated = "Deactivated"

const notReadyMessage = "Not all pods are ready or have succeeded"

// nextStatus is a Workload's status while it is being changed.
type nextStatus struct {
	kueueapi.WorkloadStatus
	generation int64
	now        time.Time
}

func statusOf(workload *kueueapi.Workload, now time.Time) nextStatus {
	return nextStatus{WorkloadStatus: *workload.Status.DeepCopy(), generation: workload.Generation, now: now}
}

func (s *nextStatus) set(kind string, isTrue bool, reason, message string) {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: s.generation, LastTransitionTime: metav1.NewTime(s.now),
	})
}

func withPodsReady(workload *kueueapi.Workload, isReady bool, now time.Time) (_ kueueapi.WorkloadStatus, changed bool) {
	before := findCondition(workload, kueueapi.PodsReady)
	wasReady := before.Status == metav1.ConditionTrue
	if before.Status != "" && wasReady == isReady {
		return workload.Status, false
	}
	next := statusOf(workload, now)
	switch {
	case isReady && before.Reason == reasonWaitForRecovery:
		next.set(kueueapi.PodsReady, true, reasonRecovered, "All pods are ready again")
	case isReady:
		next.set(kueueapi.PodsReady, true, reasonStarted, "All pods are ready")
	case wasReady:
		next.set(kueueapi.PodsReady, false, reasonWaitForRecovery, notReadyMessage)
	default:
		next.set(kueueapi.PodsReady, false, reasonWaitForStart, notReadyMessage)
	}
	return next.WorkloadStatus, true
}

// released is the status of an evicted Workload that has given its quota back.
func released(workload *kueueapi.Workload, now time.Time) kueueapi.WorkloadStatus {
	next := statusOf(workload, now)
	if admitted := trueCondition(workload, kueueapi.Admitted); admitted != nil {
		next.PastSeconds += int32(max(now.Sub(admitted.LastTransitionTime.Time), 0).Seconds())
	}
	evicted := findCondition(workload, kueueapi.Evicted)
	// For the other reasons, Kueue sets Requeued itself: after a back-off, or when the cause is gone.
	requeues := evicted.Reason == "Preempted" || evicted.Reason == "NodeFailures"
	reason := evicted.Reason
	if strings.HasPrefix(reason, reasonDeactivated) {
		reason = reasonDeactivated // With a longer reason, Kueue would not queue the Workload when it is active again.
	}
	next.Admission = nil
	next.set(kueueapi.Requeued, requeues, reason, evicted.Message)
	next.set(kueueapi.QuotaReserved, false, "Pending", evicted.Message)
	next.set(kueueapi.Admitted, false, "NoReservation", "The workload has no reservation")
	next.set(kueueapi.PodsReady, false, reasonWaitForStart, notReadyMessage)
	return next.WorkloadStatus
}

func finished(workload *kueueapi.Workload, state v1.JobConditionType, now time.Time) kueueapi.WorkloadStatus {
	next := statusOf(workload, now)
	next.set(kueueapi.Finished, true, string(state), "The job has "+strings.ToLower(string(state)))
	return next.WorkloadStatus
}

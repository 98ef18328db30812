// Package kueue is the gate for Kueue. It stands in front of the scheduler's gate, which a job reaches only once its
// Workload is admitted. State decides without I/O, and Client observes and writes the Workload. It is not for use
// outside this module.
//
// Kueue decides who gets quota, and who must give it back. The job's controller must do the rest: stop the pods, and
// then release the quota.
package kueue

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// State is what the cluster holds of Kueue's objects for one job.
type State struct {
	// Next is the gate of the job's scheduler.
	Next gate.Gate
	// Unavailable is why Kueue's objects cannot be read. If it is set, the fields below are not.
	Unavailable error
	Workload    *kueueapi.Workload
	Catalog     Catalog
	// CreateError is why the last create of the Workload failed, if it did.
	CreateError string
}

var _ gate.Gate = State{}

// HasReservation is about the scheduler's reservation. The Workload outlasts it, so Plan looks after the Workload.
func (s State) HasReservation() bool { return s.Next.HasReservation() }

// Quota says whether the job has a Workload, and whether that still allows it to have pods.
func (s State) Quota() gate.Quota {
	return gate.Quota{IsCounted: s.Workload != nil, Eviction: s.eviction()}
}

func (s State) eviction() *gate.Eviction {
	workload := s.Workload
	if workload == nil {
		return nil
	}
	evict := func(reason, message string) *gate.Eviction {
		return &gate.Eviction{Reason: reason, Message: "Kueue has evicted the job (" + reason + "): " + message}
	}
	if workload.DeletionTimestamp != nil {
		return evict("WorkloadDeleted", "its Workload was deleted")
	}
	ended := cmp.Or(trueCondition(workload, kueueapi.Finished), trueCondition(workload, kueueapi.Evicted))
	if ended != nil {
		return evict(ended.Reason, ended.Message)
	}
	if trueCondition(workload, kueueapi.Admitted) == nil || workload.Status.Admission == nil {
		return evict("NotAdmitted", "its Workload is not admitted")
	}
	return nil
}

// Admit lets a job go on to its scheduler once its Workload is admitted.
func (s State) Admit(request gate.Request) gate.Result {
	gang := request.Gang
	switch usesKueue := request.Schedulers.UsesKueue(gang); {
	case s.Unavailable != nil && usesKueue:
		// The job may hold quota, so it keeps what it has.
		return gate.Result{Wait: waitForKueue(gang, s.Unavailable)}
	case s.Workload == nil && (!usesKueue || request.HasPods):
		// Pods without a Workload are from a time without Kueue. They stay, and the job's next gang asks for quota.
		return s.Next.Admit(request)
	case s.Workload == nil:
		return s.holdBack(s.whyNoWorkload(gang))
	case s.Workload.DeletionTimestamp != nil, trueCondition(s.Workload, kueueapi.Finished) != nil,
		!request.HasPods && isOutdated(s.Workload, gang, request.Schedulers):
		return s.holdBack(waitForNewWorkload(gang))
	case s.eviction() != nil:
		return s.holdBack(whyNotAdmitted(s.Workload))
	}
	assignments, err := assign(s.Workload, gang, s.Catalog)
	if err != nil {
		return gate.Result{Wait: waitForRepair(gang, err.Error())}
	}
	result := s.Next.Admit(request)
	result.Assignments = assignments
	return result
}

// holdBack also deletes the PodGroup, for which Volcano would keep room.
func (s State) holdBack(wait gate.Wait) gate.Result {
	result := gate.Result{Wait: wait}
	if s.Next.HasReservation() {
		result.Action = gate.Delete
	}
	return result
}

// trueCondition returns nil unless the Workload has the condition, and it is true.
func trueCondition(workload *kueueapi.Workload, kind string) *metav1.Condition {
	if condition := findCondition(workload, kind); condition.Status == metav1.ConditionTrue {
		return &condition
	}
	return nil
}

// findCondition returns the zero value if the Workload lacks the condition.
func findCondition(workload *kueueapi.Workload, kind string) metav1.Condition {
	if condition := meta.FindStatusCondition(workload.Status.Conditions, kind); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

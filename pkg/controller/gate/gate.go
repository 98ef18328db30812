// Package gate is the interface between a job's lifecycle and the system that admits the job, such as Volcano. It is
// not for use outside this module.
package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Gate says whether one job may have pods. It is a view of the cluster at one moment, and does no I/O.
//
// A job asks for admission with an object that is called its reservation here. For Volcano, that is the PodGroup.
type Gate interface {
	// Admit is asked before any pod is created, including a replacement.
	Admit(Request) Result
	// HasReservation reports whether the job's reservation exists.
	HasReservation() bool
	// Quota says whether the job's pods count against a quota that they must follow.
	Quota() Quota
}

// Quota is for a gate that cannot stop pods itself, such as Kueue. The zero value asks nothing of the job.
type Quota struct {
	// IsCounted is set if the quota is given to others once the job has finished. No pod may keep running then.
	IsCounted bool
	// Eviction is set if the job may have no pods now.
	Eviction *Eviction
}

// Eviction says why a job has lost its quota.
type Eviction struct {
	Reason, Message string
}

// HasPods reports whether any of a job's pods belongs to its current gang, or to a later one.
func HasPods(status *v1.AscendJobStatus, pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return ascend.GangGeneration(pod) >= status.GangGeneration
	})
}

// Request describes a job that needs pods.
type Request struct {
	Schedulers layout.Schedulers
	// Gang is the whole job, and HasPods is the result of the function with that name.
	Gang    *layout.Gang
	HasPods bool
	// Members are the pods that the reservation must cover.
	Members *layout.Gang
	// Edited is set if the spec has changed since the last sync, and the job has not started.
	Edited bool
	// MayBeResized is set if the number of members can have changed since the job started.
	MayBeResized bool
	// CreateError is why the last create of the reservation failed, if it did.
	CreateError Wait
}

// Result is a gate's answer. The zero value admits the job.
type Result struct {
	// Wait says why the job is not admitted.
	Wait   Wait
	Action Action
	// Assignments are for the new pods of an admitted job, by role. The map can be nil.
	Assignments map[v1.ReplicaType]*Assignment
}

// Admitted reports whether the job may have pods.
func (r Result) Admitted() bool { return r.Wait.IsZero() }

// Action is what the controller must do with a job's reservation.
type Action string

// The zero Action leaves the reservation as it is.
const (
	Create Action = "Create"
	// Resize changes the reservation in place, so that the job keeps its position in the queue.
	Resize Action = "Resize"
	Delete Action = "Delete"
)

// Wait says what a job waits for. The zero value means that it waits for nothing.
type Wait struct {
	// Reason and Message become status.waitingReason and status.waitingFor.
	Reason  v1.WaitingReason
	Message string
	// ConditionReason is set if the wait keeps pods from being created. It becomes the reason of the condition Created.
	ConditionReason string
}

// IsZero reports whether the job waits for nothing.
func (w Wait) IsZero() bool { return w == Wait{} }

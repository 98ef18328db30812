package lifecycle

import (
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// admit asks the gate whether the job may have new pods. A job that is not admitted keeps the pods that it has, and
// its policy still handles their failures.
func admit(request gate.Request, snap *snapshot, status *statusBuilder, clock *clock) gate.Result {
	if snap.invalid != nil {
		return gate.Result{Wait: gate.Wait{
			Reason:          v1.WaitingCreateFailed,
			Message:         "the job is invalid: " + snap.invalid.Error(),
			ConditionReason: ascend.ReasonPodFailed,
		}}
	}
	if result := resetPlacement(snap, status, clock); !result.Admitted() {
		return result
	}
	return snap.Gate.Admit(request)
}

func admissionRequest(snap *snapshot, status *statusBuilder) gate.Request {
	seen := status.ObservedGeneration
	return gate.Request{
		Schedulers:   snap.Schedulers,
		Gang:         snap.Gang,
		HasPods:      gate.HasPods(&status.AscendJobStatus, snap.Pods),
		Members:      reservationMembers(snap),
		Edited:       status.StartTime == nil && seen != 0 && seen != snap.job.Generation,
		MayBeResized: status.GangGeneration > 0 || snap.pods.retired > 0,
		CreateError:  snap.CreateError.ofKind(ascend.ReasonPodGroupFailed).Wait,
	}
}

// reservationMembers returns the gang without the pods that have succeeded and are gone. Volcano counts only pods
// that exist, and places no replacement while a PodGroup has fewer pods than its minimum.
func reservationMembers(snap *snapshot) *layout.Gang {
	if snap.pods.retired == 0 {
		return snap.Gang
	}
	retired := map[*layout.Role]int{}
	for i := range snap.pods.replicas {
		if replica := &snap.pods.replicas[i]; replica.isRetired() {
			retired[replica.Role]++
		}
	}
	members := *snap.Gang
	members.Roles = nil
	for _, role := range snap.Gang.Roles {
		rest := *role
		rest.Replicas -= retired[role]
		members.Roles = append(members.Roles, &rest)
	}
	return &members
}

// deleteReservation returns the action that leaves the job without a reservation.
func deleteReservation(snap *snapshot) gate.Action {
	if snap.Gate.HasReservation() {
		return gate.Delete
	}
	return ""
}

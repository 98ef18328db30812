package lifecycle

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// suspendOrResume makes the job's state follow spec.runPolicy.suspend. A job stays suspended until its reservation has
// gone, because the next one must be created from the spec as it is by then.
func suspendOrResume(snap *snapshot, status *statusBuilder) *snapshot {
	wanted := layout.WantsSuspension(snap.job) || status.SuspensionPending
	status.SuspensionPending = false
	switch isSuspended := status.State == v1.JobSuspended; {
	case wanted && !isSuspended:
		if status.StartTime != nil {
			snap = applyPlannedRestart(snap, status, &plannedRestart{
				cause:   v1.CauseSuspended,
				message: suspendedMessage,
				workers: snap.Gang.Workers(),
			})
		}
		status.setState(v1.JobSuspended, reasonSuspended, suspendedMessage)
	case isSuspended && !wanted && !snap.Gate.HasReservation():
		resume(status)
	}
	return snap
}

// keepSuspended releases the reservation of a suspended job.
func keepSuspended(snap *snapshot, status *statusBuilder, clock *clock) Writes {
	if snap.pods.present > 0 {
		// A suspension replaces the gang. So these pods are from a later resumption, which the status has not seen.
		status.setWait(gate.Wait{
			Reason:  v1.WaitingResume,
			Message: "the job has pods that are newer than its suspension; resume it, and it goes on with them",
		})
		return Writes{}
	}
	if status.PlacementResetTime != nil && snap.Gate.HasReservation() {
		status.PlacementResetTime = status.now
	}
	status.setBlockedReason(gate.Wait{})
	status.setWait(waitBeforeCreating(snap, status, clock).Wait)
	return Writes{Reservation: deleteReservation(snap)}
}

// resume removes the condition Suspended. If it stayed as False, it would be the last condition, and clients of Ascend
// Operator would read it as the job's state.
func resume(status *statusBuilder) {
	if status.StartTime != nil {
		suspendedAt := status.condition(v1.JobSuspended).LastTransitionTime
		status.SuspendedSeconds += max(status.now.Unix()-suspendedAt.Unix(), 0)
	}
	isSuspension := func(c v1.JobCondition) bool { return c.Type == v1.JobSuspended }
	status.Conditions = slices.DeleteFunc(status.Conditions, isSuspension)
	status.State = v1.JobCreated
	status.eventf("JobResumed", "the job is resumed")
}

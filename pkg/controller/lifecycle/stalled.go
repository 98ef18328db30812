package lifecycle

import (
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// Stalled returns the decision for a job that a fault of the server holds up. It only says why in the status. It does
// not read the job's spec.
func Stalled(job *v1.AscendJob, eventReason, message string, now time.Time) Decision {
	status := newStatusBuilder(job, now)
	wait := gate.Wait{Reason: v1.WaitingServerError, Message: message, ConditionReason: ascend.ReasonPodFailed}
	status.setWait(wait)
	if status.WaitingFor != job.Status.WaitingFor {
		status.warnf(eventReason, "%s", message)
	}
	if !status.isFinished() {
		status.setBlockedReason(wait)
	}
	return status.decision(Writes{}, &clock{})
}

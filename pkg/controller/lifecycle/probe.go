package lifecycle

import (
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// A capacity probe is a second PodGroup, with which a job asks the scheduler whether more pods would fit.

// ProbeAction is what the controller must do with a job's capacity probe. The zero value leaves it as it is.
type ProbeAction string

// The actions on a capacity probe.
const (
	ProbeCreate ProbeAction = "Create"
	// ProbeFill creates the probe's pods. Admission alone proves nothing: Volcano admits by totals, and overcommits.
	ProbeFill   ProbeAction = "Fill"
	ProbeDelete ProbeAction = "Delete"
)

// A probe needs one scheduling round to be admitted, and another to be scheduled.
const (
	pendingProbeTimeout = 15 * time.Second
	probeTimeout        = 45 * time.Second
)

// currentProbe returns the probe that the status asks for. It returns nil if there is none, or only an older one.
func currentProbe(snap *snapshot, status *statusBuilder) *gate.Group {
	if probe := snap.Scheduler.Probe; probe != nil && probe.ProbeID == render.ProbeID(&status.AscendJobStatus) {
		return probe
	}
	return nil
}

// probeAction makes the probe agree with the status.
func probeAction(snap *snapshot, status *statusBuilder) ProbeAction {
	resetting := status.PlacementResetTime != nil && !snap.Gate.HasReservation() && status.State != v1.JobSuspended
	wanted := resetting || status.Elastic != nil && status.Elastic.ProbedWorkers > 0
	switch probe := snap.Scheduler.Probe; {
	case probe == nil && wanted:
		return ProbeCreate
	case probe == nil:
	case !wanted || currentProbe(snap, status) == nil:
		return ProbeDelete
	case probe.IsAdmitted() && !resetting:
		return ProbeFill
	}
	return ""
}

// probeHasFailed reports whether a probe has had enough time. It is nil if it does not exist yet.
func probeHasFailed(probe *gate.Group, snap *snapshot, status *statusBuilder, clock *clock) bool {
	search := status.Elastic
	timeout := probeTimeout
	switch {
	case probe == nil:
	case snap.Scheduler.ProbeError != "":
		// The pods that it has would hold quota for nothing.
		status.warnf("ProbeDenied",
			"the job cannot grow to %d Workers: %s", search.ProbedWorkers, snap.Scheduler.ProbeError)
		return true
	case probe.AwaitsVictims:
		timeout = victimsTimeout // Volcano before 1.11 can evict pods for a probe, and that must not be for nothing.
	case probe.Phase == gate.Pending:
		timeout = pendingProbeTimeout
	}
	pods := int(search.ProbedWorkers) - snap.Gang.Workers()
	return clock.activeFor(timeout+time.Duration(pods)*timeoutPerPod, search.LastStepTime)
}

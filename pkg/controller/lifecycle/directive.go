package lifecycle

import (
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// A job reports this often within its shortest limit, so that a short limit is still exact.
	reportsPerLimit = 5
	// intervalPerPod keeps a large job with a short limit from loading the server.
	intervalPerPod = 2 * time.Millisecond
)

// directiveFor returns what the supervisors of the current gang must be told once the status is stored. It is nil for a
// job without a supervisor.
func directiveFor(snap *snapshot, status *statusBuilder) *heartbeat.Directive {
	if snap.job.Spec.Supervisor == nil {
		return nil
	}
	directive := &heartbeat.Directive{Interval: heartbeat.MillisOf(reportInterval(snap))}
	isOver := status.isFinished() || status.State == v1.JobSuspended || snap.job.DeletionTimestamp != nil
	if isOver || !snap.Gang.RestartsAsGang() {
		return directive
	}
	directive.Attempt = status.Attempt
	directive.Start = !status.attempts.isAtBarrier()
	directive.Hold = canRestartInPlace(snap, status) && !releasesSucceededPods(snap, status)
	return directive
}

// releasesSucceededPods reports whether the pods whose command has succeeded may end. They stay while another pod can
// crash, because a restart in place would need them. But a pod without a node may be waiting for their chips.
func releasesSucceededPods(snap *snapshot, status *statusBuilder) bool {
	succeeded := 0
	for i := range snap.pods.replicas {
		report := snap.reportOf(snap.pods.replicas[i].pod, status.Attempt)
		if report != nil && report.Exit != nil && report.Exit.Code == 0 {
			succeeded++
		}
	}
	all := len(snap.pods.replicas)
	return succeeded == all || succeeded > 0 && snap.pods.scheduled < all
}

func reportInterval(snap *snapshot) time.Duration {
	wanted := min(hangLimit(snap.job), startLimit(snap.job)) / reportsPerLimit
	return min(max(wanted, time.Second, time.Duration(snap.Gang.Pods())*intervalPerPod), heartbeat.MaxInterval)
}

package lifecycle

import (
	"slices"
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
	if status.isFinished() || status.State == v1.JobSuspended || !snap.Gang.RestartsAsGang() {
		return directive
	}
	directive.Attempt = status.Attempt
	directive.Start = !status.attempts.isAtBarrier()
	directive.Hold = canRestartInPlace(snap, status) && !allCommandsSucceeded(snap, status)
	return directive
}

// allCommandsSucceeded reports whether no pod can crash any more. Until then, a pod whose command has succeeded stays,
// because a restart in place would need it.
func allCommandsSucceeded(snap *snapshot, status *statusBuilder) bool {
	return !slices.ContainsFunc(snap.pods.replicas, func(replica replicaPods) bool {
		report := snap.reportOf(replica.pod, status.Attempt)
		return report == nil || report.Exit == nil || report.Exit.Code != 0
	})
}

func reportInterval(snap *snapshot) time.Duration {
	wanted := min(hangLimit(snap.job), startLimit(snap.job)) / reportsPerLimit
	return min(max(wanted, time.Second, time.Duration(snap.Gang.Pods())*intervalPerPod), heartbeat.MaxInterval)
}

package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// Reports has the last report of each pod's supervisor, by the pod's UID. It is empty after a restart of the server.
type Reports map[types.UID]*Report

// Report is a supervisor's report, and the time at which it arrived. Its contents come from the job's user.
type Report struct {
	heartbeat.Report
	Received time.Time
}

// at converts an age in the report to the server's clock. A report that was delayed gives a time that is too late, so
// a delay never makes a job look hung.
func (r *Report) at(age heartbeat.Millis) time.Time { return r.Received.Add(-age.Duration()) }

// podReport is a replica with a pod, and that pod's report.
type podReport struct {
	*replicaPods
	*Report
}

// reportOf returns a pod's report if it is about an attempt, or else nil. Only a gang has one attempt for all its pods.
func (s *snapshot) reportOf(pod *corev1.Pod, attempt int32) *Report {
	if pod == nil {
		return nil
	}
	if report := s.Reports[pod.UID]; report != nil && (report.Attempt == attempt || !s.Gang.RestartsAsGang()) {
		return report
	}
	return nil
}

// supervisorsAreSilent reports whether a supervisor that should be reporting has not done so for a while.
func supervisorsAreSilent(snap *snapshot, clock *clock) bool {
	if snap.job.Spec.Supervisor == nil {
		return false
	}
	for i := range snap.pods.replicas {
		pod := snap.pods.replicas[i].pod
		if !commandRuns(pod) {
			continue
		}
		last := clock.activeSince
		if report := snap.Reports[pod.UID]; report != nil {
			last = latest(last, report.Received)
		} else {
			for _, condition := range pod.Status.Conditions {
				last = latest(last, condition.LastTransitionTime.Time) // The pod may have only just started.
			}
		}
		if clock.now.Sub(last) > heartbeat.Timeout {
			return true
		}
	}
	return false
}

// commandRuns reports whether a pod's container "ascend" is running. The pod can be nil.
func commandRuns(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.Phase == corev1.PodRunning && mainContainerExit(pod) == nil
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

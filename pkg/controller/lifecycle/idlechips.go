package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	// staleIdleReportPeriod is how long a chip can still be reported as idle after its processes have been replaced.
	// The device plugin looks once a minute.
	staleIdleReportPeriod = 2 * time.Minute
	// idleDespiteSupervisors is how long the supervisors must have seen nothing, before an idle chip counts as a hang.
	idleDespiteSupervisors = time.Minute
)

// IdleChips holds, for each node that has any, the chips that the device plugin reports as held but not used.
type IdleChips map[string][]IdleChip

// IdleChip is one such chip.
type IdleChip struct {
	ascend.Chip
	// FirstSeen is when the server first saw the report. The report's own time is of no use, because its unit varies.
	FirstSeen time.Time
}

// findIdleChips returns the hang that the device plugin reports, or nil.
func findIdleChips(snap *snapshot, status *statusBuilder, clock *clock) *hang {
	if len(snap.IdleChips) == 0 || !status.attempts.isActive() {
		return nil
	}
	start, started := lastPodStart(snap, status)
	if !started {
		return nil // The chips of the other pods are idle until that pod joins them.
	}
	// A report from before that, or from before the server's start, may be about earlier processes or another job.
	isCurrent := func(chip IdleChip) bool {
		return chip.FirstSeen.After(latest(start.Add(time.Second), clock.activeSince)) ||
			clock.reached(start.Add(staleIdleReportPeriod))
	}

	var found *hang
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		if !commandRuns(replica.pod) || len(snap.IdleChips[replica.pod.Spec.NodeName]) == 0 {
			continue
		}
		node := replica.pod.Spec.NodeName
		held := ascend.HeldChips(replica.pod)
		chips := snap.IdleChips[node]
		counts := func(chip IdleChip) bool { return slices.Contains(held, chip.ID) && isCurrent(chip) }
		switch i := slices.IndexFunc(chips, counts); {
		case i < 0:
		case found != nil:
			found.suspect = nil // The chips of a pod that only waits are idle too.
		default:
			evidence := fmt.Sprintf("the device plugin reports %s on %s as idle", chips[i].Name, node)
			found = &hang{since: latest(chips[i].FirstSeen, start), evidence: evidence, suspect: replica}
		}
	}
	if found == nil || supervisorsKnowBetter(snap, status, clock) {
		return nil
	}
	// Each node reports in its own time, so the first to do so is a suspect only if no other has followed.
	if len(snap.pods.replicas) > 1 && found.suspect != nil && !clock.reached(found.since.Add(staleIdleReportPeriod)) {
		found.suspect = nil
	}
	if snap.signs.complete {
		if suspect, why := findSuspect(snap.signs.working); suspect != nil {
			found.suspect = suspect
			found.evidence += fmt.Sprintf("; as for pod %s, %s", suspect.pod.Name, why)
		}
	}
	return found
}

// lastPodStart returns when the last of the attempt's pods began to run. It returns false while a pod that has a node
// is still starting.
func lastPodStart(snap *snapshot, status *statusBuilder) (start time.Time, started bool) {
	start = status.AttemptStartTime.Time
	for i := range snap.pods.replicas {
		pod := snap.pods.replicas[i].pod
		if pod == nil || pod.Spec.NodeName == "" {
			continue
		}
		if pod.Status.Phase == corev1.PodPending {
			return time.Time{}, false
		}
		if pod.Status.StartTime != nil {
			start = latest(start, pod.Status.StartTime.Time)
		}
		if ready := trueCondition(pod, corev1.PodReady); ready != nil {
			start = latest(start, ready.LastTransitionTime.Time)
		}
	}
	return start, true
}

// supervisorsKnowBetter reports whether the job is starting or active. Chips are idle during a long start or
// checkpoint, and the device plugin cannot tell that from a hang.
func supervisorsKnowBetter(snap *snapshot, status *statusBuilder, clock *clock) bool {
	signs := &snap.signs
	switch {
	case snap.job.Spec.Supervisor == nil:
		return false
	case !signs.complete && !supervisorsAreSilent(snap, clock):
		return true
	case len(signs.working) == 0:
		return false
	}
	// A silent supervisor may be the one that has seen the steps.
	isStarting := signs.lastProgress.IsZero() &&
		(signs.complete || status.Progress == nil || status.Progress.LastProgressTime == nil)
	deadline := signs.quietSince.Add(idleDespiteSupervisors)
	if status.isHung() {
		deadline = deadline.Add(-reportJitter)
	}
	return isStarting || signs.asOf.Before(deadline)
}

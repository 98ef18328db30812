package lifecycle

import (
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// stopOnEviction ends the attempt of a job whose gate has taken its quota away. The next gang waits for admission.
func stopOnEviction(snap *snapshot, status *statusBuilder, _ *clock) *plannedRestart {
	eviction := snap.Gate.Quota().Eviction
	// An attempt is also active between two gangs, but the failure that ended the last one is on record already.
	if eviction == nil || !gate.HasPods(&status.AscendJobStatus, snap.Pods) {
		return nil
	}
	status.attempts.activate() // The eviction is recorded even if the pods wait for nodes, or for a restart in place.
	return &plannedRestart{
		cause:   v1.CauseEvicted,
		reason:  eviction.Reason,
		message: printable(eviction.Message),
		workers: snap.Gang.Workers(),
	}
}

// evictDeletedJob leaves the pods of a deleted job to the garbage collector, unless they have lost their quota. A
// finalizer on the job can keep the garbage collector away for ever.
func evictDeletedJob(snap *snapshot) (deletions []PodToDelete) {
	if snap.Gate.Quota().Eviction == nil {
		return nil
	}
	for _, pod := range snap.Pods {
		if pod.DeletionTimestamp == nil {
			deletions = append(deletions, PodToDelete{Pod: pod})
		}
	}
	return deletions
}

package lifecycle

import v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"

// snapshot is what was observed, with the pods sorted by replica. It is never changed.
type snapshot struct {
	Observed
	// job has the status from before the decision.
	job    *v1.AscendJob
	policy failurePolicy
	pods   podSummary
	// signs are those of the attempt in job's status.
	signs jobSigns
	// invalid says why no pod can be created for the job. Only a job that was carried over from Ascend Operator can be
	// invalid. Its summary is empty.
	invalid error
}

func newSnapshot(observed Observed) *snapshot {
	gang := observed.Gang
	snap := &snapshot{Observed: observed, job: gang.Job, policy: policyOf(gang.Job), invalid: gang.Validate()}
	if snap.invalid == nil {
		status := &gang.Job.Status
		snap.Pods = markInterruptedAsFailed(observed.Pods, gang, status)
		snap.DeletedPods = markInterruptedAsFailed(observed.DeletedPods, gang, status)
		snap.pods = summarizePods(gang, status, snap.Pods, snap.DeletedPods)
		snap.signs = readSigns(snap)
	}
	return snap
}

// forGang returns the snapshot for the gang that a status describes, after its generation has changed.
func (s *snapshot) forGang(status *v1.AscendJobStatus) *snapshot {
	next := *s
	next.Gang = s.Gang.WithWorkers(int(*status.Workers))
	next.Table = nil
	next.pods = summarizePods(next.Gang, status, s.Pods, nil)
	return &next
}

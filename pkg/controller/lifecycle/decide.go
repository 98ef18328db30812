package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// Observed is a job and all that is known about it. Decide changes none of it.
type Observed struct {
	// Gang is the job as layout.Current reads it.
	Gang       *layout.Gang
	Schedulers layout.Schedulers
	// Pods and Service are those that the job controls.
	Pods    []*corev1.Pod
	Service *corev1.Service
	// DeletedPods have the last state of the pods that have gone since the last decision. A pod that had succeeded
	// before its deletion is listed in that state too. They only add detail: a lost pod is noticed without them.
	DeletedPods []*corev1.Pod
	// EarlierDeletedPods went before that, within about the last CorrectionPeriod.
	EarlierDeletedPods []*corev1.Pod
	DeadChips          DeadChips
	// HasDeviceReports is whether a device plugin reports on the node of any pod.
	HasDeviceReports bool
	IdleChips        IdleChips
	Reports          Reports

	Gate      gate.Gate
	Scheduler gate.Scheduler
	Quotas    Quotas
	// Scaling is set for a job that has a scaling rule.
	Scaling *Scaling
	// Table is nil until the job's rank table has been computed.
	Table *ranktable.Table
	// CreateError is the last create that failed, unless one has succeeded since.
	CreateError CreateError

	Now time.Time
	// ActiveSince is the time since which the controller has run without a break. Timeouts do not count earlier time.
	ActiveSince time.Time
}

// Decision is a job's next status, and the writes that follow from it. The status must be stored before any write:
// it holds what the next decision needs to know about them.
type Decision struct {
	Status v1.AscendJobStatus
	// Events are recorded only if the status has changed, so that none is repeated.
	Events []Event
	Writes
	// Directive, if set, is for the supervisors of the gang in Status.
	Directive *heartbeat.Directive

	// Restart is the cause, if the decision restarts the job.
	Restart v1.CauseType
	// NewCause is set if the decision records or corrects the cause of the last attempt.
	NewCause bool
	// NewHang is set if the decision finds the job hung.
	NewHang bool
	// RequeueAt, if set, is when to decide again even if nothing has changed.
	RequeueAt time.Time
}

// Decide says what happens next to a job.
func Decide(observed Observed) Decision {
	snap := newSnapshot(observed)
	status := newStatusBuilder(snap.job, observed.Now)
	clock := newClock(observed)
	if awaitsRestoredStatus(snap.job, clock) {
		return status.decision(Writes{}, clock)
	}
	status.attempts.upgrade()

	var writes Writes
	if snap.job.DeletionTimestamp == nil {
		snap, writes = reconcile(snap, status, clock)
		accountForTime(snap, status, clock)
	} else {
		writes.DeletePods = evictDeletedJob(snap)
	}
	summarizeTable(snap.Table, status)
	status.ReadyPods = snap.pods.ready
	decision := status.decision(writes, clock)
	decision.Directive = directiveFor(snap, status)
	return decision
}

// reconcile runs the stages of a decision in order.
func reconcile(snap *snapshot, status *statusBuilder, clock *clock) (*snapshot, Writes) {
	wasFinished := status.isFinished()
	snap = correctStatus(snap, status)
	recordHang(snap, status, clock)

	failures := handlePodResults(snap, status, clock)
	snap = avoidNodes(snap, status, clock)
	if failures.replacesGang {
		snap = replaceAndPlaceGang(snap, status, snap.Gang.Workers())
	}

	var writes Writes
	switch {
	case status.isFinished():
		writes = cleanUp(snap, status, clock)
	case snap.invalid != nil:
		snap, writes = ensurePods(snap, status, clock)
	case !failures.pending.IsZero():
		status.setWait(failures.pending)
	default:
		snap, writes = reconcileSpec(snap, status, clock)
	}
	writes.DeletePods = slices.Concat(
		deleteFailedPods(failures.podsToReplace, status),
		writes.DeletePods,
		deleteOldPods(snap, status),
		deleteWithdrawnPods(snap, status),
		forceDeleteStuckPods(snap, clock),
	)
	writes.Probe = probeAction(snap, status)
	recordProgress(snap, status, clock)

	if status.isFinished() || writes.Reservation != gate.Delete {
		status.ObservedGeneration = snap.job.Generation
	}
	if !wasFinished {
		status.ReplicaStatuses = replicaStatuses(snap, status)
	}
	return snap, writes
}

// correctStatus adds to the status what the pods show about the past.
func correctStatus(snap *snapshot, status *statusBuilder) *snapshot {
	if statusIsBehindPods(snap, status) {
		snap = catchUp(snap, status)
		status.warnf("StatusCorrected", "the job's pods are newer than its status, which now follows them")
	}
	resetStartTimeAfterOutage(snap, status)
	recordSuccesses(snap, status)
	if last := status.attempts.last(); last != nil && traitsOf(last.Cause.Type).correctable {
		snap.policy.correctLastAttempt(snap, status)
	}
	return snap
}

// handlePodResults moves a started job between Running, Restarting, Succeeded and Failed, by the state of its pods.
func handlePodResults(snap *snapshot, status *statusBuilder, clock *clock) failureResult {
	if status.StartTime == nil || snap.invalid != nil || status.isFinished() || status.State == v1.JobSuspended {
		return failureResult{}
	}
	if succeedIfDone(snap, status, clock) || failIfPastDeadline(snap.job, status, clock) {
		return failureResult{}
	}
	if wait := waitForLeader(snap, status, clock); !wait.IsZero() {
		return failureResult{pending: wait}
	}
	return snap.policy.handleFailures(snap, status, clock)
}

// restartStages each return a restart if the gang must be replaced although no pod has failed.
var restartStages = []func(*snapshot, *statusBuilder, *clock) *plannedRestart{
	stopOnEviction,
	resizeToSpec,
	restartOnRequest,
	resizeToCapacity,
}

// reconcileSpec takes an unfinished job towards what its spec asks for.
func reconcileSpec(snap *snapshot, status *statusBuilder, clock *clock) (*snapshot, Writes) {
	snap = suspendOrResume(snap, status)
	if status.State == v1.JobSuspended {
		writes := keepSuspended(snap, status, clock)
		snap = applyPlannedRestart(snap, status, resizeToSpec(snap, status, clock))
		status.Elastic = nil
		return snap, writes
	}

	for _, stage := range restartStages {
		snap = applyPlannedRestart(snap, status, stage(snap, status, clock))
	}
	snap, writes := ensurePods(snap, status, clock)
	writes.DeletePods = hotSwitchDeletions(snap)
	writes.AnnotatePods = hotSwitchAnnotations(snap)
	return snap, writes
}

func summarizeTable(table *ranktable.Table, status *statusBuilder) {
	if table == nil {
		return
	}
	if table.Reason == ranktable.ReasonNoNPUs {
		status.RankTable = nil
		return
	}
	before := ptr.Deref(status.RankTable, v1.RankTableSummary{})
	summary := v1.RankTableSummary{
		State:         table.Status.State,
		Ranks:         table.Status.Ranks,
		DeliveryError: printable(table.Status.DeliveryError),
		SplitSuperPod: printable(table.SplitSuperPod),
	}
	if table.Completed() && before.State != summary.State {
		status.eventf("RankTableCompleted", "the rank table has %d ranks", summary.Ranks)
	}
	if summary.SplitSuperPod != "" && before.SplitSuperPod == "" {
		status.warnf("SuperPodSplit", "%s; %s", summary.SplitSuperPod, SplitSuperPodRemedy)
	}
	status.RankTable = &summary
}

package lifecycle

import (
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// schedulingRoundsTimeout allows for two rounds. A round can take over 10 seconds under load, and a change can just
// miss one.
const schedulingRoundsTimeout = 30 * time.Second

// SplitSuperPodRemedy says what to do about status.rankTable.splitSuperPod.
const SplitSuperPodRemedy = "HCCL needs each in one physical super pod; " +
	"`kubectl acjob restart` has the job placed again"

var awaitingPlacementReset = gate.Wait{
	Reason:          v1.WaitingPlacementReset,
	Message:         "waiting for Volcano to forget the job's earlier super pods",
	ConditionReason: ascend.ReasonPodGroupNotInitialized,
}

// needsNewPlacement reports whether the next gang cannot use the super pods of this one. Ascend's Volcano plugin keeps
// a job's super pods for as long as it sees the PodGroup. It would then put the new ranks of a larger job anywhere, and
// give the pods of a soft job an empty super-pod-rank. A gang that leaves a node may need another super pod.
func needsNewPlacement(snap *snapshot, status *statusBuilder, workers int) bool {
	split := status.RankTable != nil && status.RankTable.SplitSuperPod != ""
	resized := workers != snap.Gang.Workers()
	return snap.Schedulers.PlacedInSuperPods(snap.Gang) &&
		(resized || split || snap.Gang.SoftSuperPods() || leavesAvoidedNode(snap, status))
}

// resetPlacement keeps the job without a PodGroup until Volcano has had a round without it. To learn when that is, an
// empty probe is created after the PodGroup has gone. Volcano sees the two changes in order, so a phase on the probe
// proves such a round.
func resetPlacement(snap *snapshot, status *statusBuilder, clock *clock) gate.Result {
	since := status.PlacementResetTime
	switch probe := currentProbe(snap, status); {
	case since == nil:
		return gate.Result{}
	case snap.Gate.HasReservation():
		status.PlacementResetTime = status.now
		return gate.Result{Wait: awaitingPlacementReset, Action: gate.Delete}
	case probe != nil && probe.Phase != gate.Unseen || clock.reached(since.Add(schedulingRoundsTimeout)):
		status.PlacementResetTime = nil
		return gate.Result{}
	}
	return gate.Result{Wait: awaitingPlacementReset}
}

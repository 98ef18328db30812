package lifecycle

import (
	"time"
)

// A scheduling round can take over 10 seconds under load, and a change can just miss one.
const schedulingRoundsTimeout = 30 * time.Second

// SplitSuperPodRemedy is what to do about status.rankTable.splitSuperPod.
const SplitSuperPodRemedy = "HCCL needs each in one physical super pod; `kubectl acjob restart` has the job placed afresh"

const awaitingFreshPlacement = "waiting for Volcano to forget the job's earlier super pods"

// resetPlacement is called before the gang is replaced. Ascend's Volcano plugin keeps a job's super pods
// for as long as it sees the PodGroup. With those, it puts the new ranks of a larger job anywhere, and
// gives a soft job's pods an empty super-pod-rank.
func (p *pass) resetPlacement(workers int) {
	split := p.Status.RankTable != nil && p.Status.RankTable.SplitSuperPod != ""
	if p.Schedulers.PlacedInSuperPods(p.Gang) && (workers != p.Gang.Workers() || p.Gang.SoftSuperPods() || split) {
		p.Status.PlacementResetTime = &p.now
	}
}

// awaitsFreshPlacement keeps the job without a PodGroup until Volcano has had a round without it. To
// learn when that is, an empty probe is created after the PodGroup has gone. Volcano hears of the two
// in order, so a phase on the probe proves such a round.
func (p *pass) awaitsFreshPlacement() bool {
	switch since, probe := p.Status.PlacementResetTime, p.askedProbe(); {
	case since == nil:
		return false
	case p.Volcano.PodGroup != nil:
		p.Status.PlacementResetTime, p.DeletePodGroup = &p.now, true
	case probe != nil && probe.Status.Phase != "" || p.due(since.Add(schedulingRoundsTimeout)):
		p.Status.PlacementResetTime = nil
	}
	return p.Status.PlacementResetTime != nil
}

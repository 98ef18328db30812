package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

const maxDeadChipsShown = 8

func unscheduled(s *snapshot) *diagnosis {
	i := slices.IndexFunc(s.pods, isUnscheduled)
	if i < 0 {
		return nil
	}
	if found := npuShortage(s, s.waitingFor()); found != nil {
		return found
	}
	return &diagnosis{
		Cause:   CauseUnschedulable,
		Summary: "has pods that the scheduler has given no node",
		Details: append(s.waitingFor(), s.capacity.unmatchedSelectors(layout.Current(s.job))...),
		Pod:     &Pod{Name: s.pods[i].Name},
		Advice: "Compare the pods' requests, selectors and tolerations with the nodes. " +
			"The free chips may also be in different areas of a node, or in different super pods.",
	}
}

// npuShortage returns nil unless the number of free NPUs alone keeps the job from running.
func npuShortage(s *snapshot, details []string) *diagnosis {
	demands := s.demands()
	if s.capacity == nil || !s.podsKnown || len(demands) == 0 {
		return nil
	}
	if len(s.capacity.unmatchedSelectors(layout.Current(s.job))) > 0 {
		return nil
	}
	now := s.capacity.fit(demands, nil)
	if now.allPodsFit() {
		return nil
	}
	repaired := s.capacity.fit(demands, s.health.DeadChips)
	if dead := repaired.deadChips; len(dead) > 0 {
		names := strings.Join(dead[:min(len(dead), maxDeadChipsShown)], ", ")
		details = append(details, fmt.Sprintf("those nodes have %s: %s", output.Count(len(dead), "dead chip"), names))
	}
	largest := demands[0].npus
	details = append(details, fmt.Sprintf("it needs %d more %s; the nodes that it can use have %d free, of %d",
		now.needed, largest.Resource, now.free, now.total))

	found := classifyShortage(now, repaired)
	if found.Cause == CauseFragmentation {
		details = append(details, fmt.Sprintf(
			"only %d of its %d waiting pods fit: the largest needs %d on one node, and the emptiest node has %d free",
			now.fittingPods, now.pods, largest.Count, now.mostFree))
	}
	found.Details = details
	return found
}

// classifyShortage compares how the job fits now with how it would fit if the dead chips were repaired.
func classifyShortage(now, repaired fitResult) *diagnosis {
	const repair = "Repair those chips, add nodes, or make the job smaller."
	switch {
	case repaired.allPodsFit():
		return &diagnosis{
			Cause:   CauseDeviceFault,
			Summary: "does not fit, only because of dead chips",
			Advice:  repair + " `kubectl acjob doctor` gives their fault codes.",
		}
	case repaired.total >= now.needed && now.total < now.needed:
		return &diagnosis{
			Cause:   CauseDeviceFault,
			Summary: "needs more NPUs than are healthy, because some are dead",
			Advice:  "Waiting for other jobs will not help. " + repair,
		}
	case now.total < now.needed:
		return &diagnosis{
			Cause:   CauseCapacity,
			Summary: "needs more NPUs than its nodes have",
			Advice: "Waiting will not help. Make the job smaller, or add nodes. " +
				"`kubectl acjob doctor` lists the nodes that are down.",
		}
	case now.free < now.needed:
		return &diagnosis{
			Cause:   CauseCapacity,
			Summary: "needs more NPUs than are free",
			Advice: "Wait for other jobs, or make this one smaller. " +
				"Finished jobs can hold NPUs too: see status.heldNPUs.",
		}
	}
	return &diagnosis{
		Cause:   CauseFragmentation,
		Summary: "does not fit, because the free NPUs are scattered over too many nodes",
		Advice: "Wait for the small jobs that fragment the nodes, pack them onto fewer nodes, " +
			"or request fewer NPUs for each pod.",
	}
}

// demands lists the unscheduled pods by role, the largest first. It is empty unless all of them request the same kind
// of whole chip.
func (s *snapshot) demands() (demands []demand) {
	gang := layout.Current(s.job)
	scheduled := map[string]int{}
	for _, pod := range s.pods {
		if hasNode(pod) && !ascend.IsBackup(pod) {
			scheduled[pod.Labels[ascend.LabelReplicaType]]++
		}
	}
	for _, role := range gang.Roles {
		spec := &role.Template.Spec
		next := demand{spec: spec, npus: ascend.PodNPUs(spec), pods: int64(role.Replicas - scheduled[role.Label()])}
		if next.npus.Count == 0 || next.pods <= 0 {
			continue
		}
		sharesChips := gang.SoftShare() || next.npus.Kind() == ascend.DynamicVNPU
		if sharesChips || len(demands) > 0 && next.npus.Resource != demands[0].npus.Resource {
			return nil
		}
		demands = append(demands, next)
	}
	slices.SortStableFunc(demands, func(a, b demand) int { return cmp.Compare(b.npus.Count, a.npus.Count) })
	return demands
}

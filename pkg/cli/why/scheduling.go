package why

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// notScheduled applies to a job that waits for admission or for nodes. Several things can block it at once, and one
// that waiting cannot end comes first.
func notScheduled(s *snapshot) *diagnosis {
	if !s.waitsForScheduler() {
		return nil
	}
	demands := s.demands()
	found := mostSerious(queueNotOpen(s), overQueueCapability(s), nodeShortage(s, demands), overHardLimit(s))
	found = cmp.Or(found, unexplainedWait(s, demands))
	quoted := s.waitingFor()
	if s.waitsForAdmission() {
		quoted = []string{s.createdCondition().Message}
	}
	found.Details = slices.Concat(quoted, found.Details, describeUnknownNodes(demands))
	if i := slices.IndexFunc(s.pods, isUnscheduled); i >= 0 && found.Cause == CauseUnschedulable {
		found.Pod = &Pod{Name: s.pods[i].Name}
	}
	return found
}

// mostSerious returns the first diagnosis that waiting cannot end, or else the first that is not nil.
func mostSerious(candidates ...*diagnosis) *diagnosis {
	if i := slices.IndexFunc(candidates, func(d *diagnosis) bool { return d != nil && d.isFutile }); i >= 0 {
		return candidates[i]
	}
	return cmp.Or(candidates...)
}

// unexplainedWait does not say to wait, because nothing is known that would end the wait.
func unexplainedWait(s *snapshot, demands []demand) *diagnosis {
	found := &diagnosis{
		Cause:   CauseUnschedulable,
		Summary: "has pods that the scheduler has given no node",
		Advice: "Compare the pods' requests, selectors and tolerations with the nodes. " +
			"The free chips may also be in different areas of a node, or in different super pods.",
	}
	if s.waitsForAdmission() {
		found.Cause = CauseQueue
		found.Summary = fmt.Sprintf("waits in the queue %q", layout.Current(s.job).Queue())
		found.Advice = "`kubectl acjob queue` shows the jobs ahead of it. " +
			"If there are none, `kubectl acjob doctor` says whether Volcano runs."
	}
	name := s.wholeNPUResource(demands)
	if name == "" {
		return found
	}
	pods := s.podsIn(metav1.NamespaceAll)
	if s.cluster.Has(inventory.Nodes) {
		pods = podsOn(fit(demands, name, func(*inventory.Node) int64 { return 0 }).nodes)
	}
	found.Holders = slices.DeleteFunc(s.holdersOf(pods, name), func(h Holder) bool { return !isIdle(h.source) })
	if len(found.Holders) > 0 {
		found.Advice = "Finished or hung jobs hold NPUs that it may need. " +
			freeThem(found.Holders) + " " + found.Advice
	}
	return found
}

func nodeShortage(s *snapshot, demands []demand) *diagnosis {
	if !s.cluster.Has(inventory.Nodes) {
		return nil
	}
	return cmp.Or(neverFits(s, demands), npuShortage(s, demands))
}

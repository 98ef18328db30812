package why

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// suspectNodes returns the findings against the nodes on which the job runs, or on which it has failed.
func (s *snapshot) suspectNodes() []*inventory.Suspect {
	nodes := nodesOf(nil, s.pods)
	for _, attempt := range s.job.Status.Attempts {
		nodes = append(nodes, attempt.Cause.Node)
	}
	return slices.DeleteFunc(slices.Clone(s.cluster.Suspects), func(suspect *inventory.Suspect) bool {
		return !slices.Contains(nodes, suspect.Node)
	})
}

// blameSuspect adds to advice that would send the user only to the job's own log.
func (e *Explanation) blameSuspect() {
	if e.Pod != nil && (e.Cause == CausePodFailed || e.Cause == CauseHung) && e.isSuspect(e.Pod.Node) {
		e.Advice = "Other jobs have also failed on " + e.Pod.Node + ", so check that node first. " + e.Advice
	}
}

func (e Explanation) isSuspect(node string) bool {
	return slices.ContainsFunc(e.SuspectNodes, func(suspect *inventory.Suspect) bool { return suspect.Node == node })
}

func (e Explanation) describeSuspects(p *output.Page) {
	var lines []string
	for _, suspect := range e.SuspectNodes {
		lines = append(lines, suspect.String()+".", suspect.Advice())
	}
	p.Section("Its nodes that keep failing for different jobs", lines)
}

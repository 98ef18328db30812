package report

import (
	"fmt"
	"slices"

	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
)

// finding is a line at the top of the cluster's page. There is at most one of each kind, in a cluster of any size.
type finding struct {
	// Tone is a class, and Section the ID of the section with the details.
	Label, Tone, Section string
	Text                 string
	// Names are the nodes, jobs or queues. Command is for the first of them.
	Names   []string
	Command string
}

// Findings has the most urgent first.
func (p clusterPage) Findings() (findings []finding) {
	summary := p.Nodes.Summary
	add := func(applies bool, f finding) {
		if applies {
			findings = append(findings, f)
		}
	}

	suspects := finding{Label: "suspect", Tone: "bad", Section: "suspects"}
	suspects.Text = "Failures of different jobs keep beginning on " + count(len(p.Nodes.Suspects), "node")
	for i, suspect := range p.Nodes.Suspects {
		suspects.Names = append(suspects.Names, suspect.Node)
		if i == 0 && suspect.Doubt == "" && !suspect.Cordoned { // A doubt must be read before the command.
			suspects.Command = suspect.Command
		}
	}
	add(len(suspects.Names) > 0, suspects)

	hung := finding{Label: "hung", Tone: "stuck", Section: "holders"}
	hung.Text = "Hung jobs hold " + count(summary.HeldByHungJobs, "NPU")
	add(summary.HeldByHungJobs > 0, p.withHolders(hung, "why", "hung"))

	finished := finding{Label: "finished", Tone: "warn", Section: "holders"}
	finished.Text = "Finished jobs hold " + count(summary.HeldByFinishedJobs, "NPU") + " until they are deleted"
	add(summary.HeldByFinishedJobs > 0, p.withHolders(finished, "delete", "failed", "succeeded"))

	addNodes := func(label, tone, text string, applies func(nodes.Node) bool) {
		f := finding{Label: label, Tone: tone, Section: "suspects"}
		for _, node := range p.Nodes.Nodes {
			if applies(node) {
				f.Names = append(f.Names, node.Name)
			}
		}
		f.Text = text + " " + count(len(f.Names), "node")
		add(len(f.Names) > 0, f)
	}
	addNodes("dead", "bad", count(summary.Chips.Dead, "dead chip")+" on",
		func(n nodes.Node) bool { return n.Chips.Dead > 0 })
	addNodes("withheld", "warn", "The device plugin withholds "+count(summary.Chips.Withheld, "chip")+" on",
		func(n nodes.Node) bool { return n.Chips.Withheld > 0 })
	addNodes("closed", "warn", "New pods cannot go to", func(n nodes.Node) bool { return len(n.Closed) > 0 })
	addNodes("fault", "warn", "Other faults are reported on",
		func(n nodes.Node) bool { return len(n.Faults) > 0 && n.Chips.Dead+len(n.Closed) == 0 })
	addNodes("unknown", "warn", "A report or an annotation is missing or garbled on",
		func(n nodes.Node) bool { return len(n.Unknown) > 0 })

	blocked := finding{Label: "queue", Tone: "warn", Section: "queue", Text: "Jobs wait in a queue that is not open"}
	for _, q := range p.Queue.Queues {
		if q.TotalWaiting > 0 && q.State != string(scheduling.QueueStateOpen) && q.State != queue.StateUnknown {
			blocked.Names = append(blocked.Names, q.Name)
		}
	}
	add(len(blocked.Names) > 0, blocked)
	return findings
}

// withHolders names the holders that have one of the marks. verb is a command of the plugin.
func (p clusterPage) withHolders(f finding, verb string, marks ...string) finding {
	for _, holder := range p.Nodes.Holders {
		if !slices.Contains(marks, holder.Mark) {
			continue
		}
		if f.Names = append(f.Names, holder.String()); f.Command == "" {
			f.Command = fmt.Sprintf("kubectl acjob %s -n %s %s", verb, holder.Namespace, holder.Name)
		}
	}
	return f
}

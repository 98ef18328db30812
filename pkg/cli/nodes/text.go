package nodes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

const (
	// maxUnfolded is the size of a cluster up to which every node has its own line.
	maxUnfolded = 100
	// maxListed limits the holders and suspects in a larger cluster.
	maxListed = 20
)

// Describe implements output.Result. The summary comes last, where it stays on the screen.
func (v View) Describe(p *output.Page) {
	folds := !v.showsAll && len(v.Nodes) > maxUnfolded
	v.describeNodes(p, folds)

	var holders, suspects, largest []string
	for _, holder := range v.Holders {
		holders = append(holders, fmt.Sprintf("%9s on %-9s  %s",
			output.Count(holder.NPUs, "NPU"), output.Count(holder.Nodes, "node"), marked(holder.Workload, holder.Mark)))
	}
	for _, suspect := range v.Suspects {
		suspects = append(suspects, suspect.String(), "  > "+suspect.Advice())
	}
	if folds {
		holders = firstLines(holders, 1)
		suspects = firstLines(suspects, 2)
	}
	for _, job := range v.LargestJobs {
		largest = append(largest, job.Hardware()+": "+job.Size())
	}
	p.Section("Holders", holders)
	if len(v.Nodes) > 0 {
		p.Section("Cluster", v.Summary.lines())
	}
	p.Section("Largest job that could start now, by free NPUs", largest)
	p.Section("Suspect nodes", suspects)
	p.Section("Could not read", v.Unknown)
}

func firstLines(lines []string, linesPerEntry int) []string {
	if more := len(lines)/linesPerEntry - maxListed; more > 0 {
		return append(lines[:maxListed*linesPerEntry], fmt.Sprintf("and %d more; --all shows them", more))
	}
	return lines
}

func (v View) describeNodes(p *output.Page, folds bool) {
	switch {
	case len(v.Nodes) == 0 && len(v.Unknown) > 0:
		p.Linef("No node with NPUs could be read.")
		return
	case len(v.Nodes) == 0:
		p.Linef("No node has NPUs.")
		return
	}
	bySuperPod := map[int][]Node{}
	for _, node := range v.Nodes {
		bySuperPod[node.SuperPod] = append(bySuperPod[node.SuperPod], node)
	}
	var symbols strings.Builder
	for _, superPod := range v.SuperPods {
		nodes := bySuperPod[superPod.ID]
		if len(nodes) == 0 {
			continue
		}
		if superPod.ID != inventory.NoSuperPod {
			p.Linef("Super pod %d: %s, %s", superPod.ID, output.Count(superPod.Nodes, "node"), superPod.Chips)
		} else if len(v.SuperPods) > 1 {
			p.Linef("Outside super pods: %s, %s", output.Count(superPod.Nodes, "node"), superPod.Chips)
		}
		rows := v.rows(nodes, folds)
		printRows(p, rows)
		for _, row := range rows {
			symbols.WriteString(row.chipMap)
		}
		p.Linef("")
	}
	var meanings []string
	for _, entry := range legend {
		if strings.IndexByte(symbols.String(), entry.symbol) >= 0 {
			meanings = append(meanings, string(entry.symbol)+" "+entry.meaning)
		}
	}
	if len(meanings) > 0 {
		p.Linef("Map:  %s", strings.Join(meanings, "   "))
	}
	if folds {
		p.Linef("Similar nodes share a line. Add --all, or name some nodes, to see each one.")
	}
}

func printRows(p *output.Page, rows []row) {
	const maxMapWidth = 32
	nameWidth, mapWidth := 0, 0
	for _, r := range rows {
		nameWidth = max(nameWidth, len(r.name))
		mapWidth = min(max(mapWidth, len(r.chipMap)), maxMapWidth)
	}
	for _, r := range rows {
		line := fmt.Sprintf("  %-*s  %-*s  %s", nameWidth, r.name, mapWidth, r.chipMap, r.text)
		p.Linef("%s", strings.TrimRight(line, " "))
		for _, note := range r.notes {
			p.Linef("  %*s  > %s", nameWidth, "", note)
		}
	}
}

// String leaves out the unusual states that no chip is in.
func (c Counts) String() string {
	text := fmt.Sprintf("%s: %d free, %d held", output.Count(c.Total, "NPU"), c.Free, c.Held)
	for i, count := range []int{c.Dead, c.Withheld, c.Unknown} {
		if count > 0 {
			text += fmt.Sprintf(", %d %s", count, []string{"dead", "withheld", "unknown"}[i])
		}
	}
	return text
}

func (s Summary) lines() []string {
	lines := []string{output.Count(s.Nodes, "node") + ", " + s.Chips.String()}
	add := func(npus int64, what string) {
		if npus > 0 {
			lines = append(lines, output.Count(npus, "NPU")+" "+what)
		}
	}
	add(int64(s.FreeOnClosedNodes), "free on nodes that are cordoned, tainted, not ready or unhealthy")
	add(s.HeldByFinishedJobs, "held by finished jobs; delete such a job to free them")
	add(s.HeldByHungJobs, "held by hung jobs")
	if s.UnknownNodes > 0 {
		lines = append(lines, output.Count(s.UnknownNodes, "node")+" unknown, for a garbled or missing report")
	}
	return lines
}

func marked(workload inventory.Workload, mark string) string {
	if mark == "" {
		return workload.String()
	}
	return workload.String() + " (" + mark + ")"
}

func hasMark(node Node) bool {
	return slices.ContainsFunc(node.Holders, func(h Holding) bool { return h.Mark != "" })
}

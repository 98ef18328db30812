package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// row is one node, or several similar ones.
type row struct {
	name, chipMap, text string
	notes               []string
}

// likeness is what the nodes of one row have in common.
type likeness struct {
	hasFree, hasHeld, hasUnknown bool
	// isNotable is true of a node that someone on call would look for.
	isNotable bool
	notes     string
}

// These are the most nodes that keep their own lines, although they are alike.
const maxPlainAlike, maxNotableAlike = 2, 16

// rows returns the lines for the nodes of one super pod.
func (v View) rows(nodes []Node, folds bool) (rows []row) {
	own := make([]row, len(nodes))
	keys := make([]likeness, len(nodes))
	alike := map[likeness][]Node{}
	for i, node := range nodes {
		if folds && len(failedJobs(node)) == 1 {
			node.Failures = nil // A large cluster has hundreds of these, and they say little about the node.
		}
		own[i] = row{name: node.Name, chipMap: node.Map, text: describeHoldings(node.Holders), notes: v.notes(node)}
		keys[i] = likeness{
			hasFree: node.Chips.Free > 0, hasHeld: node.Chips.Held > 0, hasUnknown: node.Chips.Unknown > 0,
			notes: strings.Join(own[i].notes, "\n"),
			isNotable: len(own[i].notes) > 0 || hasMark(node) || node.Chips.Dead+node.Chips.Withheld > 0 ||
				v.isNarrowed && len(node.Holders) > 0,
		}
		alike[keys[i]] = append(alike[keys[i]], node)
	}
	for i, key := range keys {
		group := alike[key]
		isSmall := len(group) <= maxPlainAlike || key.isNotable && len(group) <= maxNotableAlike
		switch {
		case !folds || nodes[i].Suspect || isSmall:
			rows = append(rows, own[i])
		case group[0].Name == nodes[i].Name:
			rows = append(rows, foldedRow(group, own[i].notes))
		}
	}
	return rows
}

func foldedRow(nodes []Node, notes []string) row {
	var chips Counts
	holders := sets.New[string]()
	for _, node := range nodes {
		chips.add(node.Chips)
		for _, holding := range node.Holders {
			holders.Insert(marked(holding.Workload, holding.Mark))
		}
	}
	folded := row{name: fmt.Sprintf("%s and %d more", nodes[0].Name, len(nodes)-1), text: chips.String(), notes: notes}
	chipMap := withoutLetters(nodes[0].Map)
	if !slices.ContainsFunc(nodes, func(node Node) bool { return withoutLetters(node.Map) != chipMap }) {
		folded.chipMap = chipMap
	}
	if holders.Len() > 2 {
		folded.text += fmt.Sprintf("; %d holders", holders.Len())
	} else if holders.Len() > 0 {
		folded.text += "; " + strings.Join(sets.List(holders), ", ")
	}
	return folded
}

func describeHoldings(holdings []Holding) string {
	texts := make([]string, len(holdings))
	for i, holding := range holdings {
		texts[i] = holding.Letter + " " + marked(holding.Workload, holding.Mark)
		if len(holding.Chips) < holding.NPUs {
			texts[i] += " (chip numbers not known)"
		}
	}
	return strings.Join(texts, ", ")
}

// notes returns a line for each thing that is wrong with a node.
func (v View) notes(node Node) (notes []string) {
	const maxNotes = 3
	add := func(prefix string, lines []string) {
		if more := len(lines) - maxNotes; more > 1 && !v.isDetailed {
			lines = append(slices.Clone(lines[:maxNotes]), fmt.Sprintf("%d more; name this node to see them", more))
		}
		for _, line := range lines {
			notes = append(notes, prefix+line)
		}
	}
	if len(node.Closed) > 0 {
		notes = append(notes, strings.Join(node.Closed, ", "))
	}
	add("unknown: ", node.Unknown)
	faults := make([]string, len(node.Faults))
	for i, fault := range node.Faults {
		faults[i] = cmp.Or(fault.Device, "the node") + ": " + fault.Details()
	}
	add("fault: ", faults)
	if len(node.Failures) > 0 {
		notes = append(notes, summarizeFailures(node))
	}
	if v.isDetailed {
		for _, failure := range node.Failures {
			ago := duration.HumanDuration(max(v.Time.Sub(failure.Time.Time), 0))
			notes = append(notes, fmt.Sprintf("  %s ago: %s", ago, describeFailure(failure)))
		}
	}
	return notes
}

func failedJobs(node Node) sets.Set[inventory.Workload] {
	jobs := sets.New[inventory.Workload]()
	for _, failure := range node.Failures {
		jobs.Insert(failure.Workload())
	}
	return jobs
}

func summarizeFailures(node Node) string {
	jobs, elsewhere := node.Failures[0].Workload().String(), 0
	if count := len(failedJobs(node)); count > 1 {
		jobs = output.Count(count, "job")
	}
	for _, failure := range node.Failures {
		if failure.Blame == v1.BlamePod {
			elsewhere++
		}
	}
	text := fmt.Sprintf("%s of %s began here", output.Count(len(node.Failures), "failure"), jobs)
	if elsewhere > 0 {
		text += fmt.Sprintf("; %d also happened on other nodes", elsewhere)
	}
	if node.Suspect {
		text = "SUSPECT: " + text
	}
	return text
}

func describeFailure(failure inventory.Failure) string {
	details := []string{failure.Workload().String(), "pod " + cmp.Or(failure.Pod, "not known")}
	if failure.Type != "" {
		details = append(details, string(failure.Type))
	}
	if failure.Reason != "" && failure.Reason != "Error" && failure.Reason != string(failure.Type) {
		details = append(details, failure.Reason)
	}
	if failure.ExitCode != 0 {
		details = append(details, fmt.Sprint("exit code ", failure.ExitCode))
	}
	if failure.Blame == v1.BlamePod {
		details = append(details, "also on another node")
	}
	return strings.Join(details, ", ")
}

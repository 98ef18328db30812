package why

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// RecurringNode is a node on which more than one failure began.
type RecurringNode struct {
	Node     string `json:"node"`
	Attempts int    `json:"attempts"`
}

// recurringNodes returns the node with the most failures first.
func recurringNodes(attempts []v1.Attempt) (nodes []RecurringNode) {
	for _, attempt := range attempts {
		node := attempt.Cause.Node
		if i := slices.IndexFunc(nodes, func(seen RecurringNode) bool { return seen.Node == node }); i >= 0 {
			nodes[i].Attempts++
		} else if node != "" {
			nodes = append(nodes, RecurringNode{Node: node, Attempts: 1})
		}
	}
	slices.SortStableFunc(nodes, func(a, b RecurringNode) int { return b.Attempts - a.Attempts })
	return slices.DeleteFunc(nodes, func(node RecurringNode) bool { return node.Attempts < 2 })
}

func (e Explanation) describeHistory(p *output.Page) {
	var lines []string
	for _, attempt := range e.Attempts {
		ended := output.Time(attempt.EndTime)
		if attempt.StartTime != nil {
			ended += fmt.Sprint(", after ", attempt.EndTime.Sub(attempt.StartTime.Time))
		}
		cause := lifecycle.Describe(attempt.Cause)
		if attempt.Cause.Type == v1.CauseHung {
			cause = string(v1.CauseHung) + ": " + cause
		}
		action := string(attempt.Action)
		if attempt.InPlace {
			action += " in place"
		}
		lines = append(lines, fmt.Sprintf("%d (%s) %s: %s", attempt.Number, ended, action, cause))
		for _, fault := range attempt.Cause.Faults {
			lines = append(lines, "  reported at the time: "+fault)
		}
	}
	for _, node := range e.RecurringNodes {
		if e.isSuspect(node.Node) {
			continue // That finding has more evidence, and its own advice.
		}
		const format = "%d of the last %d attempts ended with a failure that began on %s. " +
			"Unless the training process caused those failures, try `kubectl cordon %[3]s`."
		lines = append(lines, fmt.Sprintf(format, node.Attempts, len(e.Attempts), node.Node))
	}
	if len(e.AvoidedNodes) > 0 && e.State != v1.JobSucceeded && e.State != v1.JobFailed {
		lines = append(lines, "New pods of the job keep off "+strings.Join(e.AvoidedNodes, ", ")+".")
	}
	if last := e.lastFailure; last != nil {
		const format = "For the end of a log, try `kubectl acjob logs %s --attempt %d`."
		lines = append(lines, fmt.Sprintf(format, e.Job, last.Number))
	}
	p.Section("Attempts that have ended", lines)
}

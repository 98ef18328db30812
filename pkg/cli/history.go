package cli

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// RecurringNode is a node on which the first pod to fail was, more than once.
type RecurringNode struct {
	Node     string `json:"node"`
	Attempts int    `json:"attempts"`
}

// recurringNodes returns the most frequent first.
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

func (e Explanation) describeHistory(p *page) {
	var lines []string
	for _, attempt := range e.Attempts {
		ended := attempt.EndTime.UTC().Format(time.RFC3339)
		if attempt.StartTime != nil {
			ended += fmt.Sprint(", after ", attempt.EndTime.Sub(attempt.StartTime.Time))
		}
		lines = append(lines, fmt.Sprintf("%d (%s) %s: %s", attempt.Number, ended, attempt.Action, lifecycle.Describe(attempt.Cause)))
		for _, fault := range attempt.Cause.Faults {
			lines = append(lines, "  reported at the time: "+fault)
		}
	}
	for _, node := range e.RecurringNodes {
		lines = append(lines, fmt.Sprintf("%s keeps coming back: it had the first pod to fail in %d of these %d. If the program is not to blame, try `kubectl cordon %[1]s`.",
			node.Node, node.Attempts, len(e.Attempts)))
	}
	p.section("Attempts that have ended", lines)
}

func (e *evidence) suspended() *diagnosis {
	if stateOf(e.job) != v1.JobSuspended {
		return nil
	}
	return &diagnosis{
		Cause: CauseSuspended, Summary: "is suspended", Details: e.waitingFor(),
		Advice: "Unless a queueing system such as Kueue holds it, run `kubectl acjob resume " + e.job.Name + "`.",
	}
}

// betweenAttempts knows a restart that has yet to make its pods.
func (e *evidence) betweenAttempts() *diagnosis {
	status := &e.job.Status
	// Once the old pods have gone, the job may wait for room or quota like a new one.
	blocked := status.WaitingFor != "" && status.WaitingFor == e.obstacle().Message || e.awaitsAdmission() && len(e.pods) == 0
	// A job without a failurePolicy is Running during a back-off, if any of its pods is.
	restarts := stateOf(e.job) == v1.JobRestarting || status.WaitingReason == v1.WaitingBackOff
	if !restarts || status.AttemptStartTime != nil || blocked {
		return nil
	}
	return &diagnosis{
		Cause: CauseRestarting, Summary: "is between two attempts", Details: e.waitingFor(),
		Advice: "Wait. A pod on a lost node goes only when the node is back or is deleted, or after spec.failurePolicy.terminationTimeoutSeconds.",
	}
}

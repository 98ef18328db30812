package queue

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// maxMessageRunes keeps a row short. A scheduler's message can name hundreds of nodes. The usual one, which
// ends with the number of free NPUs, must fit.
const maxMessageRunes = 100

// Describe implements output.Result.
func (v View) Describe(p *output.Page) {
	if len(v.Queues) == 0 {
		p.Linef("No queue is known.")
	}
	listed := len(v.NotQueued)
	for i, q := range v.Queues {
		if i > 0 {
			p.Linef("")
		}
		p.Linef("%s", q.headline())
		for _, line := range v.table(q.Waiting) {
			p.Linef("  %s", line)
		}
		listed += len(q.Waiting)
	}
	for _, q := range v.Kueue {
		p.Section(fmt.Sprintf("Waiting for Kueue, in the LocalQueue %s/%s", q.Namespace, q.Name), v.table(q.Waiting))
		listed += len(q.Waiting)
	}
	p.Section("Waiting, but with no place in a queue now", v.table(v.NotQueued))
	p.Section("Could not be read", v.Unknown)
	if len(v.Notes) > 0 || listed > 0 {
		p.Linef("")
	}
	for _, note := range v.Notes {
		p.Linef("%s", note)
	}
	if listed > 0 {
		p.Linef("`kubectl acjob why -n NAMESPACE JOB` says who holds what a job needs, and whether waiting can help.")
	}
}

func (q Queue) headline() string {
	var parts []string
	switch q.State {
	case StateMissing:
		parts = []string{"does not exist, so nothing in it can start"}
	case StateUnknown:
		parts = []string{"state unknown"}
	case stateOpen:
		parts = []string{q.State}
	default:
		parts = []string{q.State + ", so nothing in it can start"}
	}
	if q.Priority != 0 {
		parts = append(parts, fmt.Sprint("priority ", q.Priority))
	}
	for _, use := range q.Use {
		parts = append(parts, use.String())
	}
	waiting := fmt.Sprint(q.TotalWaiting, " waiting")
	if len(q.Waiting) < q.TotalWaiting {
		waiting += fmt.Sprintf(", %d listed", len(q.Waiting))
	}
	return fmt.Sprintf("Queue %s: %s", q.Name, strings.Join(append(parts, waiting), "; "))
}

func (u Use) String() string {
	switch {
	case u.Used == nil:
		return fmt.Sprintf("uses an unknown part of %s %s", u.Capability, u.Resource)
	case u.Capability == nil:
		return fmt.Sprintf("uses %s %s, with no limit", u.Used, u.Resource)
	}
	return fmt.Sprintf("uses %s of %s %s", u.Used, u.Capability, u.Resource)
}

func (v View) table(entries []Entry) []string {
	if len(entries) == 0 {
		return nil
	}
	rows := [][]string{{"#", "JOB", "PRIORITY", "PODS", "NPUS", "AGE", "ADMITTED", "REASON"}}
	for _, e := range entries {
		position, pods, admitted := "-", fmt.Sprint(e.Pods), "-"
		if e.Position > 0 {
			position, admitted = fmt.Sprint(e.Position), "no"
		}
		if e.Admitted {
			admitted = "yes"
		}
		if e.ScheduledPods > 0 {
			pods += fmt.Sprintf(" (%d scheduled)", e.ScheduledPods)
		}
		age := max(v.Time.Sub(e.CreationTime.Time), 0) // The user's clock can be behind the cluster's.
		rows = append(rows, []string{
			position, inventory.Workload{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}.String(), e.priority(),
			pods, fmt.Sprint(e.NPUs), duration.HumanDuration(age), admitted, e.reason(),
		})
	}
	return output.Table(rows)
}

func (e Entry) priority() string {
	text := "?"
	if e.Priority != nil {
		text = fmt.Sprint(*e.Priority)
	} else if e.Queue == "" {
		text = "-"
	}
	if e.PriorityClass != "" {
		text += " (" + e.PriorityClass + ")"
	}
	return text
}

func (e Entry) reason() string {
	text, limit := e.Message, maxMessageRunes
	if rest, isKueues := strings.CutPrefix(text, "Kueue's queue "); isKueues {
		// The heading names the queue. Kueue says what is missing only at the end of its message.
		_, text, _ = strings.Cut(rest, ": ")
		limit *= 2
	}
	message := []rune(text)
	if len(message) > limit {
		message = append(message[:limit], '…')
	}
	return strings.TrimSuffix(e.Reason+": "+string(message), ": ")
}

package report

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/usage"
)

// clusterPage adds to the cluster's report what only the page needs.
type clusterPage struct{ *Cluster }

// A long table shows its first rows, has more behind a click, and leaves the rest to a command.
const shownRows, maxRows, maxWaitingRows = 10, 200, 2000

type table[T any] struct {
	Shown, Folded []T
	Omitted       int
}

func newTable[T any](rows []T, limit int) table[T] {
	kept := min(len(rows), limit)
	shown := min(kept, shownRows)
	if kept <= shownRows*3/2 {
		shown = kept // A few more rows are less trouble than a click.
	}
	return table[T]{Shown: rows[:shown], Folded: rows[shown:kept], Omitted: len(rows) - kept}
}

func (p clusterPage) HasNodes() bool { return p.hasNodes }

// holder is a row of the table of holders. Its bar compares it with the largest.
type holder struct {
	nodes.Holder
	Bar []segment
}

func (p clusterPage) Holders() table[holder] {
	var largest int64
	for _, h := range p.Nodes.Holders {
		largest = max(largest, h.NPUs)
	}
	rows := make([]holder, len(p.Nodes.Holders))
	for i, h := range p.Nodes.Holders {
		rows[i] = holder{h, []segment{newSegment("running", 0, float64(h.NPUs), float64(largest), "")}}
	}
	return newTable(rows, maxRows)
}

func (p clusterPage) Suspects() table[*inventory.Suspect] { return newTable(p.Nodes.Suspects, maxRows) }

func (p clusterPage) Namespaces() table[usage.Row] { return newTable(p.Usage.Rows, maxRows) }

// Troubled has the nodes that the map marks. Suspects come first. Those that have only had a failure come last.
func (p clusterPage) Troubled() table[chipNode] {
	var suspects, troubled, others []chipNode
	for i := range p.Nodes.Nodes {
		switch node := (chipNode{&p.Nodes.Nodes[i]}); {
		case node.Suspect:
			suspects = append(suspects, node)
		case node.HasProblem():
			troubled = append(troubled, node)
		case len(node.Failures) > 0:
			others = append(others, node)
		}
	}
	return newTable(slices.Concat(suspects, troubled, others), maxRows)
}

// Waiting counts all that wait in a queue.
func (p clusterPage) Waiting() (total int) {
	for _, q := range p.Queue.Queues {
		total += q.TotalWaiting
	}
	for _, q := range p.Queue.Kueue {
		total += len(q.Waiting)
	}
	return total
}

// entry is a row of a queue's table.
type entry struct {
	queue.Entry
	Age string
}

func (p clusterPage) Entries(waiting []queue.Entry) table[entry] {
	rows := make([]entry, len(waiting))
	for i, e := range waiting {
		rows[i] = entry{e, between(e.CreationTime, p.Time)}
	}
	// All tables share the limit, so that a cluster with many long queues has a small report too.
	all := max(p.Waiting()+len(p.Queue.NotQueued), 1)
	return newTable(rows, max(maxWaitingRows*len(rows)/all, shownRows))
}

// UseBar needs a use with a capability.
func (clusterPage) UseBar(use queue.Use) []segment {
	if use.Used == nil {
		return []segment{newSegment("unknown", 0, 1, 1, "")}
	}
	used, capability := use.Used.AsApproximateFloat64(), use.Capability.AsApproximateFloat64()
	return []segment{newSegment("running", 0, used, capability, "")}
}

// LossBar compares a loss with the largest.
func (p clusterPage) LossBar(loss usage.Loss) []segment {
	return []segment{newSegment("lost", 0, float64(loss.NPUSeconds), float64(p.Usage.Lost[0].NPUSeconds), "")}
}

// LostSeconds is the hung and the restarting time.
func (p clusterPage) LostSeconds() int64 {
	return p.Usage.Total.NPUSeconds.Hung + p.Usage.Total.NPUSeconds.Restarting
}

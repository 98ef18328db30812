package queue

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// Parts are what Build needs of a cluster.
var Parts = []inventory.Part{
	inventory.Pods, inventory.Jobs, inventory.Queues, inventory.PodGroups, inventory.PriorityClasses,
}

// Build orders everything that waits, and lists what is in the cluster's scope.
func Build(c *inventory.Cluster) View {
	view := View{Time: metav1.NewTime(c.Time), Queues: []Queue{}, NotQueued: []Entry{}}
	queues := map[string]*Queue{}
	pods := PodsByQueue(c)
	for _, q := range c.Queues {
		queues[q.Name] = &Queue{
			Name: q.Name, State: cmp.Or(string(q.Status.State), StateUnknown), Priority: q.Spec.Priority,
			Weight: q.Spec.Weight, Use: UseOf(c, q, pods[q.Name]), Waiting: []Entry{},
		}
	}

	var queued, inKueue []*waiter
	for _, w := range findWaiters(c) {
		switch {
		case w.group != nil:
			queued = append(queued, w)
		case !w.inScope:
		case w.localQueue != "":
			inKueue = append(inKueue, w)
		default:
			view.NotQueued = append(view.NotQueued, w.Entry)
		}
	}
	view.Kueue = byLocalQueue(inKueue)
	slices.SortStableFunc(view.NotQueued, compareAges)
	slices.SortFunc(queued, compareWaiters)
	for _, w := range queued {
		if queues[w.Queue] == nil {
			queues[w.Queue] = &Queue{Name: w.Queue, State: StateUnknown, Use: []Use{}, Waiting: []Entry{}}
			if c.Has(inventory.Queues) {
				queues[w.Queue].State = StateMissing
			}
		}
		queues[w.Queue].add(w)
	}

	for _, name := range slices.Sorted(maps.Keys(queues)) {
		view.Queues = append(view.Queues, *queues[name])
	}
	slices.SortStableFunc(view.Queues, func(a, b Queue) int { return cmp.Compare(b.Priority, a.Priority) })
	view.Notes = notesOn(c, view.Queues)
	if len(view.Kueue) > 0 {
		view.Notes = append(view.Notes, "Kueue's queues list only AscendJobs, oldest first. "+
			"Kueue's own order also depends on priorities and on its other workloads.")
	}
	for _, gap := range c.Gaps {
		if slices.Contains(Parts, gap.Part) {
			view.Unknown = append(view.Unknown, gap.String())
		}
	}
	return view
}

func compareAges(a, b Entry) int { return a.CreationTime.Compare(b.CreationTime.Time) }

func byLocalQueue(waiters []*waiter) (queues []LocalQueue) {
	slices.SortStableFunc(waiters, func(a, b *waiter) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.localQueue, b.localQueue),
			compareAges(a.Entry, b.Entry))
	})
	for i, w := range waiters {
		if i == 0 || w.Namespace != waiters[i-1].Namespace || w.localQueue != waiters[i-1].localQueue {
			queues = append(queues, LocalQueue{Namespace: w.Namespace, Name: w.localQueue})
		}
		last := &queues[len(queues)-1]
		last.Waiting = append(last.Waiting, w.Entry)
	}
	return queues
}

func (q *Queue) add(w *waiter) {
	q.TotalWaiting++
	w.Position = q.TotalWaiting
	if q.isNotOpen() {
		w.Reason = string(v1.WaitingQueueNotOpen)
	}
	if w.inScope {
		q.Waiting = append(q.Waiting, w.Entry)
	}
}

func (q *Queue) isNotOpen() bool { return q.State != stateOpen && q.State != StateUnknown }

func notesOn(c *inventory.Cluster, queues []Queue) []string {
	busyQueues := 0
	for _, q := range queues {
		busyQueues += min(q.TotalWaiting, 1)
	}
	notes := []string{}
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{busyQueues > 0, "The order is Volcano's as far as it can be known: admitted jobs first, then by priority, " +
			"then by age. It assumes the scheduler's configuration that MindCluster ships."},
		{busyQueues > 0, "Volcano passes over a job that does not fit, so a later job can start first."},
		{busyQueues > 1, "Among queues, Volcano tries the highest priority first, " +
			"and then the queue that has used the least of its share."},
		{busyQueues > 0 && !c.Has(inventory.PriorityClasses), "The priorities are unknown, so the order ignores them."},
		{!c.Has(inventory.PodGroups), "Some PodGroups could not be read, so other workloads may be ahead."},
		{busyQueues > 0 && !c.Scope.IsAll() && c.Has(inventory.PodGroups),
			"Positions and use also count what -n or -l leave out."},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return notes
}

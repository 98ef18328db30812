package queue

import (
	"cmp"
	"strconv"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// waiter is an Entry with what decides its position.
type waiter struct {
	Entry
	// group is nil for a job that has no place in a queue.
	group    *scheduling.PodGroup
	heldNPUs int64
	inScope  bool
	// localQueue is set for a job that waits for Kueue.
	localQueue string
}

// compareWaiters follows the plugins of the scheduler's configuration that MindCluster ships, in their order.
func compareWaiters(a, b *waiter) int {
	return cmp.Or(
		// The round that admits a job also gives the free chips to the jobs that have their pods already.
		trueFirst(a.Admitted, b.Admitted),
		// The plugin gang, and then Ascend's, prefer a PodGroup that has no more pods than its minimum.
		cmp.Compare(a.completeness(), b.completeness()),
		cmp.Compare(a.dequeues(), b.dequeues()),
		cmp.Compare(ptr.Deref(b.Priority, 0), ptr.Deref(a.Priority, 0)),
		// The plugin drf compares shares of each job's scarcest resource. That is taken to be NPUs.
		cmp.Compare(a.heldNPUs, b.heldNPUs),
		a.CreationTime.Compare(b.CreationTime.Time),
		cmp.Compare(a.group.Namespace+"/"+a.group.Name, b.group.Namespace+"/"+b.group.Name),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (w *waiter) completeness() int { return cmp.Compare(w.ScheduledPods, int(w.group.Spec.MinMember)) }

func (w *waiter) dequeues() int {
	count, _ := strconv.Atoi(w.group.Annotations[ascend.AnnotationDequeues]) // Most PodGroups do not have it.
	return count
}

// setPriority ignores the classes of pods, as Volcano does. A class that does not exist counts as the default one.
func (e *Entry) setPriority(c *inventory.Cluster, className string) {
	if !c.Has(inventory.PriorityClasses) {
		e.PriorityClass = className
		return
	}
	found := &schedulingv1.PriorityClass{}
	for _, class := range c.PriorityClasses {
		if class.Name == className {
			found = class
			break
		}
		if class.GlobalDefault {
			found = class
		}
	}
	e.Priority = ptr.To(found.Value)
	e.PriorityClass = found.Name
}

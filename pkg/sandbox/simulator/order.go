package simulator

import (
	"cmp"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// sortGroups puts PodGroups in Volcano's order: by the priority of their queue, their own priority, and their age.
// Volcano also prefers the queue that has used the least of its share, which is not simulated.
func (s *scheduler) sortGroups(groups []*scheduling.PodGroup) {
	// Listers read from memory, and do not fail.
	classes, _ := s.priorityClasses.List(labels.Everything())
	queues, _ := s.queues.List(labels.Everything())
	ofQueue := map[string]int32{}
	for _, queue := range queues {
		ofQueue[queue.Name] = queue.Spec.Priority
	}
	slices.SortFunc(groups, func(a, b *scheduling.PodGroup) int {
		return cmp.Or(
			cmp.Compare(ofQueue[b.Spec.Queue], ofQueue[a.Spec.Queue]),
			cmp.Compare(priorityOf(b, classes), priorityOf(a, classes)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name),
		)
	})
}

// priorityOf gives the default priority to a PodGroup whose class does not exist.
func priorityOf(group *scheduling.PodGroup, classes []*schedulingv1.PriorityClass) (priority int32) {
	for _, class := range classes {
		if class.Name == group.Spec.PriorityClassName {
			return class.Value
		}
		if class.GlobalDefault {
			priority = class.Value
		}
	}
	return priority
}

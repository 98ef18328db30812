package queue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// PodsByQueue returns the pods that hold NPUs, by the name of their queue. It leaves out those of an unknown queue.
func PodsByQueue(c *inventory.Cluster) map[string][]*inventory.Pod {
	queues := make(map[cache.ObjectName]string, len(c.PodGroups))
	// Jobs only stand in for PodGroups that could not be read. Volcano counts a pod without a PodGroup in no queue.
	if !c.Has(inventory.PodGroups) {
		for _, job := range c.Jobs {
			if !jobstatus.IsFinished(job) {
				queues[cache.NewObjectName(job.Namespace, layout.PodGroupName(job))] = layout.Current(job).Queue()
			}
		}
	}
	for _, group := range c.PodGroups {
		queues[cache.MetaObjectToName(group)] = queueOf(group)
	}
	pods := map[string][]*inventory.Pod{}
	for _, holder := range c.Holders {
		for _, pod := range holder.Pods {
			if queue, ok := queues[cache.NewObjectName(holder.Namespace, pod.PodGroup)]; ok {
				pods[queue] = append(pods[queue], pod)
			}
		}
	}
	return pods
}

// UseOf compares a queue's use with its capability. pods are its entry of PodsByQueue. NPUs are counted from them if
// they are complete, because a queue's status is only as new as the scheduler's last round.
func UseOf(c *inventory.Cluster, queue *scheduling.Queue, pods []*inventory.Pod) []Use {
	isCounted := c.Has(inventory.Pods, inventory.PodGroups)
	names := sets.KeySet(queue.Spec.Capability)
	counts := map[corev1.ResourceName]int64{}
	if isCounted {
		for _, pod := range pods {
			counts[pod.Request.Resource] += pod.Request.Count
			names.Insert(pod.Request.Resource)
		}
	} else {
		for name, amount := range queue.Status.Allocated {
			if isNPU(name) && !amount.IsZero() {
				names.Insert(name)
			}
		}
	}

	uses := []Use{}
	for name := range names {
		use := Use{Resource: name}
		if limit, ok := queue.Spec.Capability[name]; ok {
			use.Capability = &limit
		}
		if isCounted && isNPU(name) {
			use.Used = resource.NewQuantity(counts[name], resource.DecimalSI)
		} else if len(queue.Status.Allocated) > 0 { // Volcano always writes at least CPU and memory.
			used := queue.Status.Allocated[name]
			use.Used = &used
		}
		uses = append(uses, use)
	}
	slices.SortFunc(uses, func(a, b Use) int {
		return cmp.Or(trueFirst(isNPU(a.Resource), isNPU(b.Resource)), cmp.Compare(a.Resource, b.Resource))
	})
	return uses
}

func isNPU(name corev1.ResourceName) bool { return ascend.KindOf(name) != ascend.NotNPU }

package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

const (
	waitingIsFutile = "Waiting will not help. "
	seeNodes        = " `kubectl acjob nodes` shows which nodes take no pods."
)

// neverFits applies to a job that would not fit even on empty nodes. Whole NPUs are counted in npuShortage.
func neverFits(s *snapshot, demands []demand) *diagnosis {
	if len(s.cluster.Nodes) == 0 {
		return nil
	}
	names := sets.New[corev1.ResourceName]()
	for _, d := range demands {
		names.Insert(d.resources()...)
		if found := cmp.Or(noUsableNode(d), podTooLarge(s.cluster, d)); found != nil {
			found.isFutile = true
			return found
		}
	}
	for _, name := range sets.List(names.Delete(s.wholeNPUResource(demands))) {
		empty := fit(demands, name, func(node *inventory.Node) int64 { return sizeOf(node, name) })
		if !empty.allPodsFit() {
			const format = "it needs %s %s; even when empty, the nodes that it can use have %s, and hold %d of its %s"
			detail := fmt.Sprintf(format, formatAmount(empty.needed, name), name, formatAmount(empty.room, name),
				empty.fittingPods, output.Count(empty.pods, "waiting pod"))
			return s.tooLarge(CauseCapacity, fmt.Sprintf("needs more %s than its nodes have", name),
				append([]string{detail}, describeExcluded(demands, name)...), "make the job smaller, or add nodes.")
		}
	}
	return nil
}

// tooLarge is for a size that the job can never have. Only an elastic job gets out of that by itself.
func (s *snapshot) tooLarge(cause Cause, summary string, details []string, remedy string) *diagnosis {
	found := &diagnosis{Cause: cause, Summary: summary, Details: details, isFutile: true}
	found.Advice = waitingIsFutile + strings.ToUpper(remedy[:1]) + remedy[1:]
	if elastic := s.job.Spec.Elastic; elastic != nil && layout.Current(s.job).Workers() > int(elastic.MinWorkers) {
		found.Advice = fmt.Sprintf("The job is elastic, so it shrinks by itself, down to %s. If that is too large, %s",
			output.Count(elastic.MinWorkers, "Worker"), remedy)
	}
	return found
}

func (d demand) resources() []corev1.ResourceName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.requests)), func(name corev1.ResourceName) bool {
		return amountOf(d.requests, name) <= 0
	})
}

func noUsableNode(d demand) *diagnosis {
	switch {
	case len(d.nodes) > 0:
		return nil
	case len(d.excluded) > 0:
		return &diagnosis{
			Cause:   CauseCapacity,
			Summary: fmt.Sprintf("has no node that takes its %s pods", d.role.Type),
			Details: describeExcluded([]demand{d}, ""),
			Advice: "Waiting for other jobs will not help. Put a node back in service, or add a toleration." +
				seeNodes,
		}
	}
	const format = "no node matches the role %s, by its affinity and its nodeSelector {%s}"
	return &diagnosis{
		Cause:   CauseUnschedulable,
		Summary: "selects no node",
		Details: []string{fmt.Sprintf(format, d.role.Type, labels.Set(d.role.Template.Spec.NodeSelector))},
		Advice: waitingIsFutile + "Correct the selector, or label the nodes. " +
			"`kubectl get nodes --show-labels` shows their labels.",
	}
}

func podTooLarge(c *inventory.Cluster, d demand) *diagnosis {
	candidates := slices.Clone(d.nodes)
	for _, name := range d.resources() {
		each, most := amountOf(d.requests, name), largestSize(d.nodes, name)
		asks := fmt.Sprintf("each %s pod asks for %s %s", d.role.Type, formatAmount(each, name), name)
		switch {
		case most == 0:
			return missingResource(c, d, name, asks)
		case most < each:
			asks += fmt.Sprintf("; the largest node that it can use has %s", formatAmount(most, name))
			return largerThanAnyNode(append([]string{asks}, describeExcluded([]demand{d}, name)...))
		}
		candidates = slices.DeleteFunc(candidates, func(node *inventory.Node) bool { return sizeOf(node, name) < each })
	}
	if len(candidates) > 0 {
		return nil
	}
	const format = "each request of a %s pod fits some node, but no node has enough of all of them: %v"
	return largerThanAnyNode([]string{fmt.Sprintf(format, d.role.Type, d.resources())})
}

func largestSize(nodes []*inventory.Node, name corev1.ResourceName) (most int64) {
	for _, node := range nodes {
		most = max(most, sizeOf(node, name))
	}
	return most
}

func largerThanAnyNode(details []string) *diagnosis {
	return &diagnosis{
		Cause:   CauseCapacity,
		Summary: "has a pod that is larger than any node",
		Details: details,
		Advice:  waitingIsFutile + "Ask for less in each pod, or add larger nodes.",
	}
}

func missingResource(c *inventory.Cluster, d demand, name corev1.ResourceName, asks string) *diagnosis {
	found := &diagnosis{Cause: CauseCapacity, Details: []string{asks}}
	if largestSize(c.Nodes, name) > 0 {
		found.Summary = fmt.Sprintf("asks for %s, which only nodes that it cannot use have", name)
		found.Details = append(found.Details, describeExcluded([]demand{d}, name)...)
		found.Advice = "Waiting for other jobs will not help. Check its selectors and tolerations." + seeNodes
		return found
	}
	offered := sets.New[string]()
	for _, node := range c.Nodes {
		for other := range node.Status.Capacity {
			if sizeOf(node, other) > 0 && other != corev1.ResourcePods {
				offered.Insert(string(other))
			}
		}
	}
	if len(offered) > 0 {
		found.Details = append(found.Details, "the nodes have "+strings.Join(sets.List(offered), ", "))
	}
	found.Summary = fmt.Sprintf("asks for %s, which no node has", name)
	found.Advice = waitingIsFutile + "Correct the resource's name, or add such nodes. " +
		"If they exist, check that their device plugin runs."
	return found
}

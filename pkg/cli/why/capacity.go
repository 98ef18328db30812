package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// capacity is the cluster's nodes, and the NPUs that pods have requested on them.
type capacity struct {
	nodes     []*corev1.Node
	requested map[nodeResource]int64
}

type nodeResource struct {
	node     string
	resource corev1.ResourceName
}

func (c *capacity) addPod(pod *corev1.Pod) {
	npus := ascend.PodNPUs(&pod.Spec)
	c.requested[nodeResource{pod.Spec.NodeName, npus.Resource}] += npus.Count
}

// matchingNodes returns the nodes that match a pod's nodeSelector and required affinity.
func (c *capacity) matchingNodes(pod *corev1.PodSpec) []*corev1.Node {
	required := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	return slices.DeleteFunc(slices.Clone(c.nodes), func(node *corev1.Node) bool {
		matches, _ := required.Match(node)
		return !matches
	})
}

// unmatchedSelectors returns a line for each role that selects no node. The receiver may be nil.
func (c *capacity) unmatchedSelectors(gang *layout.Gang) (lines []string) {
	if c == nil || len(c.nodes) == 0 {
		return nil
	}
	for _, role := range gang.Roles {
		if pod := &role.Template.Spec; len(c.matchingNodes(pod)) == 0 {
			const format = "no node matches the role %s, by its affinity and its nodeSelector {%s}"
			lines = append(lines, fmt.Sprintf(format, role.Type, labels.Set(pod.NodeSelector)))
		}
	}
	return lines
}

// isSchedulable ignores taints that are named after an NPU resource, because admission adds tolerations for them.
func isSchedulable(node *corev1.Node, pod *corev1.PodSpec) bool {
	blocksPods := func(taint *corev1.Taint) bool {
		isNPUTaint := ascend.KindOf(corev1.ResourceName(taint.Key)) != ascend.NotNPU
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !isNPUTaint
	}
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, pod.Tolerations, blocksPods, false)
	return !untolerated && !node.Spec.Unschedulable && inspect.NodeHas(node, corev1.NodeReady)
}

// demand is the pods of one role that have no node.
type demand struct {
	spec *corev1.PodSpec
	npus ascend.NPURequest
	pods int64
}

// fitResult compares what a job needs with the NPUs of the nodes that it can use.
type fitResult struct {
	// These count NPUs. mostFree is the number of free NPUs on the emptiest node.
	needed, free, total, mostFree int64
	pods, fittingPods             int64
	// deadChips names the dead chips that were counted as healthy.
	deadChips []string
}

func (f fitResult) allPodsFit() bool { return f.fittingPods == f.pods }

// fit places the demands on the nodes, in order. It counts the chips in repaired as healthy.
func (c *capacity) fit(demands []demand, repaired lifecycle.DeadChips) (result fitResult) {
	free := map[*corev1.Node]int64{}
	for _, d := range demands {
		result.needed += d.pods * d.npus.Count
		result.pods += d.pods
		for _, node := range c.matchingNodes(d.spec) {
			if !isSchedulable(node, d.spec) {
				continue
			}
			if _, counted := free[node]; !counted {
				requested := c.requested[nodeResource{node.Name, d.npus.Resource}]
				free[node] = result.addNode(node, d.npus.Resource, requested, repaired[node.Name])
			}
			fitting := min(free[node]/d.npus.Count, d.pods)
			free[node] -= fitting * d.npus.Count
			d.pods -= fitting
			result.fittingPods += fitting
		}
	}
	return result
}

// addNode adds the NPUs of a node to the result, and returns how many of them are free.
func (f *fitResult) addNode(
	node *corev1.Node, resource corev1.ResourceName, requested int64, repaired []ascend.DeadChip,
) (free int64) {
	healthy := node.Status.Allocatable[resource]
	if len(repaired) > 0 {
		healthy = node.Status.Capacity[resource]
	}
	for _, chip := range repaired {
		f.deadChips = append(f.deadChips, chip.Name+" on "+node.Name)
	}
	free = max(healthy.Value()-requested, 0)
	f.free += free
	f.total += healthy.Value()
	f.mostFree = max(f.mostFree, free)
	return free
}

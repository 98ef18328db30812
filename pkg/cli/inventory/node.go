package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// NoSuperPod is the SuperPod of a node outside any super pod.
const NoSuperPod = -1

// Node is a node with what is known of its chips.
type Node struct {
	// The object keeps its name, labels, taints, cordon, resources, system and the conditions that are true.
	*corev1.Node
	SuperPod int
	// Chips is empty for a node without NPUs.
	Chips []Chip
	// Pods hold the node's NPUs. They are in the order of their holders.
	Pods []*Pod
	// Faults leaves out the negligible ones.
	Faults    []ascend.Fault
	DeadChips []ascend.DeadChip
	// Failures are the entries of Cluster.Failures that began here.
	Failures []Failure
	// Unknown says what is garbled or missing on this node. Such a node has no free chip. It does not repeat
	// Cluster.Gaps.
	Unknown []string

	// devices are those that the device plugin has found on the node.
	devices []ascend.Chip
}

func newNode(node *corev1.Node) *Node {
	n := &Node{SuperPod: NoSuperPod, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable, NodeInfo: node.Status.NodeInfo,
		},
	}}
	for _, c := range node.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status})
		}
	}
	if text, ok := node.Annotations[ascend.AnnotationNodeSuperPod]; ok {
		if id, err := strconv.Atoi(text); err != nil {
			n.unknownf("the annotation %s is %.32q, which is not a number", ascend.AnnotationNodeSuperPod, text)
		} else {
			n.SuperPod = max(id, NoSuperPod)
		}
	}
	var err error
	if n.devices, err = ascend.ParseNodeDevices(node.Annotations); err != nil {
		n.unknownf("%v", err)
	}
	return n
}

func (n *Node) unknownf(format string, args ...any) {
	n.Unknown = append(n.Unknown, fmt.Sprintf(format, args...))
}

// report is what the device plugin and NodeD say about one node.
type report struct {
	faults []ascend.Fault
	// chips is nil if the device plugin's report is missing or garbled.
	chips   *ascend.ChipReport
	garbled []error
}

func (r *report) add(configMap *corev1.ConfigMap) {
	faults, chips, err := inspect.ParseReport(configMap)
	r.faults = append(r.faults, slices.DeleteFunc(faults, ascend.Fault.Negligible)...)
	if configMap.Namespace == ascend.DeviceHealthNamespace {
		r.chips = chips
	}
	if err != nil {
		r.garbled = append(r.garbled, err)
	}
}

// NodeHealth is what the reports say about a node. Garbled is set if one of them could not be parsed.
type NodeHealth struct {
	Faults    []ascend.Fault
	DeadChips []ascend.DeadChip
	Garbled   error
}

// HealthOf also works if the Node object has not been read.
func (c *Cluster) HealthOf(node string) (health NodeHealth) {
	if r := c.reports[node]; r != nil {
		health = NodeHealth{Faults: r.faults, Garbled: errors.Join(r.garbled...)}
		if r.chips != nil {
			health.DeadChips = r.chips.Dead
		}
	}
	return health
}

// complete adds a node's health, and lays out its chips. isComplete is false if pods or reports may be missing.
func (n *Node) complete(r *report, hasAllReports, isComplete bool) {
	n.Faults = r.faults
	for _, err := range r.garbled {
		n.unknownf("%v", err)
	}
	chips := r.chips
	if chips == nil {
		chips = &ascend.ChipReport{SuperPod: NoSuperPod}
	}
	n.DeadChips = chips.Dead
	if n.SuperPod == NoSuperPod {
		n.SuperPod = max(chips.SuperPod, NoSuperPod) // Older device plugins write it only into the report.
	}
	for _, resource := range n.resources() {
		n.Chips = append(n.Chips, n.layOut(resource, chips)...)
	}
	if n.HasNPUs() && hasAllReports && r.chips == nil && len(r.garbled) == 0 {
		n.unknownf("the device plugin has written no health report")
	}
	for i, chip := range n.Chips {
		if (chip.State == Free || chip.State == Withheld) && (!isComplete || len(n.Unknown) > 0) {
			n.Chips[i].State = Unknown
		}
	}
}

// HasNPUs is also true of a node whose chips could not be listed, or whose device plugin is down.
func (n *Node) HasNPUs() bool { return len(n.resources()) > 0 }

// Requested is how much of an NPU resource the node's pods ask for, in the scheduler's units.
func (n *Node) Requested(resource corev1.ResourceName) (count int64) {
	for _, pod := range n.Pods {
		if pod.Request.Resource == resource {
			count += pod.Request.Count
		}
	}
	return count
}

// Closed says why the node takes no new pod, whatever the pod tolerates. It is empty for a node that does.
func (n *Node) Closed() (reasons []string) {
	if !inspect.NodeHas(n.Node, corev1.NodeReady) {
		reasons = append(reasons, "not ready")
	}
	if n.Spec.Unschedulable {
		reasons = append(reasons, "cordoned")
	}
	if slices.ContainsFunc(n.Faults, ascend.Fault.ClosesNode) {
		reasons = append(reasons, "unhealthy")
	}
	return reasons
}

// BlockingTaints returns the taints that a pod must tolerate. It leaves out those that repeat Closed, and those that
// are named after an NPU resource, because admission adds tolerations for them.
func (n *Node) BlockingTaints() []corev1.Taint {
	repeats := []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			slices.Contains(repeats, taint.Key) && len(n.Closed()) > 0 ||
			ascend.KindOf(corev1.ResourceName(taint.Key)) != ascend.NotNPU
	})
}

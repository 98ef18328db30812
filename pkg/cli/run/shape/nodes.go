package shape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Nodes summarizes the nodes that have NPUs, and that a pod can use. The zero value knows of none.
type Nodes struct {
	// IsSample is true if some nodes were not read.
	IsSample bool

	kinds map[kindKey]*kind
}

type kindKey struct {
	resource        corev1.ResourceName
	acceleratorType string
}

// kind is the nodes that have the same hardware.
type kind struct {
	kindKey
	accelerator string
	// sizes and superPods count the nodes, by their number of NPUs and by their super pod.
	sizes     map[int64]int
	superPods map[int]int
}

// Add counts a node, and reports whether it has NPUs that the pod can use.
func (n *Nodes) Add(node *corev1.Node, pod *corev1.PodSpec) (usable bool) {
	if !canUse(pod, node) {
		return false
	}
	// A node's capacity includes its dead chips, so a fault does not change the shape of a job.
	npus := corev1.ResourceList{}
	maps.Copy(npus, node.Status.Allocatable)
	maps.Copy(npus, node.Status.Capacity)
	for resource, amount := range npus {
		if ascend.KindOf(resource) == ascend.NotNPU || amount.Sign() <= 0 {
			continue
		}
		usable = true
		k := n.kind(kindKey{resource, node.Labels[ascend.LabelAcceleratorType]})
		k.accelerator = node.Labels[ascend.LabelAccelerator]
		k.sizes[amount.Value()]++
		if id, err := strconv.Atoi(node.Annotations[ascend.AnnotationNodeSuperPod]); err == nil && id >= 0 {
			k.superPods[id]++
		}
	}
	return usable
}

// IsEmpty reports whether no usable node was added.
func (n *Nodes) IsEmpty() bool { return len(n.kinds) == 0 }

func (n *Nodes) kind(key kindKey) *kind {
	if n.kinds == nil {
		n.kinds = map[kindKey]*kind{}
	}
	if n.kinds[key] == nil {
		n.kinds[key] = &kind{kindKey: key, sizes: map[int64]int{}, superPods: map[int]int{}}
	}
	return n.kinds[key]
}

// canUse ignores the taints that come and go with a node's health. It also ignores those that are named after an NPU
// resource, because admission adds tolerations for them.
func canUse(pod *corev1.PodSpec, node *corev1.Node) bool {
	isLasting := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!strings.HasPrefix(taint.Key, "node.kubernetes.io/") &&
			ascend.KindOf(corev1.ResourceName(taint.Key)) == ascend.NotNPU
	}
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, pod.Tolerations, isLasting, false)
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity).Match(node)
	return matches && !untolerated && (pod.NodeName == "" || pod.NodeName == node.Name)
}

// choose returns the one kind of node that a request can mean, or nil if there is none.
func (n *Nodes) choose(r Request) (*kind, error) {
	kinds := slices.SortedFunc(maps.Values(n.kinds), func(a, b *kind) int {
		return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.acceleratorType, b.acceleratorType))
	})
	kinds = slices.DeleteFunc(kinds, func(k *kind) bool {
		return r.Template.Resource != "" && k.resource != r.Template.Resource
	})
	kinds = prefer(kinds, func(k *kind) bool { return ascend.KindOf(k.resource) == ascend.WholeNPU })
	if named := ascend.HardwareByPolicy(r.policy()); named != nil {
		kinds = prefer(kinds, func(k *kind) bool { return ascend.HardwareByAccelerator(k.acceleratorType) == named })
	}
	switch len(kinds) {
	case 0:
		return nil, nil
	case 1:
		return kinds[0], nil
	}
	choices := make([]string, len(kinds))
	for i, k := range kinds {
		choices[i] = k.describe(kinds)
	}
	return nil, fmt.Errorf("the cluster has several kinds of NPU nodes; choose one with --node-selector or in a "+
		"PodTemplate: %s", strings.Join(choices, "; "))
}

// prefer returns the kinds that match, or all of them if none does.
func prefer(kinds []*kind, match func(*kind) bool) []*kind {
	if !slices.ContainsFunc(kinds, match) {
		return kinds
	}
	return slices.DeleteFunc(kinds, func(k *kind) bool { return !match(k) })
}

// describe names the label that tells a kind from the others, if it has one.
func (k *kind) describe(all []*kind) string {
	label := "nodes without the label " + ascend.LabelAcceleratorType
	sameChips := func(other *kind) bool { return other != k && other.accelerator == k.accelerator }
	if k.acceleratorType != "" {
		label = ascend.LabelAcceleratorType + "=" + k.acceleratorType
	} else if k.accelerator != "" && !slices.ContainsFunc(all, sameChips) {
		label = ascend.LabelAccelerator + "=" + k.accelerator
	}
	return fmt.Sprintf("%s (%d %s each)", label, k.size(), k.resource)
}

// size is the number of NPUs that most of the nodes have. It is 0 if no node is known.
func (k *kind) size() (npus int64) {
	for size, nodes := range k.sizes {
		if cmp.Or(cmp.Compare(nodes, k.sizes[npus]), cmp.Compare(size, npus)) > 0 {
			npus = size
		}
	}
	return npus
}

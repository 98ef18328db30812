// Package inspect has the reads of a whole cluster that the command-line tools share. They go page
// by page, because a cluster may have thousands of nodes. It is not for use outside this module.
package inspect

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Each visits every item that a client's List gives.
func Each[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}

// Nodes returns all nodes, by name.
func Nodes(ctx context.Context, kube kubernetes.Interface) (nodes []*corev1.Node, err error) {
	err = Each(ctx, kube.CoreV1().Nodes().List, metav1.ListOptions{}, func(node *corev1.Node) {
		node.ManagedFields, node.Status.Images = nil, nil // Most of a node's size.
		nodes = append(nodes, node)
	})
	return nodes, err
}

// NodeHas reports whether a condition of a node is true.
func NodeHas(node *corev1.Node, kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

// Health is what the device plugin and NodeD report now, by node.
type Health struct {
	Faults    map[string][]ascend.Fault
	DeadChips map[string][]ascend.DeadChip
	// ChipsReported holds the nodes for which the device plugin has written a report.
	ChipsReported sets.Set[string]
	Unreadable    map[string]error
}

// ReadHealth returns what it could read even when it fails.
func ReadHealth(ctx context.Context, kube kubernetes.Interface) (health Health, err error) {
	health = Health{Faults: map[string][]ascend.Fault{}, ChipsReported: sets.New[string](), Unreadable: map[string]error{}}
	health.DeadChips = map[string][]ascend.DeadChip{}
	for _, namespace := range []string{ascend.DeviceHealthNamespace, ascend.NodeHealthNamespace} {
		// Their label is on many other ConfigMaps too, so it is the name that tells.
		if failure := Each(ctx, kube.CoreV1().ConfigMaps(namespace).List, metav1.ListOptions{}, health.add); err == nil {
			err = failure
		}
	}
	return health, err
}

func (h Health) add(configMap *corev1.ConfigMap) {
	node := ascend.HealthNode(configMap)
	if node == "" {
		return
	}
	faults, err := ascend.ParseHealth(configMap)
	if err != nil {
		h.Unreadable[node] = err
	} else if configMap.Namespace == ascend.DeviceHealthNamespace {
		h.ChipsReported.Insert(node)
	}
	// A report that cannot be read is among the unreadable ones already.
	if dead, _ := ascend.ParseDeadChips(configMap.Data[ascend.DeviceReportKey]); len(dead) > 0 {
		h.DeadChips[node] = dead
	}
	h.Faults[node] = append(h.Faults[node], faults...)
}

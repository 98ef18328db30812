// Package inspect reads a whole cluster for the commands of `kubectl acjob`. It reads lists in pages,
// because a cluster may have thousands of nodes. It is not for use outside this module.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Each visits every item that a client's List method returns.
func Each[Item, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions,
	visit func(Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 1 // The default would hold ten pages of whole objects.
	return pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}

// Nodes returns all nodes, by name.
func Nodes(ctx context.Context, core coreclient.CoreV1Interface) (nodes []*corev1.Node, err error) {
	err = Each(ctx, core.Nodes().List, metav1.ListOptions{}, func(node *corev1.Node) {
		// These two fields are most of a node's size.
		node.ManagedFields = nil
		node.Status.Images = nil
		nodes = append(nodes, node)
	})
	return nodes, err
}

// NodeHas reports whether a condition of a node is true.
func NodeHas(node *corev1.Node, kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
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
func ReadHealth(ctx context.Context, core coreclient.CoreV1Interface) (health Health, err error) {
	health = Health{
		Faults:        map[string][]ascend.Fault{},
		DeadChips:     map[string][]ascend.DeadChip{},
		ChipsReported: sets.New[string](),
		Unreadable:    map[string]error{},
	}
	for _, namespace := range []string{ascend.DeviceHealthNamespace, ascend.NodeHealthNamespace} {
		// Many other ConfigMaps have the same label as the reports, so add recognizes the reports by name.
		err = cmp.Or(err, Each(ctx, core.ConfigMaps(namespace).List, metav1.ListOptions{}, health.add))
	}
	return health, err
}

// ParseReport decides for all commands whether a health report is garbled. It returns what it could parse, also with
// an error. chips is nil for a report of NodeD.
func ParseReport(configMap *corev1.ConfigMap) (faults []ascend.Fault, chips *ascend.ChipReport, err error) {
	faults, err = ascend.ParseHealth(configMap)
	if configMap.Namespace != ascend.DeviceHealthNamespace {
		return faults, nil, err
	}
	chips, chipErr := ascend.ParseChipReport(configMap.Data[ascend.DeviceReportKey])
	if err == nil && chipErr != nil {
		err = fmt.Errorf("the ConfigMap %s/%s is not a health report: %w", configMap.Namespace, configMap.Name, chipErr)
	}
	return faults, chips, err
}

func (h Health) add(configMap *corev1.ConfigMap) {
	node := ascend.HealthNode(configMap)
	if node == "" {
		return
	}
	faults, _, err := ParseReport(configMap)
	if err != nil {
		h.Unreadable[node] = err
	} else if configMap.Namespace == ascend.DeviceHealthNamespace {
		h.ChipsReported.Insert(node)
	}
	// An error in this report has been recorded in Unreadable already.
	if dead, _ := ascend.ParseDeadChips(configMap.Data[ascend.DeviceReportKey]); len(dead) > 0 {
		h.DeadChips[node] = dead
	}
	h.Faults[node] = append(h.Faults[node], faults...)
}

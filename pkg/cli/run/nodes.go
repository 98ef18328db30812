package run

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
)

// nodePageSize is about 3 MB of nodes.
const nodePageSize = 200

type listNodesFunc = func(context.Context, metav1.ListOptions) (*corev1.NodeList, error)

// readNodes finds each kind of NPU node that a pod can use. It reads a small cluster whole. Of a large one, it reads
// about one page for each kind.
func readNodes(ctx context.Context, list listNodesFunc, pod *corev1.PodSpec) (*shape.Nodes, error) {
	selector, err := labels.ValidatedSelectorFromSet(pod.NodeSelector)
	if err != nil {
		return nil, err
	}
	page, err := list(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: nodePageSize})
	if err != nil {
		return nil, err
	}
	nodes := &shape.Nodes{IsSample: page.Continue != ""}
	for i := range page.Items {
		nodes.Add(&page.Items[i], pod)
	}
	if !nodes.IsSample {
		return nodes, nil
	}

	s := sampler{list: list, pod: pod, nodes: nodes}
	for _, label := range []string{ascend.LabelAcceleratorType, ascend.LabelAccelerator} {
		if err := s.sampleEachValue(ctx, with(selector, label, selection.Exists), label); err != nil {
			return nil, err
		}
		selector = with(selector, label, selection.DoesNotExist)
	}
	// The other nodes rarely have NPUs, and the device plugin does not run on them as it is shipped.
	if nodes.IsEmpty() {
		_, err = s.sample(ctx, selector, "")
	}
	return nodes, err
}

type sampler struct {
	list  listNodesFunc
	pod   *corev1.PodSpec
	nodes *shape.Nodes
}

// sampleEachValue adds some usable nodes for each value of a label.
func (s sampler) sampleEachValue(ctx context.Context, selector labels.Selector, label string) error {
	for {
		values, err := s.sample(ctx, selector, label)
		if len(values) == 0 {
			return err
		}
		selector = with(selector, label, selection.NotIn, sets.List(values)...)
	}
}

// sample reads pages until one has usable nodes, and returns their values of a label. It returns none if no page is
// left to read.
func (s sampler) sample(ctx context.Context, selector labels.Selector, label string) (sets.Set[string], error) {
	options := metav1.ListOptions{LabelSelector: selector.String(), Limit: nodePageSize}
	values := sets.New[string]()
	for len(values) == 0 {
		page, err := s.list(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if node := &page.Items[i]; s.nodes.Add(node, s.pod) {
				values.Insert(node.Labels[label])
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil, nil
		}
	}
	return values, nil
}

// with adds a requirement whose key and values are valid, because they are constants or come from nodes.
func with(selector labels.Selector, key string, operator selection.Operator, values ...string) labels.Selector {
	requirement, _ := labels.NewRequirement(key, operator, values)
	return selector.Add(*requirement)
}

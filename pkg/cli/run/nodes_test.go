package run

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
)

// nodeServer lists nodes in pages, and counts those that it sends.
type nodeServer struct {
	nodes []corev1.Node
	sent  int
}

func (s *nodeServer) add(count int, name corev1.ResourceName, npus string, nodeLabels labels.Set) {
	for range count {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", len(s.nodes)), Labels: nodeLabels}}
		node.Status.Capacity = corev1.ResourceList{name: resource.MustParse(npus)}
		s.nodes = append(s.nodes, node)
	}
}

func (s *nodeServer) list(_ context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	next, _ := strconv.Atoi(options.Continue)
	page := &corev1.NodeList{}
	for ; err == nil && next < len(s.nodes); next++ {
		if len(page.Items) == int(options.Limit) {
			page.Continue = strconv.Itoa(next)
			break
		}
		if selector.Matches(labels.Set(s.nodes[next].Labels)) {
			page.Items = append(page.Items, s.nodes[next])
		}
	}
	s.sent += len(page.Items)
	return page, err
}

func TestALargeClusterIsSampled(t *testing.T) {
	server := &nodeServer{}
	server.add(1000, corev1.ResourceCPU, "64", nil)
	server.add(4000, ascend.Resource910, "8", labels.Set{ascend.LabelAcceleratorType: "module-910b-8"})
	server.add(1, ascend.Resource910, "16", labels.Set{ascend.LabelAcceleratorType: "module-a3-16"})
	server.add(1, ascend.Resource310P, "4", labels.Set{ascend.LabelAccelerator: "huawei-Ascend310P"})

	nodes, err := readNodes(t.Context(), server.list, &corev1.PodSpec{})
	require.NoError(t, err)
	assert.Less(t, server.sent, 500)
	_, err = shape.Find(shape.Request{}, nodes)
	for _, kind := range []string{"module-910b-8", "module-a3-16", "huawei-Ascend310P"} {
		assert.ErrorContains(t, err, kind)
	}

	nodes, err = readNodes(t.Context(), server.list, &corev1.PodSpec{NodeName: "node-4500"})
	require.NoError(t, err)
	found, err := shape.Find(shape.Request{}, nodes)
	require.NoError(t, err)
	assert.Equal(t, "module-910b-8", found.NodeSelector[ascend.LabelAcceleratorType], "the pod's one node is found")
}

func TestUnlabelledNodesAreFoundInALargeCluster(t *testing.T) {
	server := &nodeServer{}
	server.add(1000, corev1.ResourceCPU, "64", nil)
	server.add(1, ascend.Resource310P, "4", nil)
	nodes, err := readNodes(t.Context(), server.list, &corev1.PodSpec{})
	require.NoError(t, err)
	assert.False(t, nodes.IsEmpty())
}

package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// scene is a snapshot whose cluster is still a list of objects.
type scene struct {
	snapshot
	objects   []runtime.Object
	forbidden []inventory.Part
}

func newScene(job *v1.AscendJob, pods ...*corev1.Pod) *scene {
	return &scene{snapshot: snapshot{job: job, pods: pods, podsKnown: true}}
}

func (s *scene) add(objects ...runtime.Object) { s.objects = append(s.objects, objects...) }

// node returns one of the nodes of nodesWithFree.
func (s *scene) node(number int) *corev1.Node { return s.objects[number].(*corev1.Node) }

// explain takes a scene without any object for one in which the cluster could not be read.
func (s *scene) explain() Explanation {
	if len(s.objects) == 0 {
		s.forbidden = inventory.AllParts
	}
	s.cluster = inventorytest.ClusterWithGaps(s.forbidden, s.objects...)
	return s.snapshot.explain()
}

// nodesWithFree has a node of 8 NPUs for each number of free ones. A pod of its own holds the others.
func nodesWithFree(free ...int) []runtime.Object {
	var nodes, pods []runtime.Object
	for i, count := range free {
		name := fmt.Sprint("node-", i)
		nodes = append(nodes, inventorytest.Node(name, 8))
		if count < 8 {
			pods = append(pods, inventorytest.BarePod("other", "on-"+name, name, allChips[count:]...))
		}
	}
	return slices.Concat(nodes, pods)
}

var allChips = []int{0, 1, 2, 3, 4, 5, 6, 7}

func textOf(answer Explanation) string {
	var page output.Page
	answer.Describe(&page)
	return page.String()
}

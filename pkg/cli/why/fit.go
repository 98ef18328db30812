package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// demand is the pods of one role that have no node.
type demand struct {
	role     *layout.Role
	pods     int64
	requests corev1.ResourceList
	// nodes are those that the pods can use. excluded has the other nodes that they select, by what is wrong with them.
	nodes    []*inventory.Node
	excluded map[string][]*inventory.Node
}

// demands lists the pods that the job needs next. Until it has its minAvailable, it does not need the others.
func (s *snapshot) demands() (demands []demand) {
	gang := layout.Current(s.job)
	if !s.podsKnown && !s.waitsForAdmission() {
		return nil
	}
	scheduled, total := map[string]int{}, 0
	for _, pod := range s.pods {
		if hasNode(pod) && !ascend.IsBackup(pod) {
			scheduled[pod.Labels[ascend.LabelReplicaType]]++
			total++
		}
	}
	wanted := gang.Pods() - total
	if total < gang.Quorum() {
		wanted = gang.Quorum() - total
	}
	for _, role := range gang.Roles {
		if pods := min(role.Replicas-scheduled[role.Label()], wanted); pods > 0 {
			wanted -= pods
			demands = append(demands, newDemand(s.asAdmitted(role), pods, s.cluster.Nodes))
		}
	}
	return demands
}

func newDemand(role *layout.Role, pods int, nodes []*inventory.Node) demand {
	spec := &role.Template.Spec
	d := demand{
		role: role, pods: int64(pods), requests: render.PodRequests(spec), excluded: map[string][]*inventory.Node{},
	}
	affinity := nodeaffinity.NewRequiredNodeAffinity(nil, spec.Affinity)
	for _, node := range nodes {
		matches, _ := affinity.Match(node.Node) // An invalid term matches no node.
		if !matches || !ascend.SelectsNode(spec.NodeSelector, node.Labels) {
			continue
		}
		if obstacle := whyUnusable(node, spec); obstacle != "" {
			d.excluded[obstacle] = append(d.excluded[obstacle], node)
		} else {
			d.nodes = append(d.nodes, node)
		}
	}
	return d
}

func whyUnusable(node *inventory.Node, pod *corev1.PodSpec) string {
	if reasons := node.Closed(); len(reasons) > 0 {
		return reasons[0]
	}
	taint, untolerated := corev1helpers.FindMatchingUntoleratedTaint(
		klog.Background(), node.BlockingTaints(), pod.Tolerations, nil, false)
	if untolerated {
		return "with the taint " + taint.Key
	}
	return ""
}

// describeExcluded returns at most one line, about the nodes that take none of these pods. If a resource is
// named, it counts only the nodes that have it.
func describeExcluded(demands []demand, name corev1.ResourceName) []string {
	excluded := map[string]sets.Set[string]{}
	for _, d := range demands {
		for obstacle, nodes := range d.excluded {
			for _, node := range nodes {
				if name != "" && sizeOf(node, name) == 0 {
					continue
				}
				if excluded[obstacle] == nil {
					excluded[obstacle] = sets.New[string]()
				}
				excluded[obstacle].Insert(node.Name)
			}
		}
	}
	var counts []string
	for _, obstacle := range slices.Sorted(maps.Keys(excluded)) {
		counts = append(counts, output.Count(len(excluded[obstacle]), "node")+" "+obstacle)
	}
	if len(counts) == 0 {
		return nil
	}
	return []string{"it cannot use " + strings.Join(counts, ", ")}
}

// describeUnknownNodes returns at most one line. The counts of NPUs come from the kubelets and the pods' requests, so
// they include these nodes, which the scheduler may not use.
func describeUnknownNodes(demands []demand) []string {
	const shown = 3
	unknown := sets.New[string]()
	for _, d := range demands {
		asksForNPUs := ascend.PodNPUs(&d.role.Template.Spec).Count > 0
		for _, node := range d.nodes {
			if asksForNPUs && len(node.Unknown) > 0 {
				unknown.Insert(node.Name)
			}
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	names := slices.SortedFunc(maps.Keys(unknown), inventory.CompareNames)
	listed := strings.Join(names[:min(len(names), shown)], ", ")
	if more := len(names) - shown; more > 0 {
		listed += fmt.Sprintf(" and %d more", more)
	}
	const format = "it is not known whether it can use the NPUs of %s; `kubectl acjob nodes` says why"
	return []string{fmt.Sprintf(format, listed)}
}

// amountOf is in thousandths for CPUs, and in whole units for other resources.
func amountOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	amount := list[name]
	if name == corev1.ResourceCPU {
		return amount.MilliValue()
	}
	return amount.Value()
}

func formatAmount(amount int64, name corev1.ResourceName) string {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	case strings.Contains(string(name), "/") || name == corev1.ResourcePods:
		return fmt.Sprint(amount)
	}
	return resource.NewQuantity(amount, resource.BinarySI).String()
}

// sizeOf is what an empty node has of a resource. It includes dead chips, which have a diagnosis of their own.
func sizeOf(node *inventory.Node, name corev1.ResourceName) int64 {
	if ascend.KindOf(name) != ascend.NotNPU {
		return max(amountOf(node.Status.Capacity, name), amountOf(node.Status.Allocatable, name))
	}
	return amountOf(node.Status.Allocatable, name)
}

// fitResult compares what pods need of one resource with the room on the nodes that they can use.
type fitResult struct {
	// largest is the request of the largest pod, and mostRoom is the room on the emptiest node.
	needed, room, largest, mostRoom int64
	pods, fittingPods               int64
	nodes                           []*inventory.Node
}

func (f fitResult) allPodsFit() bool { return f.fittingPods == f.pods }

// fit places the largest pods first. Each role fills the nodes that the fewest roles can use first, so that it leaves
// room for a role with a narrower selector.
func fit(demands []demand, name corev1.ResourceName, roomOn func(*inventory.Node) int64) (result fitResult) {
	demands = slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return amountOf(d.requests, name) <= 0 })
	slices.SortStableFunc(demands, func(a, b demand) int {
		return cmp.Compare(amountOf(b.requests, name), amountOf(a.requests, name))
	})
	room, roles := map[*inventory.Node]int64{}, map[*inventory.Node]int{}
	for _, d := range demands {
		for _, node := range d.nodes {
			if roles[node]++; roles[node] == 1 {
				room[node] = max(roomOn(node), 0)
				result.room += room[node]
				result.mostRoom = max(result.mostRoom, room[node])
				result.nodes = append(result.nodes, node)
			}
		}
	}
	for _, d := range demands {
		each := amountOf(d.requests, name)
		result.needed += d.pods * each
		result.largest = max(result.largest, each)
		result.pods += d.pods
		leastShared := func(a, b *inventory.Node) int { return roles[a] - roles[b] }
		for _, node := range slices.SortedStableFunc(slices.Values(d.nodes), leastShared) {
			fitting := min(room[node]/each, d.pods)
			room[node] -= fitting * each
			d.pods -= fitting
			result.fittingPods += fitting
		}
	}
	return result
}

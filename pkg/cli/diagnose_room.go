package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// room is the cluster's nodes, and the NPUs that pods hold on them.
type room struct {
	nodes []*corev1.Node
	taken map[nodeResource]int64
}

type nodeResource struct {
	node     string
	resource corev1.ResourceName
}

func (c *client) readRoom(ctx context.Context) (*room, error) {
	nodes, err := inspect.Nodes(ctx, c.kube)
	if err != nil {
		return nil, err
	}
	r := &room{nodes: nodes, taken: map[nodeResource]int64{}}
	holding := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	if err := inspect.Each(ctx, c.kube.CoreV1().Pods("").List, holding, r.take); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *room) take(pod *corev1.Pod) {
	npus := ascend.PodNPUs(&pod.Spec)
	r.taken[nodeResource{pod.Spec.NodeName, npus.Resource}] += npus.Count
}

func (r *room) selected(pod *corev1.PodSpec) []*corev1.Node {
	required := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node *corev1.Node) bool {
		matches, _ := required.Match(node)
		return !matches
	})
}

// unmatchedSelectors has a line for each role that selects no node. r may be nil.
func (r *room) unmatchedSelectors(gang *layout.Gang) (lines []string) {
	for _, role := range gang.Roles {
		if pod := &role.Template.Spec; r != nil && len(r.nodes) > 0 && len(r.selected(pod)) == 0 {
			lines = append(lines, fmt.Sprintf("no node matches the role %s, by its affinity and its nodeSelector {%s}", role.Type, labels.Set(pod.NodeSelector)))
		}
	}
	return lines
}

// accepts leaves taints of the resource's own name aside: admission adds tolerations for those.
func accepts(node *corev1.Node, pod *corev1.PodSpec) bool {
	_, repels := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && ascend.KindOf(corev1.ResourceName(taint.Key)) == ascend.NotNPU
	}, false)
	return !repels && !node.Spec.Unschedulable && inspect.NodeHas(node, corev1.NodeReady)
}

// demand is the pods of one role that have no node.
type demand struct {
	pod  *corev1.PodSpec
	npus ascend.NPURequest
	pods int64
}

// demands lists the largest pods first. It is empty unless all ask for the same kind of whole chip.
func (e *evidence) demands() (demands []demand) {
	gang := layout.Current(e.job)
	placed := map[string]int{}
	for _, pod := range e.pods {
		if pod.Spec.NodeName != "" && !ascend.IsBackup(pod) {
			placed[pod.Labels[ascend.LabelReplicaType]]++
		}
	}
	for _, role := range gang.Roles {
		next := demand{&role.Template.Spec, ascend.PodNPUs(&role.Template.Spec), int64(role.Replicas - placed[role.Label()])}
		switch {
		case next.npus.Count == 0 || next.pods <= 0:
		case gang.SoftShare() || next.npus.Kind() == ascend.DynamicVNPU || len(demands) > 0 && next.npus.Resource != demands[0].npus.Resource:
			return nil
		default:
			demands = append(demands, next)
		}
	}
	slices.SortStableFunc(demands, func(a, b demand) int { return cmp.Compare(b.npus.Count, a.npus.Count) })
	return demands
}

// tally is how the free NPUs of the nodes that a job can use compare with what it needs.
type tally struct {
	needed, free, total, mostFree int64
	pods, placeable               int64
	// repaired names the dead chips that were counted as if they worked.
	repaired []string
}

// tally counts the chips in repaired as if they worked.
func (r *room) tally(demands []demand, repaired lifecycle.DeadChips) (t tally) {
	left := map[*corev1.Node]int64{}
	for _, d := range demands {
		t.needed, t.pods = t.needed+d.pods*d.npus.Count, t.pods+d.pods
		for _, node := range r.selected(d.pod) {
			if !accepts(node, d.pod) {
				continue
			}
			if _, counted := left[node]; !counted {
				allocatable := node.Status.Allocatable[d.npus.Resource]
				if dead := repaired[node.Name]; len(dead) > 0 {
					allocatable = node.Status.Capacity[d.npus.Resource]
					for _, chip := range dead {
						t.repaired = append(t.repaired, chip.Name+" on "+node.Name)
					}
				}
				left[node] = max(allocatable.Value()-r.taken[nodeResource{node.Name, d.npus.Resource}], 0)
				t.free, t.total, t.mostFree = t.free+left[node], t.total+allocatable.Value(), max(t.mostFree, left[node])
			}
			fit := min(left[node]/d.npus.Count, d.pods)
			left[node], d.pods, t.placeable = left[node]-fit*d.npus.Count, d.pods-fit, t.placeable+fit
		}
	}
	return t
}

// shortage returns nil unless the count of NPUs alone keeps the job from running.
func (e *evidence) shortage(words ...string) *diagnosis {
	demands := e.demands()
	if e.room == nil || !e.podsKnown || len(demands) == 0 || len(e.room.unmatchedSelectors(layout.Current(e.job))) > 0 {
		return nil
	}
	t, resource := e.room.tally(demands, nil), demands[0].npus.Resource
	counts := fmt.Sprintf("it needs %d more %s; the nodes that it can use have %d free, of %d", t.needed, resource, t.free, t.total)
	if t.placeable == t.pods {
		return nil
	}
	repaired := e.room.tally(demands, e.deadChips)
	if dead := repaired.repaired; len(dead) > 0 {
		const shown = 8
		names := strings.Join(dead[:min(len(dead), shown)], ", ")
		words = append(words, fmt.Sprintf("those nodes have %s: %s", counted(len(dead), "dead chip"), names))
	}
	switch {
	case repaired.placeable == repaired.pods:
		return &diagnosis{
			Cause: CauseDeviceFault, Summary: "would have room, but for dead chips", Details: append(words, counts),
			Advice: "Have those chips repaired, add nodes, or make the job smaller. `kubectl acjob doctor` gives their fault codes.",
		}
	case repaired.total >= t.needed && t.total < t.needed:
		return &diagnosis{
			Cause: CauseDeviceFault, Summary: "needs more NPUs than work, because some are dead", Details: append(words, counts),
			Advice: "Waiting for other jobs will not do. Have those chips repaired, add nodes, or make the job smaller.",
		}
	case t.total < t.needed:
		return &diagnosis{
			Cause: CauseCapacity, Summary: "needs more NPUs than its nodes have", Details: append(words, counts),
			Advice: "Waiting will not do. Make the job smaller, or add nodes; `kubectl acjob doctor` lists those that are down.",
		}
	case t.free < t.needed:
		return &diagnosis{
			Cause: CauseCapacity, Summary: "needs more NPUs than are free", Details: append(words, counts),
			Advice: "Wait for other jobs, or make this one smaller. Finished jobs can hold NPUs too: see status.heldNPUs.",
		}
	}
	return &diagnosis{
		Cause: CauseFragmentation, Summary: "finds enough NPUs free, but scattered over too many nodes",
		Details: append(words, counts, fmt.Sprintf("only %d of its %d waiting pods fit: the largest needs %d on one node, and the emptiest node has %d free",
			t.placeable, t.pods, demands[0].npus.Count, t.mostFree)),
		Advice: "Wait for the small jobs that break up the nodes, move them together, or ask for fewer NPUs in each pod.",
	}
}

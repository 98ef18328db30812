package nodes

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// Build returns the view of a cluster that was read with inventory.ChipParts.
func Build(c *inventory.Cluster) View {
	view := View{
		Time:        metav1.NewTime(c.Time),
		LargestJobs: largestJobs(c),
		Suspects:    append([]*inventory.Suspect{}, c.Suspects...),
		SuperPods:   []SuperPod{},
		Nodes:       []Node{},
		Holders:     holders(c),
		isNarrowed:  !c.Scope.IsAll(),
	}
	for _, node := range c.Nodes {
		if node.HasNPUs() {
			view.Nodes = append(view.Nodes, buildNode(c, node))
		}
	}
	// As an unsigned number, NoSuperPod comes last.
	slices.SortStableFunc(view.Nodes, func(a, b Node) int { return cmp.Compare(uint(a.SuperPod), uint(b.SuperPod)) })
	for i, node := range view.Nodes {
		if i == 0 || node.SuperPod != view.Nodes[i-1].SuperPod {
			view.SuperPods = append(view.SuperPods, SuperPod{ID: node.SuperPod})
		}
		superPod := &view.SuperPods[len(view.SuperPods)-1]
		superPod.Nodes++
		superPod.Chips.add(node.Chips)
		view.Summary.addNode(node)
	}
	for _, holder := range c.Holders {
		if holder.Finished {
			view.Summary.HeldByFinishedJobs += holder.NPUs
		} else if holder.Hung {
			view.Summary.HeldByHungJobs += holder.NPUs
		}
	}
	for _, gap := range c.Gaps {
		if slices.Contains(inventory.ChipParts, gap.Part) {
			view.Unknown = append(view.Unknown, gap.String())
		}
	}
	return view
}

// only keeps some nodes, with their holders and findings. It fails for a name that is not in the view.
func (v View) only(names []string) (View, error) {
	wanted, held := sets.New(names...), sets.New[inventory.Workload]()
	v.Nodes = slices.DeleteFunc(v.Nodes, func(node Node) bool { return !wanted.Has(node.Name) })
	v.Suspects = slices.DeleteFunc(v.Suspects, func(s *inventory.Suspect) bool { return !wanted.Has(s.Node) })
	for _, node := range v.Nodes {
		wanted.Delete(node.Name)
		for _, holding := range node.Holders {
			held.Insert(holding.Workload)
		}
	}
	if wanted.Len() > 0 {
		return v, fmt.Errorf("the cluster has no node %q with NPUs", sets.List(wanted)[0])
	}
	v.Holders = slices.DeleteFunc(v.Holders, func(holder Holder) bool { return !held.Has(holder.Workload) })
	v.showsAll = true
	v.isDetailed = true
	return v, nil
}

func (s *Summary) addNode(node Node) {
	s.Nodes++
	s.UnknownNodes += min(len(node.Unknown), 1)
	s.Chips.add(node.Chips)
	if len(node.Closed) > 0 {
		s.FreeOnClosedNodes += node.Chips.Free
	}
}

func (c *Counts) add(other Counts) {
	c.Total += other.Total
	c.Free += other.Free
	c.Held += other.Held
	c.Dead += other.Dead
	c.Withheld += other.Withheld
	c.Unknown += other.Unknown
}

func count(chips []inventory.Chip) Counts {
	byState := map[inventory.ChipState]int{}
	for _, chip := range chips {
		byState[chip.State]++
	}
	return Counts{
		Total: len(chips), Free: byState[inventory.Free], Held: byState[inventory.Held], Dead: byState[inventory.Dead],
		Withheld: byState[inventory.Withheld], Unknown: byState[inventory.Unknown],
	}
}

func buildNode(c *inventory.Cluster, node *inventory.Node) Node {
	built := Node{
		Name: node.Name, SuperPod: node.SuperPod, Chips: count(node.Chips), Cells: node.Chips, Closed: closed(node),
		Faults: node.Faults, Failures: node.Failures, Suspect: c.SuspectNamed(node.Name) != nil, Unknown: node.Unknown,
	}
	built.Map, built.Holders = drawMap(node.Chips, c.Scope)
	for _, chip := range node.DeadChips {
		built.DeadChips = append(built.DeadChips, chip.ID)
	}
	return built
}

func closed(node *inventory.Node) []string {
	reasons := node.Closed()
	for _, taint := range node.BlockingTaints() {
		reasons = append(reasons, "tainted "+taint.ToString())
	}
	return reasons
}

func holders(c *inventory.Cluster) []Holder {
	list := []Holder{}
	for _, holder := range c.Holders {
		if !c.Scope.IncludesHolder(holder) {
			continue
		}
		nodes := sets.New[string]()
		for _, pod := range holder.Pods {
			nodes.Insert(pod.Node)
		}
		list = append(list,
			Holder{Workload: holder.Workload, Mark: holder.Mark(), NPUs: holder.NPUs, Nodes: len(nodes)})
	}
	slices.SortStableFunc(list, func(a, b Holder) int {
		return cmp.Or(min(len(b.Mark), 1)-min(len(a.Mark), 1), cmp.Compare(b.NPUs, a.NPUs))
	})
	return list
}

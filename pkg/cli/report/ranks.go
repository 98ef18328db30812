package report

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// maxListedPods keeps the report of a very large job small. `ranktable --rank` finds any other rank.
const maxListedPods = 128

// Placement says where the ranks of one attempt ran.
type Placement struct {
	Ranks int `json:"ranks"`
	Pods  int `json:"pods"`
	Nodes int `json:"nodes"`
	// Listed has the first pods in rank order, and the suspect.
	Listed []RankedPod `json:"listed"`
}

// RankedPod is a pod with ranks.
type RankedPod struct {
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	FirstRank int    `json:"firstRank"`
	LastRank  int    `json:"lastRank"`
	Chips     []int  `json:"chips,omitempty"`
	// Suspect is set for the pod that the cause names.
	Suspect bool `json:"suspect,omitempty"`
}

// newPlacement returns nil if no rank has a node.
func newPlacement(holders ranktable.Holders, suspect string) *Placement {
	placement := &Placement{}
	nodes := sets.New[string]()
	for _, holder := range holders {
		if holder.Ranks <= 0 {
			continue
		}
		isSuspect := holder.Pod == suspect && placement.Suspect() == nil
		if isSuspect || placement.Pods < maxListedPods {
			placement.Listed = append(placement.Listed, RankedPod{
				Name:      holder.Pod,
				Node:      holder.Node,
				FirstRank: placement.Ranks,
				LastRank:  placement.Ranks + holder.Ranks - 1,
				Chips:     holder.Chips,
				Suspect:   isSuspect,
			})
		}
		placement.Pods++
		placement.Ranks += holder.Ranks
		nodes.Insert(holder.Node)
	}
	if placement.Nodes = nodes.Delete("").Len(); placement.Nodes == 0 {
		return nil
	}
	return placement
}

// Suspect returns the pod that the cause names, or nil.
func (p *Placement) Suspect() *RankedPod {
	for i := range p.Listed {
		if p.Listed[i].Suspect {
			return &p.Listed[i]
		}
	}
	return nil
}

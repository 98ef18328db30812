package ranktable

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// Location is where a rank runs, as far as that is known.
type Location struct {
	Rank int    `json:"rank"`
	Pod  string `json:"pod"`
	// LocalRank is the rank's position among the chips of its pod.
	LocalRank int    `json:"localRank"`
	Node      string `json:"node,omitempty"`
	HostIP    string `json:"hostIP,omitempty"`
	// Chip is the physical number on the node. It is nil until the device plugin has reported it.
	Chip   *int   `json:"chip,omitempty"`
	ChipIP string `json:"chipIP,omitempty"`
}

// Holder is a pod, with the ranks that it holds.
type Holder struct {
	Pod, Node, HostIP string
	Ranks             int
	// Chips and ChipIPs have one item for each rank, or none if they are not known.
	Chips   []int
	ChipIPs []string
}

// Holders are a job's pods in rank order.
type Holders []Holder

// Locate finds a rank among a job's pods.
func Locate(gang *layout.Gang, pods []*corev1.Pod, rank int) (Location, error) {
	return ListHolders(gang, pods).Locate(rank)
}

// ListHolders says where all ranks of a job are. It needs no complete table, because the question comes
// up when a pod has failed: a pod that is missing or has no annotation counts with the chips that it requests.
func ListHolders(gang *layout.Gang, pods []*corev1.Pod) Holders {
	infos := make([]*PodInfo, len(pods))
	for i, pod := range pods {
		infos[i] = NewPodInfo(pod, nil)
	}
	spec := SpecOf(gang)
	replicas := assignPods(&spec, infos)

	type indexed struct {
		Holder
		index int
	}
	var holders []indexed
	for i, replica := range slices.Collect(gang.Replicas()) {
		pod := cmp.Or(replicas[i].pod, &PodInfo{podFields: podFields{name: replica.Name()}})
		requested := int(ascend.PodNPUs(&replica.Role.Template.Spec).Chips(gang.SoftShare()))
		index, ok := hccl.ParseIndex(pod.rankIndex)
		if !ok {
			index = replica.Rank()
		}
		holders = append(holders, indexed{Holder: pod.asHolder(requested), index: index})
	}
	slices.SortStableFunc(holders, func(a, b indexed) int { return cmp.Compare(a.index, b.index) })

	placement := make(Holders, len(holders))
	for i := range holders {
		placement[i] = holders[i].Holder
	}
	return placement
}

func (p *PodInfo) asHolder(requested int) Holder {
	holder := Holder{Pod: p.name, Node: p.node, Ranks: requested}
	if requested == 0 || !p.annotated || p.unparsable != nil {
		return holder
	}
	holder.Ranks = len(p.chips)
	holder.HostIP = p.report.HostIP
	for _, chip := range p.chips {
		address := ""
		if len(chip.IPs) > 0 {
			address = chip.IPs[0].String()
		}
		holder.Chips = append(holder.Chips, chip.ID)
		holder.ChipIPs = append(holder.ChipIPs, address)
	}
	return holder
}

// Locate finds a rank.
func (h Holders) Locate(rank int) (Location, error) {
	first := 0
	for _, holder := range h {
		if rank >= first && rank < first+holder.Ranks {
			return holder.locate(rank, rank-first), nil
		}
		first += holder.Ranks
	}
	if first == 0 {
		return Location{}, errors.New("the job asks for no NPUs, so it has no ranks")
	}
	return Location{}, fmt.Errorf("there is no rank %d: the job has the ranks 0 to %d", rank, first-1)
}

func (h Holder) locate(rank, local int) Location {
	location := Location{Rank: rank, Pod: h.Pod, LocalRank: local, Node: h.Node, HostIP: h.HostIP}
	if local < len(h.Chips) {
		location.Chip = &h.Chips[local]
	}
	if local < len(h.ChipIPs) {
		location.ChipIP = h.ChipIPs[local]
	}
	return location
}

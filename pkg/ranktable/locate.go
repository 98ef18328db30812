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

// Locate finds a rank among a job's pods. It needs no complete table, because the question comes
// up when a pod has failed: a pod that is missing or has no annotation counts with the chips that it requests.
func Locate(gang *layout.Gang, pods []*corev1.Pod, rank int) (Location, error) {
	infos := make([]*PodInfo, len(pods))
	for i, pod := range pods {
		infos[i] = NewPodInfo(pod, nil)
	}
	spec := SpecOf(gang)
	replicas := assignPods(&spec, infos)

	type holder struct {
		*PodInfo
		index, ranks int
	}
	var holders []holder
	for i, replica := range slices.Collect(gang.Replicas()) {
		next := holder{
			PodInfo: cmp.Or(replicas[i].pod, &PodInfo{podFields: podFields{name: replica.Name()}}),
			index:   replica.Rank(),
			ranks:   int(ascend.PodNPUs(&replica.Role.Template.Spec).Chips(gang.SoftShare())),
		}
		if index, ok := hccl.ParseIndex(next.rankIndex); ok {
			next.index = index
		}
		if next.ranks > 0 && next.hasDevices() {
			next.ranks = len(next.chips)
		}
		holders = append(holders, next)
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(a.index, b.index) })

	first := 0
	for _, holder := range holders {
		if rank >= first && rank < first+holder.ranks {
			return holder.locate(rank, rank-first), nil
		}
		first += holder.ranks
	}
	if first == 0 {
		return Location{}, errors.New("the job asks for no NPUs, so it has no ranks")
	}
	return Location{}, fmt.Errorf("there is no rank %d: the job has the ranks 0 to %d", rank, first-1)
}

func (p *PodInfo) hasDevices() bool { return p.annotated && p.unparsable == nil }

func (p *PodInfo) locate(rank, local int) Location {
	location := Location{Rank: rank, Pod: p.name, LocalRank: local, Node: p.node}
	if p.hasDevices() {
		chip := p.chips[local]
		location.Chip = &chip.ID
		location.HostIP = p.report.HostIP
		if len(chip.IPs) > 0 {
			location.ChipIP = chip.IPs[0].String()
		}
	}
	return location
}

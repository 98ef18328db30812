package ranktable

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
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
// up when a pod has failed: a pod that is missing or silent counts with the chips that it asks for.
func Locate(gang *layout.Gang, pods []*corev1.Pod, rank int) (Location, error) {
	members := make([]*Member, len(pods))
	for i, pod := range pods {
		members[i] = NewMember(pod, nil)
	}
	spec := SpecOf(gang)
	places := seat(&spec, members)

	type holder struct {
		*Member
		index, ranks int
	}
	var holders []holder
	for i, seat := range slices.Collect(gang.Replicas()) {
		next := holder{
			Member: cmp.Or(places[i].member, &Member{podFacts: podFacts{name: seat.Name()}}),
			index:  seat.Rank(),
			ranks:  int(ascend.PodNPUs(&seat.Role.Template.Spec).Chips(gang.SoftShare())),
		}
		if index, ok := parseIndex(next.rankIndex); ok {
			next.index = index
		}
		if next.ranks > 0 && next.reported() {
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

func (m *Member) reported() bool { return m.annotated && m.garbled == nil }

func (m *Member) locate(rank, local int) Location {
	location := Location{Rank: rank, Pod: m.name, LocalRank: local, Node: m.node}
	if m.reported() {
		chip := m.chips[local]
		location.Chip, location.HostIP = &chip.id, m.report.HostIP
		if len(chip.ips) > 0 {
			location.ChipIP = chip.ips[0].String()
		}
	}
	return location
}

package ranktable

import (
	"maps"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

type document20 struct {
	Status    v1.RankTableState `json:"status"`
	Version   hccl.Format       `json:"version"`
	Ranks     []rank20          `json:"rank_list"`
	RankCount int               `json:"rank_count"`
}

type rank20 struct {
	Rank     int              `json:"rank_id"`
	LocalID  int              `json:"local_id"`
	DeviceID int              `json:"device_id"`
	Levels   []ascend.Network `json:"level_list"`
}

const (
	scaleUpLevels  = 2
	placeholderNet = "CLUSTER1"
)

// scaleOutNetwork is a kind of network between super pods, and the level at which chips report it.
type scaleOutNetwork struct {
	key   string
	level int
}

// scaleOutChoices lists the networks that each value of the label allows, the preferred first.
var scaleOutChoices = map[ascend.ScaleOut][]scaleOutNetwork{
	"":                  {{ascend.NetworkRoCE, 3}, {ascend.NetworkUBoE, 2}, {ascend.NetworkUBG, 2}},
	ascend.ScaleOutRoCE: {{ascend.NetworkRoCE, 3}},
	ascend.ScaleOutUBoE: {{ascend.NetworkUBoE, 2}, {ascend.NetworkUBG, 2}},
}

// checkPod20 leaves the networks for later: which of them count depends on the other pods.
func checkPod20(_ *Spec, pod *PodInfo) *blockedReason { return pod.blockedBy(pod.violations.chipIDs) }

func assemble20(spec *Spec, servers []server, found *findings) any {
	document := document20{Status: v1.RankTableCompleted, Version: hccl.Format20}
	scaleOut := chooseScaleOut(spec.scaleOut, servers)
	last := servers[len(servers)-1]
	document.RankCount = last.firstRank + len(last.chips)
	document.Ranks = make([]rank20, 0, document.RankCount)
	listed := make([]hccl.Rank, 0, document.RankCount)
	for i, server := range servers {
		for j, device := range server.report.Devices {
			chip := server.chips[j].ID
			rank := rank20{
				Rank:     server.firstRank + j,
				LocalID:  chip,
				DeviceID: chip,
				Levels:   networksOf(device, scaleOut),
			}
			document.Ranks = append(document.Ranks, rank)
			listed = append(listed, hccl.Rank{Server: i, Chip: j, LocalID: chip, DeviceID: chip, Levels: rank.Levels})
		}
	}
	hccl.ValidateRanks(listed, found.reporter(servers))
	checkNetworkAddresses(listed, servers, found)
	return document
}

// checkNetworkAddresses finds one address on two nodes. Chips of one node may share its network card,
// so this needs to know the nodes, which a file of this format does not name.
func checkNetworkAddresses(ranks []hccl.Rank, servers []server, found *findings) {
	type instanceAddress struct {
		hccl.Instance
		address string
	}
	holders := map[instanceAddress]*PodInfo{}
	for _, rank := range ranks {
		pod := servers[rank.Server].PodInfo
		for _, network := range rank.Levels {
			for _, address := range network.Addresses {
				key := instanceAddress{hccl.Instance{Layer: network.Layer, ID: network.InstanceID}, address.Address}
				holder := holders[key]
				if holder != nil && holder.node != pod.node && hccl.AddressError(address) == nil {
					found.block(pod, ReasonAddressDuplicate, "%s and %s both report the address %s",
						holder.name, pod.name, address.Address)
				}
				holders[key] = pod
			}
		}
	}
}

// chooseScaleOut picks one network for the whole table, or nil for none.
func chooseScaleOut(wanted ascend.ScaleOut, servers []server) *scaleOutNetwork {
	offered := map[string]bool{}
	for _, server := range servers {
		for _, device := range server.report.Devices {
			for _, level := range device.Levels {
				for key := range level.Networks {
					offered[key] = true
				}
			}
		}
	}
	choices := scaleOutChoices[wanted]
	if i := slices.IndexFunc(choices, func(n scaleOutNetwork) bool { return offered[n.key] }); i >= 0 {
		return &choices[i]
	}
	if wanted != "" {
		return &choices[0]
	}
	return nil
}

func networksOf(device ascend.Device, scaleOut *scaleOutNetwork) []ascend.Network {
	at := func(level int) map[string]ascend.Network {
		if i := slices.IndexFunc(device.Levels, func(l ascend.DeviceLevel) bool { return l.Level == level }); i >= 0 {
			return device.Levels[i].Networks
		}
		return nil
	}
	var networks []ascend.Network
	for level := range scaleUpLevels {
		if offers := at(level); len(offers) > 0 {
			networks = append(networks, offers[slices.Min(slices.Collect(maps.Keys(offers)))])
		}
	}
	if scaleOut != nil {
		network, ok := at(scaleOut.level)[scaleOut.key]
		if !ok {
			network = ascend.Network{Layer: scaleOut.level, InstanceID: placeholderNet, Type: "CLOS"}
		}
		networks = append(networks, network)
	}
	for i := range networks {
		if networks[i].Addresses == nil {
			networks[i].Addresses = []ascend.Address{} // HCCL takes [] but not null.
		}
	}
	return networks
}

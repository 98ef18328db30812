package ranktable

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

type document20 struct {
	Status    v1.RankTableState `json:"status"`
	Version   Format            `json:"version"`
	Ranks     []rank20          `json:"rank_list"`
	RankCount int               `json:"rank_count"`
}

type rank20 struct {
	Rank     int              `json:"rank_id"`
	LocalID  int              `json:"local_id"`
	DeviceID int              `json:"device_id"`
	Levels   []ascend.Network `json:"level_list"`
}

// HCCL's limits in every edition.
const (
	maxLayer       = 7
	maxNameBytes   = 1024
	maxAddresses   = 24
	maxPortBytes   = 32
	eidBytes       = 16
	scaleUpLevels  = 2
	placeholderNet = "CLUSTER1"
)

// HCCL's limits in the first edition that reads this format.
const (
	portableRanks   = 65536
	portableChipIDs = 64
	portablePorts   = 16
)

var networkTypes = []string{"1DMESH", "2DMESH", "A3_SERVER", "A2_AX_SERVER", "TOPO_FILE_DESC", "CLOS"}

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

// checkPod20 finds nothing: which of a chip's networks count depends on the other pods.
func checkPod20(*Spec, *Member) *problem { return nil }

func assemble20(spec *Spec, servers []server, found *findings) []byte {
	document := document20{Status: v1.RankTableCompleted, Version: Format20}
	scaleOut := chooseScaleOut(spec.scaleOut, servers)
	fabric := fabric{instances: map[instance]attachment{}, addresses: map[instanceAddress]*Member{}}
	for _, server := range servers {
		for i, device := range server.report.Devices {
			chip := server.chips[i].id
			levels := networksOf(device, scaleOut)
			if err := checkNetworks(levels); err != nil {
				found.refuse(server.Member, ReasonNetworkInvalid, "chip %d on %s %v", chip, server.node, err)
			} else {
				fabric.attach(server.Member, chip, levels, found)
			}
			if chip >= portableChipIDs {
				found.warn("%s has chip %d, but earlier editions of CANN number them below %d", server.name, chip, portableChipIDs)
			}
			document.Ranks = append(document.Ranks, rank20{Rank: server.firstRank + i, LocalID: chip, DeviceID: chip, Levels: levels})
		}
	}
	if document.RankCount = len(document.Ranks); document.RankCount > portableRanks {
		found.warn("earlier editions of CANN read at most %d ranks", portableRanks)
	}
	return marshal(document)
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

// checkNetworks holds one chip's levels against HCCL's rules. Its error reads on from the chip's name.
func checkNetworks(networks []ascend.Network) error {
	if len(networks) == 0 {
		return fmt.Errorf("reports no network level")
	}
	previous := -1
	for _, network := range networks {
		if err := checkLayer(network, previous); err != nil {
			return err
		}
		for _, address := range network.Addresses {
			if err := checkAddress(address); err != nil {
				return fmt.Errorf("reports at layer %d %w", network.Layer, err)
			}
		}
		previous = network.Layer
	}
	return nil
}

func checkLayer(network ascend.Network, previous int) error {
	switch {
	case network.Layer <= previous || network.Layer > maxLayer:
		return fmt.Errorf("reports the net_layer %d; layers must rise, from 0 to at most %d", network.Layer, maxLayer)
	case network.InstanceID == "" || len(network.InstanceID) > maxNameBytes:
		return fmt.Errorf("reports at layer %d a net_instance_id that is not 1 to %d bytes long", network.Layer, maxNameBytes)
	case !slices.Contains(networkTypes, network.Type):
		return fmt.Errorf("reports at layer %d the unknown net_type %.64q", network.Layer, network.Type)
	case len(network.Addresses) > maxAddresses:
		return fmt.Errorf("reports at layer %d more than %d addresses", network.Layer, maxAddresses)
	}
	return nil
}

func checkAddress(address ascend.Address) error {
	var valid bool
	switch address.Type {
	case "EID":
		eid, err := hex.DecodeString(address.Address)
		valid = err == nil && len(eid) == eidBytes
	case "IPV4":
		valid = parseIP(address.Address).Is4()
	case "IPV6":
		valid = parseIP(address.Address).Is6()
	}
	switch {
	case !valid:
		return fmt.Errorf("the address %.64q, which is not of its type %.64q", address.Address, address.Type)
	case len(address.Ports) == 0 || slices.ContainsFunc(address.Ports, func(p string) bool { return p == "" || len(p) > maxPortBytes }):
		return fmt.Errorf("the address %s without ports, or with one that is not 1 to %d bytes long", address.Address, maxPortBytes)
	case len(address.PlaneID) > maxNameBytes:
		return fmt.Errorf("a plane_id of over %d bytes", maxNameBytes)
	}
	return nil
}

// fabric holds each chip's networks against those of the chips before it.
type fabric struct {
	instances map[instance]attachment
	addresses map[instanceAddress]*Member
}

type instance struct {
	layer int
	id    string
}

type instanceAddress struct {
	instance
	address string
}

// attachment is a chip's presence in a network.
type attachment struct {
	member          *Member
	chip, addresses int
}

func (f fabric) attach(member *Member, chip int, networks []ascend.Network, found *findings) {
	for _, network := range networks {
		net, this := instance{network.Layer, network.InstanceID}, attachment{member, chip, len(network.Addresses)}
		if first, ok := f.instances[net]; !ok {
			f.instances[net] = this
		} else if first.addresses != this.addresses {
			fewer, more := first, this
			if fewer.addresses > more.addresses {
				fewer, more = more, fewer
			}
			found.refuse(fewer.member, ReasonNetworkInvalid, "chip %d on %s has %d addresses in network %.64q at layer %d, but chip %d on %s has %d",
				fewer.chip, fewer.member.node, fewer.addresses, net.id, net.layer, more.chip, more.member.node, more.addresses)
		}
		for _, address := range network.Addresses {
			// Chips of one node may share its network card.
			key := instanceAddress{net, address.Address}
			if holder := f.addresses[key]; holder != nil && holder.node != member.node {
				found.refuse(member, ReasonAddressDuplicate, "%s and %s both report the address %s", holder.name, member.name, address.Address)
			}
			f.addresses[key] = member
			if len(address.Ports) > portablePorts {
				found.warn("an address of %s has over %d ports, which earlier editions of CANN refuse", member.name, portablePorts)
			}
		}
	}
}

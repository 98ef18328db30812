package ranktable

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// HCCL's limits in every edition.
const (
	maxLayer     = 7
	maxNameBytes = 1024
	maxAddresses = 24
	maxPortBytes = 32
	eidBytes     = 16
)

// HCCL's limits in the first edition that reads this format.
const (
	portableRanks   = 65536
	portableChipIDs = 64
	portablePorts   = 16
)

var networkTypes = []string{"1DMESH", "2DMESH", "A3_SERVER", "A2_AX_SERVER", "TOPO_FILE_DESC", "CLOS"}

// listedRank is a rank of format 2.0 as the rules see it.
type listedRank struct {
	// server and chip say where the rank is in positions. A file has no servers, so each rank is one.
	server, chip      int
	localID, deviceID int
	levels            []ascend.Network
}

// instance is one network at one layer.
type instance struct {
	layer int
	id    string
}

func (i instance) String() string { return fmt.Sprintf("network %.64q at layer %d", i.id, i.layer) }

var (
	ruleRankCount = &rule{
		forPods:  fmt.Sprintf("earlier editions of CANN read at most %d ranks", portableRanks),
		forFiles: fmt.Sprintf("earlier editions of CANN read at most %d ranks", portableRanks),
	}
	ruleChipNumber20 = &rule{
		forPods:  fmt.Sprintf("{pod} has chip {chip}, but earlier editions of CANN number them below %d", portableChipIDs),
		forFiles: fmt.Sprintf("earlier editions of CANN number chips below %d", portableChipIDs),
	}
	ruleHasLevels = &rule{
		reason:   ReasonNetworkInvalid,
		forPods:  "chip {chip} on {node} reports no network level",
		forFiles: "must not be empty",
	}
	ruleLevelValid = &rule{
		reason:   ReasonNetworkInvalid,
		forPods:  "chip {chip} on {node} {value}",
		forFiles: "the rank {value}",
	}
	ruleNetworkAddressValid = &rule{
		reason:   ReasonNetworkInvalid,
		forPods:  "chip {chip} on {node} reports at layer {otherValue} {value}",
		forFiles: "the rank reports {value}",
	}
	rulePortCount = &rule{
		forPods:  fmt.Sprintf("an address of {pod} has over %d ports, which earlier editions of CANN refuse", portablePorts),
		forFiles: fmt.Sprintf("has over %d ports, which earlier editions of CANN refuse", portablePorts),
	}
	ruleEqualAddressLists = &rule{
		reason:   ReasonNetworkInvalid,
		forPods:  "chip {chip} on {node} has {value}, but chip {otherChip} on {otherNode} has {otherValue}",
		forFiles: "has {value}, but {otherPath} has {otherValue}; HCCL needs as many for every rank",
	}
)

// validateRanks applies the rules of format 2.0.
func validateRanks(ranks []listedRank, report reporter) {
	if len(ranks) > portableRanks {
		report(violation{rule: ruleRankCount, at: position{part: partRankList}})
	}
	lists := addressLists{votes: map[listLength]int{}, lists: make([]addressList, 0, len(ranks))}
	for _, rank := range ranks {
		at := position{server: rank.server, chip: rank.chip}
		if rank.localID >= portableChipIDs {
			report(violation{rule: ruleChipNumber20, at: at.of(partLocalID)})
		}
		if rank.deviceID >= portableChipIDs {
			report(violation{rule: ruleChipNumber20, at: at.of(partDeviceID)})
		}
		if len(rank.levels) == 0 {
			report(violation{rule: ruleHasLevels, at: at.of(partLevelList)})
		}
		previous := -1
		for i, network := range rank.levels {
			at.level = i
			if validateLevel(at, network, previous, report) {
				lists.add(at.of(partAddressList), network)
			}
			previous = network.Layer
		}
	}
	lists.validate(report)
}

// validateLevel reports whether the level is sound enough to be compared with those of other ranks.
func validateLevel(at position, network ascend.Network, previousLayer int, report reporter) bool {
	levelErr := layerError(network, previousLayer)
	if levelErr != nil {
		report(violation{rule: ruleLevelValid, at: at.of(partLevel), value: levelErr})
	}
	for i, address := range network.Addresses {
		at.address = i
		if err := addressError(address); err != nil {
			report(violation{rule: ruleNetworkAddressValid, at: at.of(partAddress), value: err, otherValue: network.Layer})
		}
		if len(address.Ports) > portablePorts {
			report(violation{rule: rulePortCount, at: at.of(partPorts)})
		}
	}
	return levelErr == nil
}

// layerError and addressError read on from the name of the chip or rank.
func layerError(network ascend.Network, previous int) error {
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

func addressError(address ascend.Address) error {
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

// addressLists collects how many addresses each rank has in each network. HCCL wants them equal.
type addressLists struct {
	lists []addressList
	// votes counts the ranks with each length of list in each network.
	votes map[listLength]int
}

type addressList struct {
	at position
	listLength
}

type listLength struct {
	network instance
	length  int
}

func (l listLength) String() string { return fmt.Sprintf("%d addresses in %s", l.length, l.network) }

func (a *addressLists) add(at position, network ascend.Network) {
	length := listLength{instance{network.Layer, network.InstanceID}, len(network.Addresses)}
	a.lists = append(a.lists, addressList{at, length})
	a.votes[length]++
}

// validate blames the ranks that differ from most. An empty list never sets the standard, because it
// is what a chip gets that lacks the network.
func (a *addressLists) validate(report reporter) {
	usual := map[instance]addressList{}
	for _, list := range a.lists {
		best, known := usual[list.network]
		if list.length > 0 && (!known || a.votes[list.listLength] > a.votes[best.listLength]) {
			usual[list.network] = list
		}
	}
	for _, list := range a.lists {
		if best, known := usual[list.network]; known && list.length != best.length {
			report(violation{rule: ruleEqualAddressLists, at: list.at, other: best.at, value: list.listLength, otherValue: best.length})
		}
	}
}

package hccl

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

// Rank is a rank of format 2.0 as the rules see it.
type Rank struct {
	// Server and Chip say where the rank is in positions. A file has no servers, so each rank is one.
	Server, Chip      int
	LocalID, DeviceID int
	Levels            []ascend.Network
}

// Instance is one network at one layer.
type Instance struct {
	Layer int
	ID    string
}

func (i Instance) String() string { return fmt.Sprintf("network %.64q at layer %d", i.ID, i.Layer) }

var (
	ruleRankCount = &Rule{
		ForPods:  fmt.Sprintf("earlier editions of CANN read at most %d ranks", portableRanks),
		ForFiles: fmt.Sprintf("earlier editions of CANN read at most %d ranks", portableRanks),
	}
	ruleChipNumber20 = &Rule{
		ForPods: fmt.Sprintf("{pod} has chip {chip}, but earlier editions of CANN number them below %d",
			portableChipIDs),
		ForFiles: fmt.Sprintf("earlier editions of CANN number chips below %d", portableChipIDs),
	}
	ruleHasLevels = &Rule{
		Reason:   ReasonNetworkInvalid,
		ForPods:  "chip {chip} on {node} reports no network level",
		ForFiles: "must not be empty",
	}
	ruleLevelValid = &Rule{
		Reason:   ReasonNetworkInvalid,
		ForPods:  "chip {chip} on {node} {value}",
		ForFiles: "the rank {value}",
	}
	ruleNetworkAddressValid = &Rule{
		Reason:   ReasonNetworkInvalid,
		ForPods:  "chip {chip} on {node} reports at layer {otherValue} {value}",
		ForFiles: "the rank reports {value}",
	}
	rulePortCount = &Rule{
		ForPods: fmt.Sprintf("an address of {pod} has over %d ports, which earlier editions of CANN refuse",
			portablePorts),
		ForFiles: fmt.Sprintf("has over %d ports, which earlier editions of CANN refuse", portablePorts),
	}
	ruleEqualAddressLists = &Rule{
		Reason:   ReasonNetworkInvalid,
		ForPods:  "chip {chip} on {node} has {value}, but chip {otherChip} on {otherNode} has {otherValue}",
		ForFiles: "has {value}, but {otherPath} has {otherValue}; HCCL needs as many for every rank",
	}
)

// ValidateRanks applies the rules of format 2.0.
func ValidateRanks(ranks []Rank, report Reporter) {
	if len(ranks) > portableRanks {
		report(Violation{Rule: ruleRankCount, At: Position{Part: PartRankList}})
	}
	lists := addressLists{votes: map[listLength]int{}, lists: make([]addressList, 0, len(ranks))}
	for _, rank := range ranks {
		at := Position{Server: rank.Server, Chip: rank.Chip}
		if rank.LocalID >= portableChipIDs {
			report(Violation{Rule: ruleChipNumber20, At: at.Of(PartLocalID)})
		}
		if rank.DeviceID >= portableChipIDs {
			report(Violation{Rule: ruleChipNumber20, At: at.Of(PartDeviceID)})
		}
		if len(rank.Levels) == 0 {
			report(Violation{Rule: ruleHasLevels, At: at.Of(PartLevelList)})
		}
		previous := -1
		for i, network := range rank.Levels {
			at.Level = i
			if validateLevel(at, network, previous, report) {
				lists.add(at.Of(PartAddressList), network)
			}
			previous = network.Layer
		}
	}
	lists.validate(report)
}

// validateLevel reports whether the level is sound enough to be compared with those of other ranks.
func validateLevel(at Position, network ascend.Network, previousLayer int, report Reporter) bool {
	levelErr := layerError(network, previousLayer)
	if levelErr != nil {
		report(Violation{Rule: ruleLevelValid, At: at.Of(PartLevel), value: levelErr})
	}
	for i, address := range network.Addresses {
		at.Address = i
		if err := AddressError(address); err != nil {
			report(Violation{
				Rule:       ruleNetworkAddressValid,
				At:         at.Of(PartAddress),
				value:      err,
				otherValue: network.Layer,
			})
		}
		if len(address.Ports) > portablePorts {
			report(Violation{Rule: rulePortCount, At: at.Of(PartPorts)})
		}
	}
	return levelErr == nil
}

// layerError returns an error whose text follows the name of a chip or rank in a message.
func layerError(network ascend.Network, previous int) error {
	switch {
	case network.Layer <= previous || network.Layer > maxLayer:
		return fmt.Errorf("reports the net_layer %d; layers must rise, from 0 to at most %d", network.Layer, maxLayer)
	case network.InstanceID == "" || len(network.InstanceID) > maxNameBytes:
		return fmt.Errorf("reports at layer %d a net_instance_id that is not 1 to %d bytes long",
			network.Layer, maxNameBytes)
	case !slices.Contains(networkTypes, network.Type):
		return fmt.Errorf("reports at layer %d the unknown net_type %.64q", network.Layer, network.Type)
	case len(network.Addresses) > maxAddresses:
		return fmt.Errorf("reports at layer %d more than %d addresses", network.Layer, maxAddresses)
	}
	return nil
}

// AddressError says what is wrong with an address. The text follows the word "reports" in a message.
func AddressError(address ascend.Address) error {
	var valid bool
	switch address.Type {
	case "EID":
		eid, err := hex.DecodeString(address.Address)
		valid = err == nil && len(eid) == eidBytes
	case "IPV4":
		valid = ParseIP(address.Address).Is4()
	case "IPV6":
		valid = ParseIP(address.Address).Is6()
	}
	switch {
	case !valid:
		return fmt.Errorf("the address %.64q, which is not of its type %.64q", address.Address, address.Type)
	case len(address.Ports) == 0 || slices.ContainsFunc(address.Ports, isInvalidPort):
		return fmt.Errorf("the address %s without ports, or with one that is not 1 to %d bytes long",
			address.Address, maxPortBytes)
	case len(address.PlaneID) > maxNameBytes:
		return fmt.Errorf("a plane_id of over %d bytes", maxNameBytes)
	}
	return nil
}

func isInvalidPort(port string) bool { return port == "" || len(port) > maxPortBytes }

// addressLists collects how many addresses each rank has in each network. HCCL wants them equal.
type addressLists struct {
	lists []addressList
	// votes counts the ranks with each length of list in each network.
	votes map[listLength]int
}

type addressList struct {
	at Position
	listLength
}

type listLength struct {
	network Instance
	length  int
}

func (l listLength) String() string { return fmt.Sprintf("%d addresses in %s", l.length, l.network) }

func (a *addressLists) add(at Position, network ascend.Network) {
	length := listLength{Instance{network.Layer, network.InstanceID}, len(network.Addresses)}
	a.lists = append(a.lists, addressList{at, length})
	a.votes[length]++
}

// validate reports the ranks that differ from the majority. Empty lists never count as the majority, because a chip
// that lacks the network gets an empty list.
func (a *addressLists) validate(report Reporter) {
	usual := map[Instance]addressList{}
	for _, list := range a.lists {
		best, known := usual[list.network]
		if list.length > 0 && (!known || a.votes[list.listLength] > a.votes[best.listLength]) {
			usual[list.network] = list
		}
	}
	for _, list := range a.lists {
		if best, known := usual[list.network]; known && list.length != best.length {
			report(Violation{
				Rule:       ruleEqualAddressLists,
				At:         list.at,
				Other:      best.at,
				value:      list.listLength,
				otherValue: best.length,
			})
		}
	}
}

package ranktable

import (
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/jsonfile"
)

// file20 holds the first list of addresses that a file of format 2.0 has in each network.
type file20 map[instance]addressList

type addressList struct {
	*jsonfile.Value
	length int
}

func checkFile20(root *jsonfile.Value) (ids rankIDs) {
	list := root.Required("rank_list")
	ranks := countedList(list, bareIndex(root.Required("rank_count")))
	if len(ranks) > portableRanks {
		list.Warnf("earlier editions of CANN read at most %d ranks", portableRanks)
	}
	f := file20{}
	for _, entry := range ranks {
		rank := entry.Object()
		ids = append(ids, bareIndex(rank.Required("rank_id")))
		for _, key := range []string{"local_id", "device_id"} {
			if chip := bareIndex(rank.Required(key)); chip.ok && chip.number >= portableChipIDs {
				chip.Warnf("earlier editions of CANN number chips below %d", portableChipIDs)
			}
		}
		previous := -1
		for _, level := range filledList(rank.Required("level_list")) {
			previous = f.checkLevel(level.Object(), previous)
		}
	}
	return ids
}

// checkLevel returns the layer that the next level must be above.
func (f file20) checkLevel(level *jsonfile.Value, previous int) int {
	layer, list := bareIndex(level.Required("net_layer")), level.Required("rank_addr_list")
	id, hasID := level.Required("net_instance_id").Text()
	netType, hasType := level.Required("net_type").Text()
	level.Optional("net_attr").Text()
	entries, hasList := list.List()
	network := ascend.Network{Layer: layer.number, InstanceID: id, Type: netType}
	for _, entry := range entries {
		network.Addresses = append(network.Addresses, checkListedAddress(entry.Object()))
	}
	if !layer.ok || !hasID || !hasType || !hasList {
		return previous
	}

	if err := checkLayer(network, previous); err != nil {
		level.Errorf("the rank %v", err)
	}
	net := instance{network.Layer, network.InstanceID}
	if first, ok := f[net]; !ok {
		f[net] = addressList{list, len(entries)}
	} else if first.length != len(entries) {
		list.Errorf("has %d addresses, but %s has %d in the same network; HCCL needs as many for every rank", len(entries), first.Path(), first.length)
	}
	return network.Layer
}

func checkListedAddress(entry *jsonfile.Value) (address ascend.Address) {
	var hasType, hasAddress bool
	address.Type, hasType = entry.Required("addr_type").Text()
	address.Address, hasAddress = entry.Required("addr").Text()
	address.PlaneID, _ = entry.Optional("plane_id").Text()
	list := entry.Required("ports")
	ports, readable := list.List()
	for _, field := range ports {
		port, ok := field.Text()
		address.Ports, readable = append(address.Ports, port), readable && ok
	}
	if len(ports) > portablePorts {
		list.Warnf("has over %d ports, which earlier editions of CANN refuse", portablePorts)
	}
	if err := checkAddress(address); err != nil && hasType && hasAddress && readable {
		entry.Errorf("the rank reports %v", err)
	}
	return address
}

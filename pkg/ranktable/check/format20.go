package check

import (
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// spareLocalID is the local_id of a spare chip that stands in for the one in replaced_local_id.
const spareLocalID = 64

// checkFile20 reads format 2.0, and returns the number of ranks.
func checkFile20(root *jsonfile.Value) int {
	detour := root.Optional("detour")
	if text, ok := detour.Text(); ok && text != "" && text != "true" && text != "false" {
		detour.Errorf(`is %.64q, but must be "true" or "false"`, text)
	}
	list := root.Required("rank_list")
	f := fields{{Part: hccl.PartRankList}: list}
	var ids rankIDs
	var ranks []hccl.Rank
	for i, item := range countedList(list, bareIndex(root.Required("rank_count"))) {
		entry := item.Object()
		ids = append(ids, bareIndex(entry.Required("rank_id")))
		ranks = append(ranks, f.readRank(hccl.Position{Server: i}, entry))
	}
	hccl.ValidateRanks(ranks, f.report)
	ids.check()
	return len(ids)
}

func (f fields) readRank(at hccl.Position, entry *jsonfile.Value) hccl.Rank {
	checkPort(bareIndex(entry.Optional("device_port")))
	checkPort(bareIndex(entry.Optional("host_port")))

	rank := hccl.Rank{Server: at.Server}
	local := bareIndex(entry.Required("local_id"))
	if replaced := entry.Optional("replaced_local_id"); replaced != nil && local.number == spareLocalID {
		local = bareIndex(replaced)
	}
	if local.ok {
		rank.LocalID = local.number
		f[at.Of(hccl.PartLocalID)] = local.Value
	}
	if device := bareIndex(entry.Required("device_id")); device.ok {
		rank.DeviceID = device.number
		f[at.Of(hccl.PartDeviceID)] = device.Value
	}

	list := entry.Required("level_list")
	levels, ok := list.List()
	if ok && len(levels) == 0 {
		f[at.Of(hccl.PartLevelList)] = list
	}
	for _, item := range levels {
		at.Level = len(rank.Levels)
		if network, ok := f.readLevel(at, item.Object()); ok {
			rank.Levels = append(rank.Levels, network)
		}
	}
	return rank
}

// readLevel returns false if a field is missing or of the wrong type. The rules then skip the level.
func (f fields) readLevel(at hccl.Position, level *jsonfile.Value) (ascend.Network, bool) {
	layer := bareIndex(level.Required("net_layer"))
	id, hasID := level.Required("net_instance_id").Text()
	network := ascend.Network{Layer: layer.number, InstanceID: id, Type: "CLOS"}
	// HCCL has a default for the type, so any valid one will do for the rules.
	if netType, ok := level.Expected("net_type").Text(); ok {
		network.Type = netType
	}
	level.Optional("net_attr").Text()

	list := level.Required("rank_addr_list")
	entries, hasList := list.List()
	for i, item := range entries {
		at.Address = i
		network.Addresses = append(network.Addresses, f.readAddress(at, item.Object()))
	}
	at.Address = 0
	f[at.Of(hccl.PartLevel)] = level
	f[at.Of(hccl.PartAddressList)] = list
	return network, layer.ok && hasID && hasList
}

func (f fields) readAddress(at hccl.Position, entry *jsonfile.Value) ascend.Address {
	addressType, hasType := entry.Required("addr_type").Text()
	text, hasAddress := entry.Required("addr").Text()
	plane, _ := entry.Optional("plane_id").Text()
	address := ascend.Address{Type: addressType, Address: text, PlaneID: plane}

	list := entry.Required("ports")
	ports, hasPorts := list.List()
	for _, field := range ports {
		port, ok := field.Text()
		address.Ports = append(address.Ports, port)
		hasPorts = hasPorts && ok
	}
	f[at.Of(hccl.PartPorts)] = list
	f[at.Of(hccl.PartAddress)] = entry
	if !hasType || !hasAddress || !hasPorts {
		delete(f, at.Of(hccl.PartAddress))
	}
	return address
}

package ranktable

import (
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/jsonfile"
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
	f := fields{{part: partRankList}: list}
	var ids rankIDs
	var ranks []listedRank
	for i, item := range countedList(list, bareIndex(root.Required("rank_count"))) {
		entry := item.Object()
		ids = append(ids, bareIndex(entry.Required("rank_id")))
		ranks = append(ranks, f.readRank(position{server: i}, entry))
	}
	validateRanks(ranks, f.report)
	ids.check()
	return len(ids)
}

func (f fields) readRank(at position, entry *jsonfile.Value) listedRank {
	checkPort(bareIndex(entry.Optional("device_port")))
	checkPort(bareIndex(entry.Optional("host_port")))

	rank := listedRank{server: at.server}
	local := bareIndex(entry.Required("local_id"))
	if replaced := entry.Optional("replaced_local_id"); replaced != nil && local.number == spareLocalID {
		local = bareIndex(replaced)
	}
	if local.ok {
		rank.localID = local.number
		f[at.of(partLocalID)] = local.Value
	}
	if device := bareIndex(entry.Required("device_id")); device.ok {
		rank.deviceID = device.number
		f[at.of(partDeviceID)] = device.Value
	}

	list := entry.Required("level_list")
	levels, ok := list.List()
	if ok && len(levels) == 0 {
		f[at.of(partLevelList)] = list
	}
	for _, item := range levels {
		at.level = len(rank.levels)
		if network, ok := f.readLevel(at, item.Object()); ok {
			rank.levels = append(rank.levels, network)
		}
	}
	return rank
}

// readLevel returns false if a field is missing or of the wrong type. The rules then skip the level.
func (f fields) readLevel(at position, level *jsonfile.Value) (ascend.Network, bool) {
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
		at.address = i
		network.Addresses = append(network.Addresses, f.readAddress(at, item.Object()))
	}
	at.address = 0
	f[at.of(partLevel)] = level
	f[at.of(partAddressList)] = list
	return network, layer.ok && hasID && hasList
}

func (f fields) readAddress(at position, entry *jsonfile.Value) ascend.Address {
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
	f[at.of(partPorts)] = list
	f[at.of(partAddress)] = entry
	if !hasType || !hasAddress || !hasPorts {
		delete(f, at.of(partAddress))
	}
	return address
}

package check

import (
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// groupFile is what has been read so far of a file in the group_list layout. That has two forms.
// Without the key deploy_mode, an instance is a pod, and HCCL numbers the ranks itself. With it, an
// instance is one rank.
type groupFile struct {
	*serverFile
	instanceIsRank bool
	// serverIndexes finds a server by its ID, which several instances may share.
	serverIndexes        map[string]int
	groupNames, podNames uniqueValues[string]
}

// checkGroupList returns the number of ranks.
func checkGroupList(root *jsonfile.Value) int {
	checkStatus(root)
	f := groupFile{
		serverFile:     newServerFile(),
		instanceIsRank: root.Optional("deploy_mode") != nil,
		serverIndexes:  map[string]int{},
		groupNames:     uniqueValues[string]{},
		podNames:       uniqueValues[string]{},
	}
	if f.instanceIsRank {
		field := root.Required("para_plane_nic_location")
		if location, ok := field.Text(); ok && location == "host" {
			field.Errorf(`must be "device": HCCL does not use the host's network in this layout`)
		} else if ok && location != "device" {
			field.Warnf(`is %.64q, but the 910 and A2 need "device"`, location)
		}
	}
	ranks := 0
	for _, group := range countedList(root.Required("group_list"), quotedIndex(root.Required("group_count"))) {
		ranks += f.readGroup(group.Object())
	}
	f.validate()
	return ranks
}

// readGroup returns the number of devices in the group.
func (f groupFile) readGroup(group *jsonfile.Value) int {
	checkName(group.Required("group_name"), f.groupNames)
	instances := countedList(group.Required("instance_list"), quotedIndex(group.Required("instance_count")))
	devices := 0
	for _, instance := range instances {
		devices += f.readInstance(instance.Object(), len(instances) > 1)
	}

	key := "device_count"
	if f.instanceIsRank {
		key = "device_num"
		if servers := quotedIndex(group.Required("server_num")); servers.ok && servers.number == 0 {
			servers.Errorf("must be above 0")
		}
	}
	if count := quotedIndex(group.Required(key)); count.ok && devices > 0 && count.number != devices {
		count.Errorf("is %d, but the group has %d devices", count.number, devices)
	}
	return devices
}

// readInstance returns the number of devices in the instance.
func (f groupFile) readInstance(instance *jsonfile.Value, hasPeers bool) int {
	server := f.serverOf(instance)
	list := instance.Required("devices")
	devices := filledList(list)
	if f.instanceIsRank {
		f.addRank(server, quotedIndex(instance.Required("rank_id")))
		if len(devices) > 1 {
			list.Errorf("has %d devices, but with a deploy_mode each instance is one rank", len(devices))
		}
	} else {
		checkName(instance.Required("pod_name"), f.podNames)
	}

	for _, item := range devices {
		device := item.Object()
		var ip *jsonfile.Value
		if hasPeers || f.instanceIsRank {
			ip = device.Required("device_ip")
		}
		if added := f.addDevice(server, device, ip, nil); !f.instanceIsRank && added.ID > hccl.LastChipAtlas800 {
			device.Optional("device_id").Errorf("is above %d, which HCCL refuses in this layout", hccl.LastChipAtlas800)
		}
	}
	return len(devices)
}

// serverOf returns the index of an instance's server, which it adds if it is new.
func (f groupFile) serverOf(instance *jsonfile.Value) int {
	index := f.addServer(instance.Required("server_id"))
	id := f.servers[index].ID
	if known, ok := f.serverIndexes[id]; ok && id != "" {
		f.servers = f.servers[:index]
		delete(f.fields, hccl.Position{Part: hccl.PartServerID, Server: index})
		return known
	}
	f.serverIndexes[id] = index
	f.fields[hccl.Position{Part: hccl.PartDeviceList, Server: index}] = instance
	if !f.instanceIsRank {
		f.servers[index].LastChip = 0 // This form has a stricter limit of its own.
	}
	return index
}

// checkName is for the name of a group or a pod, which may be empty.
func checkName(field *jsonfile.Value, others uniqueValues[string]) {
	name, ok := field.Text()
	if !ok {
		return
	}
	if len(name) > hccl.MaxIDBytes {
		field.Errorf("must be at most %d bytes long", hccl.MaxIDBytes)
	}
	others.add(name, field)
}

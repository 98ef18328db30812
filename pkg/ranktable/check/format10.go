package check

import (
	"math"
	"net/netip"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// serverFile is what has been read so far of a file that lists servers and their devices.
type serverFile struct {
	fields    fields
	servers   []hccl.Server
	ranks     rankIDs
	backupIPs uniqueValues[netip.Addr]
}

func newServerFile() *serverFile {
	return &serverFile{fields: fields{}, backupIPs: uniqueValues[netip.Addr]{}}
}

// checkFile10 reads formats 1.0 and 1.2, and returns the number of ranks.
func checkFile10(root *jsonfile.Value, format hccl.Format) int {
	checkStatus(root)
	superPods := root.Expected("super_pod_list")
	// HCCL reads a super_device_id only in format 1.2, and needs it only if there are super pods.
	superDeviceID := func(*jsonfile.Value, string) *jsonfile.Value { return nil }
	switch {
	case format != hccl.Format12:
		superPods.Warnf("is not part of format %s; super pods need the version %q", format, hccl.Format12)
	case superPods == nil:
		superDeviceID = (*jsonfile.Value).Expected
	default:
		superDeviceID = (*jsonfile.Value).Required
	}

	f := newServerFile()
	for _, item := range countedList(root.Required("server_list"), quotedIndex(root.Expected("server_count"))) {
		entry := item.Object()
		server := f.readServer(entry)
		list := entry.Required("device")
		f.fields[hccl.Position{Part: hccl.PartDeviceList, Server: server}] = list
		for _, item := range filledList(list) {
			device := item.Object()
			ip := device.Expected("device_ip")
			added := f.addDevice(server, device, ip, superDeviceID(device, "super_device_id"))
			f.addRank(server, quotedIndex(device.Required("rank_id")))
			f.checkDeviceOptions(device, added)
		}
	}
	f.validate()
	if format == hccl.Format12 {
		f.checkSuperPods(superPods)
	}
	return len(f.ranks)
}

// addServer returns the index of the new server.
func (f *serverFile) addServer(id *jsonfile.Value) int {
	index := len(f.servers)
	f.servers = append(f.servers, hccl.Server{
		ID:        f.fields.text(hccl.Position{Part: hccl.PartServerID, Server: index}, id),
		FirstRank: math.MaxInt32,
		LastChip:  hccl.LastChip910,
	})
	return index
}

func (f *serverFile) readServer(entry *jsonfile.Value) int {
	index := f.addServer(entry.Required("server_id"))
	at := hccl.Position{Part: hccl.PartHostIP, Server: index}
	if field := entry.Expected("host_ip"); field == nil {
		f.fields[at] = entry
	} else if text, ok := field.Text(); ok {
		f.servers[index].HostIP = hccl.ParseIP(text)
		if f.servers[index].HostIP.IsValid() {
			f.fields[at] = field
		} else {
			field.Errorf("%.64q is not an IP address", text)
		}
	}
	field := entry.Optional("container_ip")
	if text, ok := field.Text(); ok && text != "" && !hccl.ParseIP(text).IsValid() {
		field.Warnf("%.64q is not an IP address, which MindIE needs here", text)
	}
	return index
}

// addDevice adds a chip to a server. ip and superDeviceID are nil where HCCL does not read them.
func (f *serverFile) addDevice(index int, entry, ip, superDeviceID *jsonfile.Value) hccl.Chip {
	server := &f.servers[index]
	at := hccl.Position{Part: hccl.PartDevice, Server: index, Chip: len(server.Chips)}
	device := ascend.Device{
		IP:            f.fields.text(at.Of(hccl.PartDeviceIP), ip),
		SuperDeviceID: f.fields.text(at.Of(hccl.PartSuperDeviceID), superDeviceID),
	}
	parsed := hccl.ParseChip(device)
	if id := quotedIndex(entry.Required("device_id")); id.ok {
		parsed.ID = id.number
		f.fields[at.Of(hccl.PartDeviceID)] = id.Value
	}
	if ip != nil && f.fields[at.Of(hccl.PartDeviceIP)] == nil {
		parsed.UnreadableIP = true // It is not a string, which has been reported.
	}
	f.fields[at] = entry
	server.Devices = append(server.Devices, device)
	server.Chips = append(server.Chips, parsed)
	return parsed
}

func (f *serverFile) addRank(index int, rank indexField) {
	f.ranks = append(f.ranks, rank)
	if server := &f.servers[index]; rank.ok {
		server.FirstRank = min(server.FirstRank, rank.number)
		server.LastRank = max(server.LastRank, rank.number)
	}
}

// checkDeviceOptions covers the keys that people add by hand. The server writes none of them.
func (f *serverFile) checkDeviceOptions(device *jsonfile.Value, own hccl.Chip) {
	for _, key := range []string{"device_port", "device_vnic_port", "host_port", "backup_device_port"} {
		checkPort(quotedIndex(device.Optional(key)))
	}
	device.Optional("net_position").Text()
	device.Optional("net_protocol").Text()

	field := device.Optional("backup_device_ip")
	text, ok := field.Text()
	if !ok || text == "" {
		return
	}
	ips := hccl.ParseIPList(text)
	if ips == nil {
		field.Errorf("%.64q is not an IP address", text)
	}
	for _, ip := range ips {
		if slices.Contains(own.IPs, ip) {
			field.Errorf("is the chip's own address; it must be that of the other chip of its NPU")
		} else {
			f.backupIPs.add(ip, field)
		}
	}
}

// validate applies the rules that the server also applies to its own tables.
func (f *serverFile) validate() {
	for i := range f.servers {
		hccl.ValidateChipIDs(i, &f.servers[i], f.fields.report)
		hccl.ValidateAddresses(i, &f.servers[i], f.fields.report)
		hccl.ValidateSuperDeviceIDs(i, &f.servers[i], f.fields.report)
	}
	hccl.ValidateServerList(f.servers, f.fields.report)
	f.ranks.check()
}

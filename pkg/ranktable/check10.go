package ranktable

import (
	"math"
	"net/netip"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/jsonfile"
)

// serverFile is what has been read so far of a file that lists servers and their devices.
type serverFile struct {
	fields    fields
	servers   []listedServer
	ranks     rankIDs
	backupIPs claims[netip.Addr]
}

func newServerFile() *serverFile {
	return &serverFile{fields: fields{}, backupIPs: claims[netip.Addr]{}}
}

// checkFile10 reads formats 1.0 and 1.2, and returns the number of ranks.
func checkFile10(root *jsonfile.Value, format Format) int {
	checkStatus(root)
	superPods := root.Expected("super_pod_list")
	// HCCL reads a super_device_id only in format 1.2, and needs it only if there are super pods.
	superDeviceID := func(*jsonfile.Value, string) *jsonfile.Value { return nil }
	switch {
	case format != Format12:
		superPods.Warnf("is not part of format %s; super pods need the version %q", format, Format12)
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
		f.fields[position{part: partDeviceList, server: server}] = list
		for _, item := range filledList(list) {
			device := item.Object()
			added := f.addDevice(server, device, device.Expected("device_ip"), superDeviceID(device, "super_device_id"))
			f.addRank(server, quotedIndex(device.Required("rank_id")))
			f.checkDeviceOptions(device, added)
		}
	}
	f.validate()
	if format == Format12 {
		f.checkSuperPods(superPods)
	}
	return len(f.ranks)
}

// addServer returns the index of the new server.
func (f *serverFile) addServer(id *jsonfile.Value) int {
	index := len(f.servers)
	f.servers = append(f.servers, listedServer{
		id:        f.fields.text(position{part: partServerID, server: index}, id),
		firstRank: math.MaxInt32,
		lastChip:  lastChip910,
	})
	return index
}

func (f *serverFile) readServer(entry *jsonfile.Value) int {
	index := f.addServer(entry.Required("server_id"))
	at := position{part: partHostIP, server: index}
	if field := entry.Expected("host_ip"); field == nil {
		f.fields[at] = entry
	} else if text, ok := field.Text(); ok {
		if f.servers[index].hostIP = parseIP(text); f.servers[index].hostIP.IsValid() {
			f.fields[at] = field
		} else {
			field.Errorf("%.64q is not an IP address", text)
		}
	}
	field := entry.Optional("container_ip")
	if text, ok := field.Text(); ok && text != "" && !parseIP(text).IsValid() {
		field.Warnf("%.64q is not an IP address, which MindIE needs here", text)
	}
	return index
}

// addDevice adds a chip to a server. ip and superDeviceID are nil where HCCL does not read them.
func (f *serverFile) addDevice(index int, entry, ip, superDeviceID *jsonfile.Value) chip {
	server := &f.servers[index]
	at := position{part: partDevice, server: index, chip: len(server.chips)}
	device := ascend.Device{
		IP:            f.fields.text(at.of(partDeviceIP), ip),
		SuperDeviceID: f.fields.text(at.of(partSuperDeviceID), superDeviceID),
	}
	parsed := parseChip(device)
	if id := quotedIndex(entry.Required("device_id")); id.ok {
		parsed.id = id.number
		f.fields[at.of(partDeviceID)] = id.Value
	}
	if ip != nil && f.fields[at.of(partDeviceIP)] == nil {
		parsed.unreadableIP = true // It is not a string, which has been reported.
	}
	f.fields[at] = entry
	server.devices = append(server.devices, device)
	server.chips = append(server.chips, parsed)
	return parsed
}

func (f *serverFile) addRank(index int, rank indexField) {
	f.ranks = append(f.ranks, rank)
	if server := &f.servers[index]; rank.ok {
		server.firstRank = min(server.firstRank, rank.number)
		server.lastRank = max(server.lastRank, rank.number)
	}
}

// checkDeviceOptions covers the keys that people add by hand. Build writes none of them.
func (f *serverFile) checkDeviceOptions(device *jsonfile.Value, own chip) {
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
	ips := parseIPList(text)
	if ips == nil {
		field.Errorf("%.64q is not an IP address", text)
	}
	for _, ip := range ips {
		if slices.Contains(own.ips, ip) {
			field.Errorf("is the chip's own address; it must be that of the other chip of its NPU")
		} else {
			f.backupIPs.claim(ip, field)
		}
	}
}

// validate applies the rules that Build applies too.
func (f *serverFile) validate() {
	for i := range f.servers {
		validateChipIDs(i, &f.servers[i], f.fields.report)
		validateAddresses(i, &f.servers[i], f.fields.report)
		validateSuperDeviceIDs(i, &f.servers[i], f.fields.report)
	}
	validateServerList(f.servers, f.fields.report)
	f.ranks.check()
}

package ranktable

import (
	"net/netip"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/jsonfile"
)

// file10 is what has been seen so far of a file of format 1.0 or 1.2.
type file10 struct {
	format      Format
	multiServer bool

	ranks            rankIDs
	servers          []*listedServer
	serverIDs        claims[string]
	deviceIPs        claims[netip.Addr]
	hosts, devices   family
	warnedOfNoChipIP bool
}

// listedServer is an entry of server_list.
type listedServer struct {
	id             string
	idField        *jsonfile.Value
	ranks          rankIDs
	superDeviceIDs []superDeviceField
}

type superDeviceField struct {
	*jsonfile.Value
	id uint64
}

func checkFile10(root *jsonfile.Value, format Format) rankIDs {
	status := root.Required("status")
	if state, ok := status.Text(); ok && state != string(v1.RankTableCompleted) {
		status.Errorf("is %.64q, and HCCL waits until it is %q", state, v1.RankTableCompleted)
	}
	servers := countedList(root.Required("server_list"), quotedIndex(root.Required("server_count")))
	f := file10{format: format, multiServer: len(servers) > 1, serverIDs: claims[string]{}, deviceIPs: claims[netip.Addr]{}}
	for _, server := range servers {
		f.checkServer(server.Object())
	}
	if format == Format12 {
		checkSuperPods(root.Required("super_pod_list"), f.servers)
	} else {
		root.Optional("super_pod_list").Warnf("is not part of format %s; super pods need the version %q", format, Format12)
	}
	return f.ranks
}

func (f *file10) checkServer(entry *jsonfile.Value) {
	server := &listedServer{idField: entry.Required("server_id")}
	server.id = checkID(server.idField, f.serverIDs)
	checkIP(entry.Optional("host_ip"), &f.hosts)
	if field := entry.Optional("container_ip"); field != nil {
		if text, ok := field.Text(); ok && text != "" && !parseIP(text).IsValid() {
			field.Warnf("%.64q is not an IP address, which MindIE needs here", text)
		}
	}

	devices, chips := entry.Required("device"), claims[int]{}
	for _, device := range filledList(devices) {
		f.checkDevice(device.Object(), server, chips)
	}
	f.servers, f.ranks = append(f.servers, server), append(f.ranks, server.ranks...)
	if these, first := len(server.ranks), len(f.servers[0].ranks); these != first && these > 0 && first > 0 {
		devices.Warnf("has %d chips and the first server has %d: HCCL allows unequal servers only on A2 and later hardware", these, first)
	}
}

func (f *file10) checkDevice(device *jsonfile.Value, server *listedServer, chips claims[int]) {
	server.ranks = append(server.ranks, quotedIndex(device.Required("rank_id")))
	if chip := quotedIndex(device.Required("device_id")); chip.ok {
		chips.claim(chip.number, chip.Value)
		if chip.number > lastChip910 {
			chip.Warnf("is above %d, which HCCL refuses on the 910, A2 and A3", lastChip910)
		}
	}
	f.checkDeviceIP(device)
	if f.format != Format12 {
		return
	}
	field := device.Required("super_device_id")
	if text, ok := field.Text(); ok {
		if id, valid := superDeviceID(ascend.Device{SuperDeviceID: text}); valid {
			server.superDeviceIDs = append(server.superDeviceIDs, superDeviceField{field, id})
		} else {
			field.Errorf("%.64q is not the ID of a chip in a super pod", text)
		}
	}
}

func (f *file10) checkDeviceIP(device *jsonfile.Value) {
	field := device.Optional("device_ip")
	switch text, ok := field.Text(); {
	case ok && text != "":
		family := &f.devices
		if !f.multiServer {
			family = nil
		}
		if ip := checkIPText(field, text, family); ip.IsValid() {
			f.deviceIPs.claim(ip, field)
		}
	case (ok || field == nil) && device != nil && f.multiServer && !f.warnedOfNoChipIP:
		f.warnedOfNoChipIP = true
		device.Warnf("this is the first chip without a device_ip: the 910 and A2 refuse that across servers, and elsewhere HCCL may use the host's network")
	}
}

func checkIP(field *jsonfile.Value, others *family) {
	if text, ok := field.Text(); ok {
		checkIPText(field, text, others)
	}
}

// checkIPText holds an address against the others of its kind, unless those are nil.
func checkIPText(field *jsonfile.Value, text string, others *family) netip.Addr {
	ip := parseIP(text)
	switch {
	case !ip.IsValid():
		field.Errorf("%.64q is not an IP address", text)
	case others != nil && !others.admit(ip):
		field.Errorf("%s and %s mix IPv4 and IPv6", others.first, ip)
	}
	return ip
}

// checkID returns a server_id or super_pod_id, or "" if there is none.
func checkID(field *jsonfile.Value, others claims[string]) string {
	id, ok := field.Text()
	switch {
	case !ok:
	case id == "" || len(id) > maxIDBytes:
		field.Errorf("must be 1 to %d bytes long", maxIDBytes)
	case len(id) > portableIDBytes:
		field.Warnf("is over %d bytes long, which later editions of CANN may refuse", portableIDBytes)
	}
	if id != "" {
		others.claim(id, field)
	}
	return id
}

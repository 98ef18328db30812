package ranktable

import (
	"net/netip"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// HCCL's limits on a server_id or super_pod_id: that of every edition, and that of later ones.
const (
	maxIDBytes      = 127
	portableIDBytes = 64
)

// The highest chip numbers that HCCL takes on the Atlas 800, and on A2 and A3.
const lastChipAtlas800, lastChip910 = 7, 15

func checkPod10(_ *Spec, member *Member) *problem {
	for i, chip := range member.chips {
		switch address := member.report.Devices[i].IP; {
		case address == "-1":
			return problemf(ReasonDeviceIPUnreadable, "chip %d on %s reports the address -1", chip.id, member.node)
		case address != "" && !chip.ip.IsValid():
			return problemf(ReasonDeviceIPUnreadable, "chip %d on %s reports the address %.64q", chip.id, member.node, address)
		}
	}
	return nil
}

func assemble10(spec *Spec, servers []server, found *findings) []byte {
	checkServers10(spec, servers, found)
	return fields10(spec, servers, 0).raw("}")
}

// fields10 leaves the object open, with room for more. Start scripts read it with awk, so the order
// of the fields is part of the format.
func fields10(spec *Spec, servers []server, room int) jsonText {
	last := servers[len(servers)-1] // It has the longest ranks.
	perChip := len(server10(nil, spec, last))/len(last.chips) + 2
	text := make(jsonText, 0, perChip*(last.firstRank+len(last.chips))+room)
	text = text.field(`{"status":`, string(v1.RankTableCompleted)).raw(`,"server_list":[`)
	for i, server := range servers {
		text = server10(text.commaBefore(i), spec, server)
	}
	return text.numeral(`],"server_count":`, len(servers)).field(`,"version":`, string(spec.Format))
}

func server10(text jsonText, spec *Spec, server server) jsonText {
	text = text.raw(`{"device":[`)
	for i, device := range server.report.Devices {
		text = text.commaBefore(i).field(`{"device_id":`, device.ID).field(`,"device_ip":`, device.IP)
		if spec.Format == Format12 {
			text = text.optional(`,"super_device_id":`, device.SuperDeviceID)
		}
		text = text.numeral(`,"rank_id":`, server.firstRank+i).raw("}")
	}
	if text = text.raw("]"); spec.mindIE {
		text = text.optional(`,"hardware_type":`, server.hardwareType)
	}
	return text.field(`,"server_id":`, server.id).optional(`,"host_ip":`, server.report.HostIP).field(`,"container_ip":`, server.podIP).raw("}")
}

func checkServers10(spec *Spec, servers []server, found *findings) {
	checkServerIDs(servers, found)
	checkDeviceIPs(spec, servers, found)
	warnOfHardwareLimits(spec, servers, found)
}

func checkServerIDs(servers []server, found *findings) {
	holders := make(map[string]*Member, len(servers))
	for _, server := range servers {
		switch holder := holders[server.id]; {
		case server.id == "" || len(server.id) > maxIDBytes:
			found.refuse(server.Member, ReasonServerIDInvalid, "the server_id %.64q is not 1 to %d bytes long", server.id, maxIDBytes)
		case holder != nil:
			found.refuse(server.Member, ReasonAddressDuplicate, "%s and %s both report the server_id %.64q", holder.name, server.name, server.id)
		case len(server.id) > portableIDBytes:
			found.warn("the server_id of %s is over %d bytes long, which later editions of CANN may refuse", server.name, portableIDBytes)
		}
		holders[server.id] = server.Member
	}
}

func checkDeviceIPs(spec *Spec, servers []server, found *findings) {
	// Positions by address. Without pointers the map is half the size, and the collector skips it.
	holders := make(map[[16]byte]int32, len(servers)*len(servers[0].chips))
	var hosts, devices family
	for position, server := range servers {
		if !hosts.admit(server.hostIP) {
			found.refuse(server.Member, ReasonAddressFamilyMixed, "the host addresses %s and %s mix IPv4 and IPv6", hosts.first, server.hostIP)
		}
		for _, chip := range server.chips {
			switch holder, taken := holders[chip.ip.As16()]; {
			case !chip.ip.IsValid() && len(servers) > 1 && needsDeviceIPs(spec, server):
				found.refuse(server.Member, ReasonDeviceIPUnreadable, "chip %d on %s reports no address", chip.id, server.node)
			case !chip.ip.IsValid():
				found.warn("chip %d on %s reports no address, so HCCL may use the host's network", chip.id, server.node)
			case taken:
				found.refuse(server.Member, ReasonAddressDuplicate, "%s and %s both report the address %s", servers[holder].name, server.name, chip.ip)
			case !devices.admit(chip.ip) && len(servers) > 1:
				found.refuse(server.Member, ReasonAddressFamilyMixed, "the chip addresses %s and %s mix IPv4 and IPv6", devices.first, chip.ip)
			}
			if chip.ip.IsValid() {
				holders[chip.ip.As16()] = int32(position)
			}
		}
	}
}

// needsDeviceIPs is true of the 910 and A2, whose servers reach each other by the chips' own ports only.
func needsDeviceIPs(spec *Spec, server server) bool {
	return spec.Format == Format10 && server.npus.Resource == ascend.Resource910 &&
		spec.hardware != ascend.HardwareByAccelerator(ascend.AcceleratorA3)
}

// family remembers whether the first address that it saw was IPv4.
type family struct{ first netip.Addr }

func (f *family) admit(ip netip.Addr) bool {
	if !f.first.IsValid() {
		f.first = ip
	}
	return !ip.IsValid() || ip.Is4() == f.first.Is4()
}

func warnOfHardwareLimits(spec *Spec, servers []server, found *findings) {
	const (
		areaSize                         = 4
		mindIEMaxServers, mindIEMaxRanks = 60, 512
	)
	atlas800 := spec.hardware == ascend.HardwareByAccelerator(ascend.AcceleratorAtlas800)
	lastChip := lastChip910
	if atlas800 {
		lastChip = lastChipAtlas800
	}
	for _, server := range servers {
		if server.npus.Resource == ascend.Resource910 && slices.ContainsFunc(server.chips, func(c chip) bool { return c.id > lastChip }) {
			found.warn("%s has a chip numbered above %d, which HCCL refuses on this hardware", server.name, lastChip)
		}
		straddles := slices.ContainsFunc(server.chips, func(c chip) bool { return c.id/areaSize != server.chips[0].id/areaSize })
		if atlas800 && straddles && len(server.chips) <= areaSize {
			found.warn("the chips of %s straddle the two areas (0-3 and 4-7) of the Atlas 800 %s", server.name, server.node)
		}
	}
	last := servers[len(servers)-1]
	if spec.mindIE && (len(servers) > mindIEMaxServers || last.firstRank+len(last.chips) > mindIEMaxRanks) {
		found.warn("MindIE loads at most %d servers and %d ranks", mindIEMaxServers, mindIEMaxRanks)
	}
}

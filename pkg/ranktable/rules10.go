package ranktable

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// HCCL's limits on a server_id or super_pod_id: that of every edition, and that of later ones.
const (
	maxIDBytes      = 127
	portableIDBytes = 64
)

// The highest chip numbers that HCCL takes on the Atlas 800, and on A2 and A3.
const lastChipAtlas800, lastChip910 = 7, 15

// listedServer is a server as the rules see it.
type listedServer struct {
	id     string
	hostIP netip.Addr
	// devices is what was reported or written, and chips is the same, parsed.
	devices []ascend.Device
	chips   []chip
	// firstRank and lastRank are the lowest and the highest of the server's ranks.
	firstRank, lastRank int

	// The rest depends on the hardware, of which a file says nothing.

	// lastChip is the highest device_id that HCCL takes, or 0 if that is not known.
	lastChip int
	// needsDeviceIPs is true where servers reach each other by the chips' own ports only.
	needsDeviceIPs bool
	// sharedNode is the server's node if other servers may use the same chips there.
	sharedNode string
}

var (
	ruleChipUnique = &rule{
		reason:   ReasonDeviceDuplicate,
		forPods:  "the device annotation lists chip {chip} twice",
		forFiles: mustBeUnique,
	}
	ruleChipNumber = &rule{
		forPods:  "{pod} has a chip numbered above {value}, which HCCL refuses on this hardware",
		forFiles: "is above {value}, which HCCL refuses on the 910, A2 and A3",
	}
	ruleEqualServers = &rule{
		forPods: "{otherPod} has {otherValue} chips and {pod} has {value}: " +
			"HCCL allows unequal servers only on A2 and later hardware",
		forFiles: "has {value} chips and the first server has {otherValue}: " +
			"HCCL allows unequal servers only on A2 and later hardware",
	}
	ruleServerIDLength = &rule{
		reason:   ReasonServerIDInvalid,
		forPods:  fmt.Sprintf("the server_id {value} is not 1 to %d bytes long", maxIDBytes),
		forFiles: fmt.Sprintf("must be 1 to %d bytes long", maxIDBytes),
	}
	ruleServerIDPortable = &rule{
		forPods: fmt.Sprintf("the server_id of {pod} is over %d bytes long, which later editions of CANN may refuse",
			portableIDBytes),
		forFiles: fmt.Sprintf("is over %d bytes long, which later editions of CANN may refuse", portableIDBytes),
	}
	ruleServerIDUnique = &rule{
		reason:   ReasonAddressDuplicate,
		forPods:  "{otherPod} and {pod} both report the server_id {value}",
		forFiles: mustBeUnique,
	}
	ruleAddressReadable = &rule{
		reason:   ReasonDeviceIPUnreadable,
		forPods:  "chip {chip} on {node} reports the address {value}",
		forFiles: "{value} is not an IP address",
	}
	ruleAddressNotFailed = &rule{
		reason:   ReasonDeviceIPUnreadable,
		forPods:  "chip {chip} on {node} reports the address -1",
		forFiles: "{value} is not an IP address: the device plugin writes it when it cannot read the chip's address",
	}
	ruleAddressRequired = &rule{
		reason:   ReasonDeviceIPUnreadable,
		forPods:  "chip {chip} on {node} reports no address",
		forFiles: "has no device_ip",
	}
	ruleAddressAdvised = &rule{
		forPods: "chip {chip} on {node} reports no address, so HCCL may use the host's network",
		forFiles: "this is the first chip without a device_ip: the 910 and A2 refuse that across servers, " +
			"and elsewhere HCCL may use the host's network",
	}
	ruleAddressUnique = &rule{
		reason:   ReasonAddressDuplicate,
		forPods:  "{otherPod} and {pod} both report the address {value}",
		forFiles: mustBeUnique,
	}
	ruleAddressCount = &rule{
		reason: ReasonDeviceIPUnreadable,
		forPods: "chip {chip} on {node} reports {value} addresses, " +
			"but chip {otherChip} on {otherNode} reports {otherValue}",
		forFiles: "has {value} addresses, but {otherPath} has {otherValue}; HCCL needs as many for every chip",
	}
	ruleOneVirtualNPU = &rule{
		forPods: "{otherPod} and {pod} have virtual NPUs, which have no address of their own, " +
			"so HCCL cannot connect them",
		forFiles: "is the placeholder of a virtual NPU, as is {otherPath}; " +
			"start scripts can read this table, but HCCL refuses it",
	}
	ruleChipNotShared = &rule{
		forPods:  "{otherPod} and {pod} share chip {chip} on {node}, so HCCL cannot connect them",
		forFiles: "is the same chip as {otherPath}",
	}
	ruleChipFamily = &rule{
		reason:   ReasonAddressFamilyMixed,
		forPods:  "the chip addresses {otherValue} and {value} mix IPv4 and IPv6",
		forFiles: "{otherValue} and {value} mix IPv4 and IPv6",
	}
	ruleHostFamily = &rule{
		reason:   ReasonAddressFamilyMixed,
		forPods:  "the host addresses {otherValue} and {value} mix IPv4 and IPv6",
		forFiles: "{otherValue} and {value} mix IPv4 and IPv6",
	}
	ruleHostNetwork = &rule{
		reason: ReasonAnnotationInvalid,
		forPods: "the device annotation has no host_ip, " +
			"but HCCL will use the hosts' network because the chips of {otherPod} have no address",
		forFiles: "needs a host_ip: rank 0 has one and no device_ip, so HCCL uses the hosts' network",
	}
)

// validateChipIDs applies the rule on one server that holds in every format.
func validateChipIDs(index int, server *listedServer, report reporter) {
	holders := map[int]position{}
	for i, chip := range server.chips {
		at := position{part: partDeviceID, server: index, chip: i}
		if holder, taken := holders[chip.id]; taken {
			report(violation{rule: ruleChipUnique, at: at, other: holder})
		} else if chip.id != unknownChip && !chip.virtual {
			// Several virtual NPUs can be cut from one chip.
			holders[chip.id] = at
		}
	}
}

// validateAddresses applies the rules of formats 1.0 and 1.2 that need no other server.
func validateAddresses(index int, server *listedServer, report reporter) {
	for i, chip := range server.chips {
		at := position{part: partDeviceIP, server: index, chip: i}
		switch address := server.devices[i].IP; {
		case address == "-1":
			report(violation{rule: ruleAddressNotFailed, at: at, value: address})
		case chip.unreadableIP:
			report(violation{rule: ruleAddressReadable, at: at, value: address})
		}
	}
}

// validateServerList applies the remaining rules of format 1.0, which 1.2 shares.
func validateServerList(servers []listedServer, report reporter) {
	validateServerIDs(servers, report)
	validateSizes(servers, report)
	validateMissingAddresses(servers, report)
	validateUniqueAddresses(servers, report)
	validateAddressCounts(servers, report)
	if len(servers) > 1 {
		validateFamily(hostAddresses(servers), ruleHostFamily, report)
		validateFamily(chipAddresses(servers), ruleChipFamily, report)
	}
}

func validateServerIDs(servers []listedServer, report reporter) {
	holders := make(map[string]int, len(servers))
	for i := range servers {
		id := servers[i].id
		at := position{part: partServerID, server: i}
		switch holder, taken := holders[id]; {
		case id == "" || len(id) > maxIDBytes:
			report(violation{rule: ruleServerIDLength, at: at, value: id})
		case taken:
			report(violation{rule: ruleServerIDUnique, at: at, other: position{part: partServerID, server: holder}, value: id})
			continue
		case len(id) > portableIDBytes:
			report(violation{rule: ruleServerIDPortable, at: at})
		}
		holders[id] = i
	}
}

func validateSizes(servers []listedServer, report reporter) {
	for i := range servers {
		server := &servers[i]
		if these, first := len(server.chips), len(servers[0].chips); these != first && these > 0 && first > 0 {
			report(violation{rule: ruleEqualServers, at: position{part: partDeviceList, server: i}, value: these, otherValue: first})
		}
		for j := range server.chips {
			if server.lastChip > 0 && server.chips[j].id > server.lastChip {
				report(violation{rule: ruleChipNumber, at: position{part: partDeviceID, server: i, chip: j}, value: server.lastChip})
			}
		}
	}
}

func validateMissingAddresses(servers []listedServer, report reporter) {
	advised := false
	for at, chip := range allChips(servers, partDevice) {
		switch server := &servers[at.server]; {
		case !chip.lacksAddress():
		case len(servers) > 1 && server.needsDeviceIPs:
			report(violation{rule: ruleAddressRequired, at: at})
		case !advised && (len(servers) > 1 || server.hostIP.IsValid()):
			advised = true
			report(violation{rule: ruleAddressAdvised, at: at})
		}
	}

	// Rank 0 decides for all whether HCCL uses the hosts' network.
	decider := slices.IndexFunc(servers, func(s listedServer) bool { return s.firstRank == 0 && len(s.chips) > 0 })
	if decider < 0 || !servers[decider].hostIP.IsValid() {
		return
	}
	if slices.ContainsFunc(servers[decider].chips, func(c chip) bool { return !c.lacksAddress() }) {
		return
	}
	for i := range servers {
		if !servers[i].hostIP.IsValid() {
			report(violation{rule: ruleHostNetwork, at: position{part: partHostIP, server: i}, other: position{server: decider}})
		}
	}
}

func validateUniqueAddresses(servers []listedServer, report reporter) {
	if len(servers) == 0 {
		return
	}
	// Without pointers the map is half the size, and the collector skips it.
	type holder struct{ server, chip int32 }
	holders := make(map[[16]byte]holder, min(len(servers)*len(servers[0].chips), portableRanks))
	var virtual []position
	for at, chip := range allChips(servers, partDeviceIP) {
		if chip.virtual && len(virtual) < 2 {
			virtual = append(virtual, at)
		}
		for _, ip := range chip.ips {
			first, taken := holders[ip.As16()]
			if !taken {
				holders[ip.As16()] = holder{int32(at.server), int32(at.chip)}
				continue
			}
			found := violation{rule: ruleAddressUnique, at: at, value: ip}
			found.other = position{part: partDeviceIP, server: int(first.server), chip: int(first.chip)}
			node, other := servers[at.server].sharedNode, &servers[first.server]
			if node != "" && node == other.sharedNode && chip.id == other.chips[first.chip].id {
				found.rule = ruleChipNotShared
			}
			report(found)
		}
	}
	if len(virtual) == 2 {
		report(violation{rule: ruleOneVirtualNPU, at: virtual[1], other: virtual[0]})
	}
}

// validateAddressCounts matters only where a device_ip lists several addresses.
func validateAddressCounts(servers []listedServer, report reporter) {
	var first position
	want := 0
	for at, chip := range allChips(servers, partDeviceIP) {
		switch count := max(len(chip.ips), 1); {
		case chip.unreadableIP:
		case want == 0:
			first = at
			want = count
		case count != want:
			report(violation{rule: ruleAddressCount, at: at, other: first, value: count, otherValue: want})
		}
	}
}

// validateFamily blames the addresses of the rarer family, so that one odd server is not outvoted
// just because it comes first.
func validateFamily(addresses iter.Seq2[position, netip.Addr], broken *rule, report reporter) {
	var first, firstOfOther netip.Addr
	lead := 0
	for _, ip := range addresses {
		if !first.IsValid() {
			first = ip
		}
		if ip.Is4() == first.Is4() {
			lead++
			continue
		}
		lead--
		if !firstOfOther.IsValid() {
			firstOfOther = ip
		}
	}
	if !firstOfOther.IsValid() {
		return
	}
	usual := first
	if lead < 0 {
		usual = firstOfOther
	}
	for at, ip := range addresses {
		if ip.Is4() != usual.Is4() {
			report(violation{rule: broken, at: at, value: ip, otherValue: usual})
		}
	}
}

// allChips yields every chip, with the position of one of its parts.
func allChips(servers []listedServer, of part) iter.Seq2[position, *chip] {
	return func(yield func(position, *chip) bool) {
		for i := range servers {
			for j := range servers[i].chips {
				if !yield(position{part: of, server: i, chip: j}, &servers[i].chips[j]) {
					return
				}
			}
		}
	}
}

func chipAddresses(servers []listedServer) iter.Seq2[position, netip.Addr] {
	return func(yield func(position, netip.Addr) bool) {
		for at, chip := range allChips(servers, partDeviceIP) {
			if len(chip.ips) > 0 && !yield(at, chip.ips[0]) {
				return
			}
		}
	}
}

func hostAddresses(servers []listedServer) iter.Seq2[position, netip.Addr] {
	return func(yield func(position, netip.Addr) bool) {
		for i := range servers {
			if servers[i].hostIP.IsValid() && !yield(position{part: partHostIP, server: i}, servers[i].hostIP) {
				return
			}
		}
	}
}

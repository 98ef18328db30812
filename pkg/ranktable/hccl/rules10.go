package hccl

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// HCCL's limits on a server_id or super_pod_id: that of every edition, and that of later ones.
const (
	MaxIDBytes      = 127
	portableIDBytes = 64
)

// The highest chip numbers that HCCL takes on the Atlas 800, and on A2 and A3.
const (
	LastChipAtlas800 = 7
	LastChip910      = 15
)

// Server is a server as the rules see it.
type Server struct {
	ID     string
	HostIP netip.Addr
	// Devices is what was reported or written, and Chips is the same, parsed.
	Devices []ascend.Device
	Chips   []Chip
	// FirstRank and LastRank are the lowest and the highest of the server's ranks.
	FirstRank, LastRank int

	// The rest depends on the hardware, of which a file says nothing.

	// LastChip is the highest device_id that HCCL takes, or 0 if that is not known.
	LastChip int
	// NeedsDeviceIPs is true where servers reach each other by the chips' own ports only.
	NeedsDeviceIPs bool
	// SharedNode is the server's node if other servers may use the same chips there.
	SharedNode string
}

var (
	ruleChipUnique = &Rule{
		Reason:   ReasonDeviceDuplicate,
		ForPods:  "the device annotation lists chip {chip} twice",
		ForFiles: mustBeUnique,
	}
	ruleChipNumber = &Rule{
		ForPods:  "{pod} has a chip numbered above {value}, which HCCL refuses on this hardware",
		ForFiles: "is above {value}, which HCCL refuses on the 910, A2 and A3",
	}
	ruleEqualServers = &Rule{
		ForPods: "{otherPod} has {otherValue} chips and {pod} has {value}: " +
			"HCCL allows unequal servers only on A2 and later hardware",
		ForFiles: "has {value} chips and the first server has {otherValue}: " +
			"HCCL allows unequal servers only on A2 and later hardware",
	}
	ruleServerIDLength = &Rule{
		Reason:   ReasonServerIDInvalid,
		ForPods:  fmt.Sprintf("the server_id {value} is not 1 to %d bytes long", MaxIDBytes),
		ForFiles: fmt.Sprintf("must be 1 to %d bytes long", MaxIDBytes),
	}
	ruleServerIDPortable = &Rule{
		ForPods: fmt.Sprintf("the server_id of {pod} is over %d bytes long, which later editions of CANN may refuse",
			portableIDBytes),
		ForFiles: fmt.Sprintf("is over %d bytes long, which later editions of CANN may refuse", portableIDBytes),
	}
	ruleServerIDUnique = &Rule{
		Reason:   ReasonAddressDuplicate,
		ForPods:  "{otherPod} and {pod} both report the server_id {value}",
		ForFiles: mustBeUnique,
	}
	ruleAddressReadable = &Rule{
		Reason:   ReasonDeviceIPUnreadable,
		ForPods:  "chip {chip} on {node} reports the address {value}",
		ForFiles: "{value} is not an IP address",
	}
	ruleAddressNotFailed = &Rule{
		Reason:   ReasonDeviceIPUnreadable,
		ForPods:  "chip {chip} on {node} reports the address -1",
		ForFiles: "{value} is not an IP address: the device plugin writes it when it cannot read the chip's address",
	}
	ruleAddressRequired = &Rule{
		Reason:   ReasonDeviceIPUnreadable,
		ForPods:  "chip {chip} on {node} reports no address",
		ForFiles: "has no device_ip",
	}
	ruleAddressAdvised = &Rule{
		ForPods: "chip {chip} on {node} reports no address, so HCCL may use the host's network",
		ForFiles: "this is the first chip without a device_ip: the 910 and A2 refuse that across servers, " +
			"and elsewhere HCCL may use the host's network",
	}
	ruleAddressUnique = &Rule{
		Reason:   ReasonAddressDuplicate,
		ForPods:  "{otherPod} and {pod} both report the address {value}",
		ForFiles: mustBeUnique,
	}
	ruleAddressCount = &Rule{
		Reason: ReasonDeviceIPUnreadable,
		ForPods: "chip {chip} on {node} reports {value} addresses, " +
			"but chip {otherChip} on {otherNode} reports {otherValue}",
		ForFiles: "has {value} addresses, but {otherPath} has {otherValue}; HCCL needs as many for every chip",
	}
	ruleOneVirtualNPU = &Rule{
		ForPods: "{otherPod} and {pod} have virtual NPUs, which have no address of their own, " +
			"so HCCL cannot connect them",
		ForFiles: "is the placeholder of a virtual NPU, as is {otherPath}; " +
			"start scripts can read this table, but HCCL refuses it",
	}
	ruleChipNotShared = &Rule{
		ForPods:  "{otherPod} and {pod} share chip {chip} on {node}, so HCCL cannot connect them",
		ForFiles: "is the same chip as {otherPath}",
	}
	ruleChipFamily = &Rule{
		Reason:   ReasonAddressFamilyMixed,
		ForPods:  "the chip addresses {otherValue} and {value} mix IPv4 and IPv6",
		ForFiles: "{otherValue} and {value} mix IPv4 and IPv6",
	}
	ruleHostFamily = &Rule{
		Reason:   ReasonAddressFamilyMixed,
		ForPods:  "the host addresses {otherValue} and {value} mix IPv4 and IPv6",
		ForFiles: "{otherValue} and {value} mix IPv4 and IPv6",
	}
	ruleHostNetwork = &Rule{
		Reason: ReasonAnnotationInvalid,
		ForPods: "the device annotation has no host_ip, " +
			"but HCCL will use the hosts' network because the chips of {otherPod} have no address",
		ForFiles: "needs a host_ip: rank 0 has one and no device_ip, so HCCL uses the hosts' network",
	}
)

// ValidateChipIDs applies the rule on one server that holds in every format.
func ValidateChipIDs(index int, server *Server, report Reporter) {
	holders := map[int]Position{}
	for i, chip := range server.Chips {
		at := Position{Part: PartDeviceID, Server: index, Chip: i}
		if holder, taken := holders[chip.ID]; taken {
			report(Violation{Rule: ruleChipUnique, At: at, Other: holder})
		} else if chip.ID != UnknownChip && !chip.Virtual {
			// Several virtual NPUs can be cut from one chip.
			holders[chip.ID] = at
		}
	}
}

// ValidateAddresses applies the rules of formats 1.0 and 1.2 that need no other server.
func ValidateAddresses(index int, server *Server, report Reporter) {
	for i, chip := range server.Chips {
		at := Position{Part: PartDeviceIP, Server: index, Chip: i}
		switch address := server.Devices[i].IP; {
		case address == "-1":
			report(Violation{Rule: ruleAddressNotFailed, At: at, value: address})
		case chip.UnreadableIP:
			report(Violation{Rule: ruleAddressReadable, At: at, value: address})
		}
	}
}

// ValidateServerList applies the remaining rules of format 1.0, which 1.2 shares.
func ValidateServerList(servers []Server, report Reporter) {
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

func validateServerIDs(servers []Server, report Reporter) {
	holders := make(map[string]int, len(servers))
	for i := range servers {
		id := servers[i].ID
		at := Position{Part: PartServerID, Server: i}
		switch holder, taken := holders[id]; {
		case id == "" || len(id) > MaxIDBytes:
			report(Violation{Rule: ruleServerIDLength, At: at, value: id})
		case taken:
			other := Position{Part: PartServerID, Server: holder}
			report(Violation{Rule: ruleServerIDUnique, At: at, Other: other, value: id})
			continue
		case len(id) > portableIDBytes:
			report(Violation{Rule: ruleServerIDPortable, At: at})
		}
		holders[id] = i
	}
}

func validateSizes(servers []Server, report Reporter) {
	for i := range servers {
		server := &servers[i]
		if count, first := len(server.Chips), len(servers[0].Chips); count != first && count > 0 && first > 0 {
			at := Position{Part: PartDeviceList, Server: i}
			report(Violation{Rule: ruleEqualServers, At: at, value: count, otherValue: first})
		}
		for j := range server.Chips {
			if server.LastChip > 0 && server.Chips[j].ID > server.LastChip {
				at := Position{Part: PartDeviceID, Server: i, Chip: j}
				report(Violation{Rule: ruleChipNumber, At: at, value: server.LastChip})
			}
		}
	}
}

func validateMissingAddresses(servers []Server, report Reporter) {
	advised := false
	for at, chip := range allChips(servers, PartDevice) {
		switch server := &servers[at.Server]; {
		case !chip.lacksAddress():
		case len(servers) > 1 && server.NeedsDeviceIPs:
			report(Violation{Rule: ruleAddressRequired, At: at})
		case !advised && (len(servers) > 1 || server.HostIP.IsValid()):
			advised = true
			report(Violation{Rule: ruleAddressAdvised, At: at})
		}
	}

	// Rank 0 decides for all whether HCCL uses the hosts' network.
	rankZero := slices.IndexFunc(servers, func(s Server) bool { return s.FirstRank == 0 && len(s.Chips) > 0 })
	if rankZero < 0 || !servers[rankZero].HostIP.IsValid() {
		return
	}
	if slices.ContainsFunc(servers[rankZero].Chips, func(c Chip) bool { return !c.lacksAddress() }) {
		return
	}
	for i := range servers {
		if !servers[i].HostIP.IsValid() {
			at := Position{Part: PartHostIP, Server: i}
			report(Violation{Rule: ruleHostNetwork, At: at, Other: Position{Server: rankZero}})
		}
	}
}

func validateUniqueAddresses(servers []Server, report Reporter) {
	if len(servers) == 0 {
		return
	}
	// Without pointers the map is half the size, and the garbage collector skips it.
	type holder struct{ server, chip int32 }
	holders := make(map[[16]byte]holder, min(len(servers)*len(servers[0].Chips), portableRanks))
	var virtual []Position
	for at, chip := range allChips(servers, PartDeviceIP) {
		if chip.Virtual && len(virtual) < 2 {
			virtual = append(virtual, at)
		}
		for _, ip := range chip.IPs {
			first, taken := holders[ip.As16()]
			if !taken {
				holders[ip.As16()] = holder{int32(at.Server), int32(at.Chip)}
				continue
			}
			found := Violation{Rule: ruleAddressUnique, At: at, value: ip}
			found.Other = Position{Part: PartDeviceIP, Server: int(first.server), Chip: int(first.chip)}
			node := servers[at.Server].SharedNode
			other := &servers[first.server]
			if node != "" && node == other.SharedNode && chip.ID == other.Chips[first.chip].ID {
				found.Rule = ruleChipNotShared
			}
			report(found)
		}
	}
	if len(virtual) == 2 {
		report(Violation{Rule: ruleOneVirtualNPU, At: virtual[1], Other: virtual[0]})
	}
}

// validateAddressCounts matters only where a device_ip lists several addresses.
func validateAddressCounts(servers []Server, report Reporter) {
	var first Position
	want := 0
	for at, chip := range allChips(servers, PartDeviceIP) {
		switch count := max(len(chip.IPs), 1); {
		case chip.UnreadableIP:
		case want == 0:
			first = at
			want = count
		case count != want:
			report(Violation{Rule: ruleAddressCount, At: at, Other: first, value: count, otherValue: want})
		}
	}
}

// validateFamily reports the addresses of the rarer family. So if one server differs from all the others, that server
// is reported, even if it comes first.
func validateFamily(addresses iter.Seq2[Position, netip.Addr], rule *Rule, report Reporter) {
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
			report(Violation{Rule: rule, At: at, value: ip, otherValue: usual})
		}
	}
}

// allChips yields every chip, with the position of one of its parts.
func allChips(servers []Server, of Part) iter.Seq2[Position, *Chip] {
	return func(yield func(Position, *Chip) bool) {
		for i := range servers {
			for j := range servers[i].Chips {
				if !yield(Position{Part: of, Server: i, Chip: j}, &servers[i].Chips[j]) {
					return
				}
			}
		}
	}
}

func chipAddresses(servers []Server) iter.Seq2[Position, netip.Addr] {
	return func(yield func(Position, netip.Addr) bool) {
		for at, chip := range allChips(servers, PartDeviceIP) {
			if len(chip.IPs) > 0 && !yield(at, chip.IPs[0]) {
				return
			}
		}
	}
}

func hostAddresses(servers []Server) iter.Seq2[Position, netip.Addr] {
	return func(yield func(Position, netip.Addr) bool) {
		for i := range servers {
			if servers[i].HostIP.IsValid() && !yield(Position{Part: PartHostIP, Server: i}, servers[i].HostIP) {
				return
			}
		}
	}
}

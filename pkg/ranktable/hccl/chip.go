package hccl

import (
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// virtualNPUAddress is the placeholder that the device plugin reports for every virtual NPU.
const virtualNPUAddress = "127.0.0.1"

// UnknownChip is the ID of a chip whose device_id is not a number.
const UnknownChip = -1

// Chip is a device of a pod or of a file, parsed.
type Chip struct {
	ID int
	// IPs is empty if the device reports no address, the placeholder of a virtual NPU, or invalid text.
	IPs                   []netip.Addr
	Virtual, UnreadableIP bool

	superDeviceID    uint32
	hasSuperDeviceID bool
}

// ParseChip never fails. It records what cannot be parsed, for the rules to report.
func ParseChip(device ascend.Device) Chip {
	parsed := Chip{ID: UnknownChip, Virtual: device.IP == virtualNPUAddress}
	if id, ok := ParseIndex(device.ID); ok {
		parsed.ID = id
	}
	if device.IP != "" && !parsed.Virtual {
		parsed.IPs = ParseIPList(device.IP)
		parsed.UnreadableIP = parsed.IPs == nil
	}
	if id, err := strconv.ParseUint(device.SuperDeviceID, 10, 32); err == nil && id != math.MaxUint32 {
		parsed.superDeviceID = uint32(id)
		parsed.hasSuperDeviceID = true
	}
	return parsed
}

// lacksAddress is true of a chip that reports nothing at all as its address.
func (c Chip) lacksAddress() bool { return len(c.IPs) == 0 && !c.Virtual && !c.UnreadableIP }

// ParseIPList reads addresses with commas between them. It returns nil if one of them is invalid.
func ParseIPList(text string) []netip.Addr {
	var ips []netip.Addr
	for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		ip := ParseIP(item)
		if !ip.IsValid() {
			return nil
		}
		ips = append(ips, ip)
	}
	return ips
}

// ParseIP returns the zero address for anything that HCCL would not take for one.
func ParseIP(text string) netip.Addr {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" {
		return netip.Addr{}
	}
	return ip
}

// ParseIndex parses a whole number from 0.
func ParseIndex(text string) (index int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 31)
	return int(number), err == nil
}

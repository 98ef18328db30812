package ranktable

import (
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// virtualNPUAddress is what the device plugin reports for every virtual NPU. It is no address.
const virtualNPUAddress = "127.0.0.1"

// unknownChip is the ID of a chip whose device_id is not a number.
const unknownChip = -1

// chip is a device of a pod or of a file, parsed.
type chip struct {
	id int
	// ips is empty if the device reports no address, the placeholder of a virtual NPU, or nonsense.
	ips                   []netip.Addr
	virtual, unreadableIP bool

	superDeviceID    uint32
	hasSuperDeviceID bool
}

func parseChip(device ascend.Device) chip {
	parsed := chip{id: unknownChip, virtual: device.IP == virtualNPUAddress}
	if id, ok := parseIndex(device.ID); ok {
		parsed.id = id
	}
	if device.IP != "" && !parsed.virtual {
		parsed.ips = parseIPList(device.IP)
		parsed.unreadableIP = parsed.ips == nil
	}
	if id, err := strconv.ParseUint(device.SuperDeviceID, 10, 32); err == nil && id != math.MaxUint32 {
		parsed.superDeviceID = uint32(id)
		parsed.hasSuperDeviceID = true
	}
	return parsed
}

// lacksAddress is true of a chip that reports nothing at all as its address.
func (c chip) lacksAddress() bool { return len(c.ips) == 0 && !c.virtual && !c.unreadableIP }

// parseIPList reads addresses with commas between them. It returns nil if one of them is invalid.
func parseIPList(text string) []netip.Addr {
	var ips []netip.Addr
	for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		ip := parseIP(item)
		if !ip.IsValid() {
			return nil
		}
		ips = append(ips, ip)
	}
	return ips
}

// parseIP returns the zero address for anything that HCCL would not take for one.
func parseIP(text string) netip.Addr {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" {
		return netip.Addr{}
	}
	return ip
}

func parseIndex(text string) (index int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 31)
	return int(number), err == nil
}

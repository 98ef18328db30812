package ranktable

import (
	"cmp"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func checkPod10(_ *Spec, member *Member) *problem {
	return member.problemOf(cmp.Or(member.broken.chipIDs, member.broken.addresses))
}

func assemble10(spec *Spec, servers []server, found *findings) []byte {
	validateServerList(listServers(spec, servers), found.reporter(servers))
	warnOfHardwareLimits(spec, servers, found)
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

func listServers(spec *Spec, servers []server) []listedServer {
	listed := make([]listedServer, len(servers))
	for i, server := range servers {
		listed[i] = server.listed(spec)
	}
	return listed
}

// listed describes the server to the rules.
func (s server) listed(spec *Spec) listedServer {
	listed := listedServer{
		id:        s.id,
		hostIP:    s.hostIP,
		devices:   s.report.Devices,
		chips:     s.chips,
		firstRank: s.firstRank,
		lastRank:  s.firstRank + len(s.chips) - 1,
	}
	if spec.softShare {
		listed.sharedNode = s.node
	}
	if s.npus.Resource == ascend.Resource910 {
		listed.needsDeviceIPs = spec.Format == Format10 && !spec.a3
		listed.lastChip = lastChip910
		if spec.atlas800 {
			listed.lastChip = lastChipAtlas800
		}
	}
	return listed
}

// warnOfHardwareLimits covers what a file does not show: the type of server, and that MindIE reads it.
func warnOfHardwareLimits(spec *Spec, servers []server, found *findings) {
	const (
		areaSize                         = 4
		mindIEMaxServers, mindIEMaxRanks = 60, 512
	)
	for _, server := range servers {
		inOtherArea := func(c chip) bool { return c.id/areaSize != server.chips[0].id/areaSize }
		if spec.atlas800 && len(server.chips) <= areaSize && slices.ContainsFunc(server.chips, inOtherArea) {
			found.warn("the chips of %s straddle the two areas (0-3 and 4-7) of the Atlas 800 %s", server.name, server.node)
		}
	}
	last := servers[len(servers)-1]
	if spec.mindIE && (len(servers) > mindIEMaxServers || last.firstRank+len(last.chips) > mindIEMaxRanks) {
		found.warn("MindIE loads at most %d servers and %d ranks", mindIEMaxServers, mindIEMaxRanks)
	}
}

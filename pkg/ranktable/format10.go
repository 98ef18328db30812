package ranktable

import (
	"cmp"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

func checkPod10(_ *Spec, pod *PodInfo) *blockedReason {
	return pod.blockedBy(cmp.Or(pod.violations.chipIDs, pod.violations.addresses))
}

// document10 is hccl.json in formats 1.0 and 1.2, which write numbers as strings. Start scripts read the file with awk,
// so the order of the fields is part of the format.
type document10 struct {
	Status      v1.RankTableState `json:"status"`
	Servers     []server10        `json:"server_list"`
	ServerCount int               `json:"server_count,string"`
	Version     hccl.Format       `json:"version"`
	SuperPods   []superPod        `json:"super_pod_list,omitempty"`
}

type server10 struct {
	Devices      []device10 `json:"device"`
	HardwareType string     `json:"hardware_type,omitempty"`
	ID           string     `json:"server_id"`
	HostIP       string     `json:"host_ip,omitempty"`
	ContainerIP  string     `json:"container_ip"`
}

type device10 struct {
	ID            string `json:"device_id"`
	IP            string `json:"device_ip"`
	SuperDeviceID string `json:"super_device_id,omitempty"`
	Rank          int    `json:"rank_id,string"`
}

func assemble10(spec *Spec, servers []server, found *findings) any {
	hccl.ValidateServerList(listServers(spec, servers), found.reporter(servers))
	warnOfHardwareLimits(spec, servers, found)
	return newDocument10(spec, servers)
}

func newDocument10(spec *Spec, servers []server) *document10 {
	document := &document10{
		Status:      v1.RankTableCompleted,
		Servers:     make([]server10, len(servers)),
		ServerCount: len(servers),
		Version:     spec.Format,
	}
	// All servers share one list of devices, which saves an allocation for each.
	last := servers[len(servers)-1]
	devices := make([]device10, 0, last.firstRank+len(last.chips))
	for i, server := range servers {
		for _, reported := range server.report.Devices {
			device := device10{ID: reported.ID, IP: reported.IP, Rank: len(devices)}
			if spec.Format == hccl.Format12 {
				device.SuperDeviceID = reported.SuperDeviceID
			}
			devices = append(devices, device)
		}
		document.Servers[i] = server10{
			Devices:     devices[server.firstRank:],
			ID:          server.id,
			HostIP:      server.report.HostIP,
			ContainerIP: server.podIP,
		}
		if spec.mindIE {
			document.Servers[i].HardwareType = server.hardwareType
		}
	}
	return document
}

func listServers(spec *Spec, servers []server) []hccl.Server {
	listed := make([]hccl.Server, len(servers))
	for i, server := range servers {
		listed[i] = server.listed(spec)
	}
	return listed
}

// listed describes the server to the rules.
func (s server) listed(spec *Spec) hccl.Server {
	listed := hccl.Server{
		ID:        s.id,
		HostIP:    s.hostIP,
		Devices:   s.report.Devices,
		Chips:     s.chips,
		FirstRank: s.firstRank,
		LastRank:  s.firstRank + len(s.chips) - 1,
	}
	if spec.softShare {
		listed.SharedNode = s.node
	}
	if s.npus.Resource == ascend.Resource910 {
		listed.NeedsDeviceIPs = spec.Format == hccl.Format10 && !spec.a3
		listed.LastChip = hccl.LastChip910
		if spec.atlas800 {
			listed.LastChip = hccl.LastChipAtlas800
		}
	}
	return listed
}

// warnOfHardwareLimits covers what a file does not show: the type of server, and that MindIE reads it.
func warnOfHardwareLimits(spec *Spec, servers []server, found *findings) {
	const (
		areaSize         = 4
		mindIEMaxServers = 60
		mindIEMaxRanks   = 512
	)
	for _, server := range servers {
		inOtherArea := func(c hccl.Chip) bool { return c.ID/areaSize != server.chips[0].ID/areaSize }
		if spec.atlas800 && len(server.chips) <= areaSize && slices.ContainsFunc(server.chips, inOtherArea) {
			found.warn("the chips of %s straddle the two areas (0-3 and 4-7) of the Atlas 800 %s",
				server.name, server.node)
		}
	}
	last := servers[len(servers)-1]
	if spec.mindIE && (len(servers) > mindIEMaxServers || last.firstRank+len(last.chips) > mindIEMaxRanks) {
		found.warn("MindIE loads at most %d servers and %d ranks", mindIEMaxServers, mindIEMaxRanks)
	}
}

package ranktable

import (
	"math"
	"slices"
	"strconv"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// superPod is what format 1.2 adds to 1.0.
type superPod struct {
	ID      string           `json:"super_pod_id"`
	Servers []superPodServer `json:"server_list"`

	last    server
	holders map[uint64]*Member
}

type superPodServer struct {
	ID string `json:"server_id"`
}

func checkPod12(spec *Spec, member *Member) *problem {
	if problem := checkPod10(spec, member); problem != nil {
		return problem
	}
	for _, device := range member.report.Devices {
		if _, ok := superDeviceID(device); !ok {
			return problemf(ReasonSuperPodInvalid, "chip %s on %s reports the super_device_id %.64q, so it is in no super pod",
				device.ID, member.node, device.SuperDeviceID)
		}
	}
	if _, ok := parseIndex(member.superPodRank); spec.softSuperPods && !ok && member.superPodRank != "" {
		return problemf(ReasonSuperPodInvalid, "the annotation %s is %.64q, not a number from 0", ascend.AnnotationSuperPodRank, member.superPodRank)
	}
	if id := member.superPodID; spec.mindIE && !spec.softSuperPods && len(id) > maxIDBytes {
		return problemf(ReasonSuperPodInvalid, "the annotation %s is %.64q, not 1 to %d bytes long", ascend.AnnotationSuperPodID, id, maxIDBytes)
	}
	return nil
}

func superDeviceID(device ascend.Device) (id uint64, ok bool) {
	id, err := strconv.ParseUint(device.SuperDeviceID, 10, 32)
	return id, err == nil && id != math.MaxUint32
}

func assemble12(spec *Spec, servers []server, found *findings) []byte {
	checkServers10(spec, servers, found)
	if spec.badBlock != nil {
		found.warn("the annotation %s is %.64q, which sets no block size", ascend.AnnotationSuperPodBlock, *spec.badBlock)
	}
	var superPods []*superPod
	byID := map[string]*superPod{}
	for _, server := range servers {
		id := server.superPod
		if id == "" {
			continue // It has been refused.
		}
		if byID[id] == nil {
			byID[id] = &superPod{ID: id, holders: map[uint64]*Member{}}
			superPods = append(superPods, byID[id])
		}
		byID[id].add(server, found)
	}
	slices.SortFunc(superPods, func(a, b *superPod) int { return compareNumerals(a.ID, b.ID) })
	list := marshal(superPods)
	return append(fields10(spec, servers, len(list)).raw(`,"super_pod_list":`), list...).raw("}")
}

func (p *superPod) add(server server, found *findings) {
	for _, device := range server.report.Devices {
		id, _ := superDeviceID(device)
		if holder := p.holders[id]; holder != nil {
			found.refuse(server.Member, ReasonSuperPodInvalid, "%s and %s both report the super_device_id %d in super pod %.64q", holder.name, server.name, id, p.ID)
		}
		p.holders[id] = server.Member
	}
	if last := p.last; last.Member != nil {
		if last.firstRank+len(last.chips) != server.firstRank {
			found.warn("the ranks of super pod %.64q are not consecutive, as CANN asks that they be", p.ID)
		}
	}
	p.last = server
	p.Servers = append(p.Servers, superPodServer{ID: server.id})
}

package ranktable

import (
	"cmp"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// superPod is what format 1.2 adds to 1.0.
type superPod struct {
	ID      string           `json:"super_pod_id"`
	Servers []superPodServer `json:"server_list"`
}

type superPodServer struct {
	ID string `json:"server_id"`
}

func checkPod12(spec *Spec, member *Member) *problem {
	if problem := cmp.Or(checkPod10(spec, member), member.problemOf(member.broken.superDeviceIDs)); problem != nil {
		return problem
	}
	if _, ok := parseIndex(member.superPodRank); spec.softSuperPods && !ok && member.superPodRank != "" {
		return problemf(ReasonSuperPodInvalid, "the annotation %s is %.64q, not a number from 0",
			ascend.AnnotationSuperPodRank, member.superPodRank)
	}
	return nil
}

func assemble12(spec *Spec, servers []server, found *findings) []byte {
	listed := listServers(spec, servers)
	groups := groupBySuperPod(servers)
	validateServerList(listed, found.reporter(servers))
	validateSuperPods(groups, listed, found.reporter(servers))
	warnOfHardwareLimits(spec, servers, found)
	if spec.badBlock != nil {
		found.warn("the annotation %s is %.64q, which sets no block size", ascend.AnnotationSuperPodBlock, *spec.badBlock)
	}

	superPods := make([]superPod, len(groups))
	for i, group := range groups {
		superPods[i].ID = group.id
		for _, member := range group.servers {
			superPods[i].Servers = append(superPods[i].Servers, superPodServer{ID: servers[member].id})
		}
	}
	list := marshal(superPods)
	return append(fields10(spec, servers, len(list)).raw(`,"super_pod_list":`), list...).raw("}")
}

// groupBySuperPod returns the logical super pods in the order of their IDs.
func groupBySuperPod(servers []server) []listedSuperPod {
	var groups []listedSuperPod
	indexes := map[string]int{}
	for i, server := range servers {
		if server.superPod == "" {
			continue // It has been refused.
		}
		index, known := indexes[server.superPod]
		if !known {
			index = len(groups)
			indexes[server.superPod] = index
			groups = append(groups, listedSuperPod{id: server.superPod})
		}
		groups[index].servers = append(groups[index].servers, i)
	}
	slices.SortFunc(groups, func(a, b listedSuperPod) int { return compareNumerals(a.id, b.id) })
	return groups
}

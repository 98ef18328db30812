package ranktable

import (
	"cmp"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// SuperPod is what format 1.2 adds to 1.0.
type superPod struct {
	ID      string           `json:"super_pod_id"`
	Servers []superPodServer `json:"server_list"`
}

type superPodServer struct {
	ID string `json:"server_id"`
}

func checkPod12(spec *Spec, pod *PodInfo) *blockedReason {
	if blocked := cmp.Or(checkPod10(spec, pod), pod.blockedBy(pod.violations.superDeviceIDs)); blocked != nil {
		return blocked
	}
	if _, ok := hccl.ParseIndex(pod.superPodRank); spec.softSuperPods && !ok && pod.superPodRank != "" {
		return blockedf(ReasonSuperPodInvalid, "the annotation %s is %.64q, not a number from 0",
			ascend.AnnotationSuperPodRank, pod.superPodRank)
	}
	return nil
}

func assemble12(spec *Spec, servers []server, found *findings) any {
	listed := listServers(spec, servers)
	groups := groupBySuperPod(servers)
	hccl.ValidateServerList(listed, found.reporter(servers))
	hccl.ValidateSuperPods(groups, listed, found.reporter(servers))
	warnOfHardwareLimits(spec, servers, found)
	if spec.badBlock != nil {
		found.warn("the annotation %s is %.64q, which sets no block size",
			ascend.AnnotationSuperPodBlock, *spec.badBlock)
	}

	superPods := make([]superPod, len(groups))
	for i, group := range groups {
		superPods[i].ID = group.ID
		for _, index := range group.Servers {
			superPods[i].Servers = append(superPods[i].Servers, superPodServer{ID: servers[index].id})
		}
	}
	document := newDocument10(spec, servers)
	document.SuperPods = superPods
	return document
}

// groupBySuperPod returns the logical super pods in the order of their IDs.
func groupBySuperPod(servers []server) []hccl.SuperPod {
	var groups []hccl.SuperPod
	indexes := map[string]int{}
	for i, server := range servers {
		if server.superPod == "" {
			continue // Its pod is blocked.
		}
		index, known := indexes[server.superPod]
		if !known {
			index = len(groups)
			indexes[server.superPod] = index
			groups = append(groups, hccl.SuperPod{ID: server.superPod})
		}
		groups[index].Servers = append(groups[index].Servers, i)
	}
	slices.SortFunc(groups, func(a, b hccl.SuperPod) int { return compareNumerals(a.ID, b.ID) })
	return groups
}

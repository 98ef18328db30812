package check

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// checkSuperPods requires that super_pod_list, if there is one, hold each server exactly once.
func (f *serverFile) checkSuperPods(list *jsonfile.Value) {
	entries := filledList(list)
	if len(entries) == 0 {
		return
	}
	indexes := make(map[string]int, len(f.servers))
	for i, server := range slices.Backward(f.servers) {
		indexes[server.ID] = i
	}
	ids := uniqueValues[string]{}
	assigned := uniqueValues[string]{}
	superPods := make([]hccl.SuperPod, len(entries))
	for i, item := range entries {
		entry := item.Object()
		superPod := &superPods[i]
		superPod.Servers = readSuperPodServers(entry.Required("server_list"), indexes, assigned)
		at := superPod.Position(i)
		f.fields[at] = entry
		id := entry.Required("super_pod_id")
		superPod.ID = f.fields.text(at.Of(hccl.PartSuperPodID), id)
		if superPod.ID != "" {
			ids.add(superPod.ID, id)
		}
	}
	hccl.ValidateSuperPods(superPods, f.servers, f.fields.report)
	for i, server := range f.servers {
		if server.ID != "" && assigned[server.ID] == nil {
			f.fields[hccl.Position{Part: hccl.PartServerID, Server: i}].Errorf("%.64q is in no super pod", server.ID)
		}
	}
}

// readSuperPodServers returns the indexes of the servers in one super pod.
func readSuperPodServers(list *jsonfile.Value, indexes map[string]int, assigned uniqueValues[string]) []int {
	var servers []int
	for _, item := range filledList(list) {
		field := item.Object().Required("server_id")
		id, ok := field.Text()
		if !ok {
			continue
		}
		if index, listed := indexes[id]; !listed {
			field.Errorf("%.64q is not in the table's server_list", id)
		} else if assigned[id] == nil {
			servers = append(servers, index)
		}
		assigned.add(id, field)
	}
	return servers
}

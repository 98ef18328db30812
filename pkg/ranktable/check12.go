package ranktable

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/jsonfile"
)

// checkSuperPods demands that super_pod_list, if there is one, hold each server exactly once.
func (f *serverFile) checkSuperPods(list *jsonfile.Value) {
	entries := filledList(list)
	if len(entries) == 0 {
		return
	}
	indexes := make(map[string]int, len(f.servers))
	for i, server := range slices.Backward(f.servers) {
		indexes[server.id] = i
	}
	ids := claims[string]{}
	members := claims[string]{}
	superPods := make([]listedSuperPod, len(entries))
	for i, item := range entries {
		entry := item.Object()
		superPod := &superPods[i]
		superPod.servers = readMembers(entry.Required("server_list"), indexes, members)
		at := superPod.position(i)
		f.fields[at] = entry
		id := entry.Required("super_pod_id")
		if superPod.id = f.fields.text(at.of(partSuperPodID), id); superPod.id != "" {
			ids.claim(superPod.id, id)
		}
	}
	validateSuperPods(superPods, f.servers, f.fields.report)
	for i, server := range f.servers {
		if server.id != "" && members[server.id] == nil {
			f.fields[position{part: partServerID, server: i}].Errorf("%.64q is in no super pod", server.id)
		}
	}
}

// readMembers returns the indexes of the servers in one super pod.
func readMembers(list *jsonfile.Value, indexes map[string]int, members claims[string]) []int {
	var servers []int
	for _, member := range filledList(list) {
		field := member.Object().Required("server_id")
		id, ok := field.Text()
		if !ok {
			continue
		}
		if index, listed := indexes[id]; !listed {
			field.Errorf("%.64q is not in the table's server_list", id)
		} else if members[id] == nil {
			servers = append(servers, index)
		}
		members.claim(id, field)
	}
	return servers
}

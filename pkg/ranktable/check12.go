package ranktable

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/jsonfile"
)

// checkSuperPods demands that super_pod_list hold each server exactly once.
func checkSuperPods(list *jsonfile.Value, servers []*listedServer) {
	superPods := filledList(list)
	if len(superPods) == 0 {
		return
	}
	byID := make(map[string]*listedServer, len(servers))
	for _, server := range slices.Backward(servers) {
		byID[server.id] = server
	}
	ids, members := claims[string]{}, claims[string]{}
	for _, entry := range superPods {
		superPod := entry.Object()
		checkID(superPod.Required("super_pod_id"), ids)
		var own []*listedServer
		for _, member := range filledList(superPod.Required("server_list")) {
			field := member.Object().Required("server_id")
			id, ok := field.Text()
			switch {
			case !ok:
				continue
			case byID[id] == nil:
				field.Errorf("%.64q is not in the table's server_list", id)
			case members[id] == nil:
				own = append(own, byID[id])
			}
			members.claim(id, field)
		}
		checkSuperPod(superPod, own)
	}
	for _, server := range servers {
		if server.id != "" && members[server.id] == nil {
			server.idField.Errorf("%.64q is in no super pod", server.id)
		}
	}
}

func checkSuperPod(superPod *jsonfile.Value, servers []*listedServer) {
	chips := claims[uint64]{}
	var ranks []int
	for _, server := range servers {
		for _, field := range server.superDeviceIDs {
			chips.claim(field.id, field.Value)
		}
		for _, rank := range server.ranks {
			if rank.ok {
				ranks = append(ranks, rank.number)
			}
		}
	}
	if len(ranks) > 0 && slices.Max(ranks)-slices.Min(ranks) >= len(ranks) {
		superPod.Warnf("its ranks are not consecutive, as CANN asks that they be")
	}
}

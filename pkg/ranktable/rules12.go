package ranktable

import (
	"fmt"
	"math"
)

// listedSuperPod is a logical super pod as the rules see it.
type listedSuperPod struct {
	id string
	// servers holds indexes into the list of servers.
	servers []int
}

// position names the super pod by its index, and also by its first server, which has a pod to blame.
func (p listedSuperPod) position(index int) position {
	at := position{part: partSuperPod, superPod: index}
	if len(p.servers) > 0 {
		at.server = p.servers[0]
	}
	return at
}

var (
	ruleSuperDeviceIDValid = &rule{
		reason:   ReasonSuperPodInvalid,
		forPods:  "chip {chip} on {node} reports the super_device_id {value}, so it is in no super pod",
		forFiles: "{value} is not the ID of a chip in a super pod",
	}
	ruleSuperDeviceIDUnique = &rule{
		reason:   ReasonSuperPodInvalid,
		forPods:  "{otherPod} and {pod} both report the super_device_id {value} in super pod {otherValue}",
		forFiles: mustBeUnique,
	}
	ruleSuperPodIDLength = &rule{
		reason:   ReasonSuperPodInvalid,
		forPods:  fmt.Sprintf("the annotation super-pod-id is {value}, not 1 to %d bytes long", maxIDBytes),
		forFiles: ruleServerIDLength.forFiles,
	}
	ruleSuperPodConsecutive = &rule{
		forPods:  "the ranks of super pod {value} are not consecutive, as CANN asks that they be",
		forFiles: "its ranks are not consecutive, as CANN asks that they be",
	}
)

// validateSuperDeviceIDs applies the rule of format 1.2 that needs no other server.
func validateSuperDeviceIDs(index int, server *listedServer, report reporter) {
	for i, chip := range server.chips {
		if !chip.hasSuperDeviceID {
			at := position{part: partSuperDeviceID, server: index, chip: i}
			report(violation{rule: ruleSuperDeviceIDValid, at: at, value: server.devices[i].SuperDeviceID})
		}
	}
}

// validateSuperPods applies the remaining rules of format 1.2.
func validateSuperPods(superPods []listedSuperPod, servers []listedServer, report reporter) {
	for index, superPod := range superPods {
		at := superPod.position(index)
		if superPod.id == "" || len(superPod.id) > maxIDBytes {
			report(violation{rule: ruleSuperPodIDLength, at: at.of(partSuperPodID), value: superPod.id})
		}
		if !hasConsecutiveRanks(superPod, servers) {
			report(violation{rule: ruleSuperPodConsecutive, at: at, value: superPod.id})
		}
		validateUniqueSuperDeviceIDs(superPod, servers, report)
	}
}

func hasConsecutiveRanks(superPod listedSuperPod, servers []listedServer) bool {
	lowest, highest, ranks := math.MaxInt, 0, 0
	for _, i := range superPod.servers {
		lowest = min(lowest, servers[i].firstRank)
		highest = max(highest, servers[i].lastRank)
		ranks += len(servers[i].chips)
	}
	return highest-lowest < ranks
}

func validateUniqueSuperDeviceIDs(superPod listedSuperPod, servers []listedServer, report reporter) {
	type holder struct{ server, chip int32 }
	chips := 0
	for _, i := range superPod.servers {
		chips += len(servers[i].chips)
	}
	holders := make(map[uint32]holder, chips)
	for _, i := range superPod.servers {
		for j, chip := range servers[i].chips {
			if first, taken := holders[chip.superDeviceID]; taken && chip.hasSuperDeviceID {
				report(violation{
					rule:       ruleSuperDeviceIDUnique,
					at:         position{part: partSuperDeviceID, server: i, chip: j},
					other:      position{part: partSuperDeviceID, server: int(first.server), chip: int(first.chip)},
					value:      chip.superDeviceID,
					otherValue: superPod.id,
				})
			} else if chip.hasSuperDeviceID {
				holders[chip.superDeviceID] = holder{int32(i), int32(j)}
			}
		}
	}
}

package hccl

import (
	"fmt"
	"math"
)

// SuperPod is a logical super pod as the rules see it.
type SuperPod struct {
	ID string
	// Servers holds indexes into the list of servers.
	Servers []int
}

// Position names the super pod by its index, and also by its first server, which has a pod to blame.
func (p SuperPod) Position(index int) Position {
	at := Position{Part: PartSuperPod, SuperPod: index}
	if len(p.Servers) > 0 {
		at.Server = p.Servers[0]
	}
	return at
}

var (
	ruleSuperDeviceIDValid = &Rule{
		Reason:   ReasonSuperPodInvalid,
		ForPods:  "chip {chip} on {node} reports the super_device_id {value}, so it is in no super pod",
		ForFiles: "{value} is not the ID of a chip in a super pod",
	}
	ruleSuperDeviceIDUnique = &Rule{
		Reason:   ReasonSuperPodInvalid,
		ForPods:  "{otherPod} and {pod} both report the super_device_id {value} in super pod {otherValue}",
		ForFiles: mustBeUnique,
	}
	ruleSuperPodIDLength = &Rule{
		Reason:   ReasonSuperPodInvalid,
		ForPods:  fmt.Sprintf("the annotation super-pod-id is {value}, not 1 to %d bytes long", MaxIDBytes),
		ForFiles: ruleServerIDLength.ForFiles,
	}
	ruleSuperPodConsecutive = &Rule{
		ForPods:  "the ranks of super pod {value} are not consecutive, as CANN asks that they be",
		ForFiles: "its ranks are not consecutive, as CANN asks that they be",
	}
)

// ValidateSuperDeviceIDs applies the rule of format 1.2 that needs no other server.
func ValidateSuperDeviceIDs(index int, server *Server, report Reporter) {
	for i, chip := range server.Chips {
		if !chip.hasSuperDeviceID {
			at := Position{Part: PartSuperDeviceID, Server: index, Chip: i}
			report(Violation{Rule: ruleSuperDeviceIDValid, At: at, value: server.Devices[i].SuperDeviceID})
		}
	}
}

// ValidateSuperPods applies the remaining rules of format 1.2.
func ValidateSuperPods(superPods []SuperPod, servers []Server, report Reporter) {
	for index, superPod := range superPods {
		at := superPod.Position(index)
		if superPod.ID == "" || len(superPod.ID) > MaxIDBytes {
			report(Violation{Rule: ruleSuperPodIDLength, At: at.Of(PartSuperPodID), value: superPod.ID})
		}
		if !hasConsecutiveRanks(superPod, servers) {
			report(Violation{Rule: ruleSuperPodConsecutive, At: at, value: superPod.ID})
		}
		validateUniqueSuperDeviceIDs(superPod, servers, report)
	}
}

func hasConsecutiveRanks(superPod SuperPod, servers []Server) bool {
	lowest := math.MaxInt
	highest := 0
	ranks := 0
	for _, i := range superPod.Servers {
		lowest = min(lowest, servers[i].FirstRank)
		highest = max(highest, servers[i].LastRank)
		ranks += len(servers[i].Chips)
	}
	return highest-lowest < ranks
}

func validateUniqueSuperDeviceIDs(superPod SuperPod, servers []Server, report Reporter) {
	type holder struct{ server, chip int32 }
	chips := 0
	for _, i := range superPod.Servers {
		chips += len(servers[i].Chips)
	}
	holders := make(map[uint32]holder, chips)
	for _, i := range superPod.Servers {
		for j, chip := range servers[i].Chips {
			if first, taken := holders[chip.superDeviceID]; taken && chip.hasSuperDeviceID {
				report(Violation{
					Rule:       ruleSuperDeviceIDUnique,
					At:         Position{Part: PartSuperDeviceID, Server: i, Chip: j},
					Other:      Position{Part: PartSuperDeviceID, Server: int(first.server), Chip: int(first.chip)},
					value:      chip.superDeviceID,
					otherValue: superPod.ID,
				})
			} else if chip.hasSuperDeviceID {
				holders[chip.superDeviceID] = holder{int32(i), int32(j)}
			}
		}
	}
}

package lifecycle

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// findSuspect returns the one pod that holds up a hung job, and says why. It returns nil if the signs point to no pod,
// or to several. After a dead link, for example, every rank waits.
func findSuspect(pods []podReport) (suspect *replicaPods, why string) {
	// awaited has, for each process group, the furthest operation in which a rank waits.
	awaited := map[string]int64{}
	for _, pod := range pods {
		if pod.Collectives != nil {
			for _, operation := range pod.Collectives.Waiting {
				awaited[operation.Group] = max(awaited[operation.Group], operation.Sequence)
			}
		}
	}
	isBehind := func(operation heartbeat.Operation) bool { return operation.Sequence < awaited[operation.Group] }
	lacksFiles := func(pod podReport) bool { return pod.Collectives == nil }
	allHaveFiles := !slices.ContainsFunc(pods, lacksFiles)

	// A rank that waits in one group is behind in another, so only a rank that waits nowhere can be blamed.
	for _, sign := range []struct {
		why   string
		shows func(podReport) bool
	}{
		{"a process in that pod is stopped by a signal", func(pod podReport) bool { return pod.Frozen }},
		{"other ranks wait in an operation that a rank in that pod has not reached", func(pod podReport) bool {
			return pod.Collectives != nil && slices.ContainsFunc(pod.Collectives.Idle, isBehind)
		}},
		{"only that pod has a rank that waits for no other", func(pod podReport) bool {
			return allHaveFiles && len(awaited) > 0 && pod.Collectives != nil && len(pod.Collectives.Idle) > 0
		}},
	} {
		if first := slices.IndexFunc(pods, sign.shows); first >= 0 {
			if slices.ContainsFunc(pods[first+1:], sign.shows) {
				return nil, ""
			}
			return pods[first].replicaPods, sign.why
		}
	}
	return nil, ""
}

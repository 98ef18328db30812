package ranktable

import (
	"cmp"
	"slices"
	"strconv"
)

// replica is one of the pods that a workload should have, together with the pod that exists for it, if any.
type replica struct {
	name string
	// index is the replica's position in its group.
	index int
	// sharesRankIndex is copied from the group.
	sharesRankIndex bool
	pod             *PodInfo
	blocked         *blockedReason
}

// assignPods returns the replicas of a workload in rank order, each with its pod.
func assignPods(spec *Spec, pods []*PodInfo) []replica {
	if len(spec.Groups) == 1 && spec.Groups[0].PodPrefix == "" {
		return assignUnnamedPods(spec.Groups[0].Replicas, pods)
	}
	podsByReplica := make(map[string][]*PodInfo, len(pods))
	for _, pod := range pods {
		if pod.generation == spec.Generation {
			podsByReplica[pod.replicaName] = append(podsByReplica[pod.replicaName], pod)
		}
	}
	replicas := make([]replica, 0, spec.Pods())
	for _, group := range spec.Groups {
		for index := range group.Replicas {
			next := replica{
				name:            group.PodPrefix + strconv.Itoa(group.FirstIndex+index),
				index:           index,
				sharesRankIndex: group.sharesRankIndex,
				blocked:         podMissing,
			}
			if candidates := podsByReplica[next.name]; len(candidates) > 0 {
				next.choosePod(candidates)
			}
			replicas = append(replicas, next)
		}
	}
	return replicas
}

var podMissing = blockedf(ReasonPodMissing, "the pod does not exist")

// choosePod picks the replica's pod among several. A hot-switch backup is chosen as soon as its source is deleted.
func (r *replica) choosePod(candidates []*PodInfo) {
	slices.SortFunc(candidates, func(a, b *PodInfo) int {
		return cmp.Or(cmp.Compare(a.precedence(), b.precedence()), cmp.Compare(a.name, b.name))
	})
	r.pod = candidates[0]
	r.name = r.pod.name
	r.blocked = nil
	if len(candidates) > 1 && candidates[1].Alive() && candidates[1].precedence() == r.pod.precedence() {
		r.blocked = blockedf(ReasonPodSurplus, "%s claims the same replica", candidates[1].name)
	}
}

// precedence orders the pods of one replica. The pod with the lowest value is used.
func (p *PodInfo) precedence() int {
	switch {
	case !p.Alive():
		return 2
	case p.backup:
		return 1
	default:
		return 0
	}
}

// assignUnnamedPods is assignPods for pods with random names. Only their number can be checked.
func assignUnnamedPods(want int, pods []*PodInfo) []replica {
	alive := slices.DeleteFunc(slices.Clone(pods), func(p *PodInfo) bool { return !p.Alive() })
	slices.SortFunc(alive, func(a, b *PodInfo) int {
		return cmp.Or(compareNumerals(a.rankIndex, b.rankIndex), cmp.Compare(a.name, b.name))
	})
	replicas := make([]replica, 0, want)
	for i, pod := range alive {
		replicas = append(replicas, replica{name: pod.name, pod: pod})
		if i >= want {
			replicas[i].blocked = blockedf(ReasonPodSurplus, "there are %d pods, but the workload asks for %d",
				len(alive), want)
		}
	}
	missing := blockedf(ReasonPodMissing, "%d of %d pods exist", len(alive), want)
	for len(replicas) < want {
		replicas = append(replicas, replica{blocked: missing})
	}
	return replicas
}

// compareNumerals puts shorter text first, which puts numbers in their order without parsing them.
func compareNumerals(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// WithoutSourceOf returns the pods as they will be once a hot-switch backup has replaced its source. It returns nil if
// the pod is not a live backup.
func WithoutSourceOf(backup *PodInfo, pods []*PodInfo) []*PodInfo {
	if !backup.backup || !backup.Alive() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(pods), func(p *PodInfo) bool {
		return p.replicaName == backup.replicaName && p.uid != backup.uid
	})
}

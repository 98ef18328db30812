package ranktable

import (
	"cmp"
	"slices"
	"strconv"
)

// place is where a workload expects a pod, and who is there.
type place struct {
	name string
	// index is the place's position in its group.
	index int
	// sharesRankIndex is that of the group.
	sharesRankIndex bool
	member          *Member
	problem         *problem
}

// seat matches pods to the places of a workload, in rank order.
func seat(spec *Spec, members []*Member) []place {
	if len(spec.Groups) == 1 && spec.Groups[0].PodPrefix == "" {
		return seatUnnamed(spec.Groups[0].Replicas, members)
	}
	claims := make(map[string][]*Member, len(members))
	for _, member := range members {
		if member.generation == spec.Generation {
			claims[member.seat] = append(claims[member.seat], member)
		}
	}
	places := make([]place, 0, spec.Pods())
	for _, group := range spec.Groups {
		for index := range group.Replicas {
			next := place{name: group.PodPrefix + strconv.Itoa(group.FirstIndex+index), index: index, problem: errNoSuchPod}
			next.sharesRankIndex = group.sharesRankIndex
			if rivals := claims[next.name]; len(rivals) > 0 {
				next.fill(rivals)
			}
			places = append(places, next)
		}
	}
	return places
}

var errNoSuchPod = problemf(ReasonPodMissing, "the pod does not exist")

// fill gives a place to the pod with the best claim. A backup has it as soon as its source goes.
func (p *place) fill(rivals []*Member) {
	slices.SortFunc(rivals, func(a, b *Member) int { return cmp.Or(cmp.Compare(a.claim(), b.claim()), cmp.Compare(a.name, b.name)) })
	p.member, p.name, p.problem = rivals[0], rivals[0].name, nil
	if len(rivals) > 1 && rivals[1].Alive() && rivals[1].claim() == rivals[0].claim() {
		p.problem = problemf(ReasonPodSurplus, "%s claims the same place", rivals[1].name)
	}
}

// claim is lowest for the pod that has most right to a place.
func (m *Member) claim() int {
	switch {
	case !m.Alive():
		return 2
	case m.backup:
		return 1
	default:
		return 0
	}
}

// seatUnnamed seats pods with random names, of which only the number can be checked.
func seatUnnamed(replicas int, members []*Member) []place {
	alive := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return !m.Alive() })
	slices.SortFunc(alive, func(a, b *Member) int {
		return cmp.Or(compareNumerals(a.rankIndex, b.rankIndex), cmp.Compare(a.name, b.name))
	})
	places := make([]place, 0, replicas)
	for i, member := range alive {
		places = append(places, place{name: member.name, member: member})
		if i >= replicas {
			places[i].problem = problemf(ReasonPodSurplus, "there are %d pods, but the workload asks for %d", len(alive), replicas)
		}
	}
	missing := problemf(ReasonPodMissing, "%d of %d pods exist", len(alive), replicas)
	for len(places) < replicas {
		places = append(places, place{problem: missing})
	}
	return places
}

// compareNumerals puts shorter text first, which puts numbers in their order without parsing them.
func compareNumerals(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// WithoutSourceOf returns the members as they will be once a backup has taken over. It returns nil
// if the pod is no backup.
func WithoutSourceOf(backup *Member, members []*Member) []*Member {
	if !backup.backup || !backup.Alive() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.seat == backup.seat && m.uid != backup.uid })
}

package ranktable

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Initializing is the whole of hccl.json until the table is complete.
const Initializing = tablefile.Initializing

// Table is a workload's rank table, or the reasons why there is none yet.
type Table struct {
	// Status has no conditions: those need a clock.
	Status v1.RankTableStatus
	// Reason and Message sum up why the table is not complete.
	Reason, Message string
	// SplitSuperPod is empty unless a logical super pod spans two physical ones. Then it is one sentence
	// that names the logical super pod and two of its pods. It is known once every pod has reported its
	// devices, even if the table is then withheld.
	SplitSuperPod string
	// JSON is the content of hccl.json.
	JSON []byte
	// Seated holds the pods that have a place in the table, complete or not.
	Seated sets.Set[types.UID]
	// Unranked is set if the pods lack nothing but rank indexes, which nobody else is going to give them.
	Unranked []RankIndex
}

// RankIndex is the rank index that a pod should be given.
type RankIndex struct {
	Pod   string
	Index int
}

// Completed reports whether the table can be used.
func (t *Table) Completed() bool { return t.Status.State == v1.RankTableCompleted }

// format is one version of hccl.json.
type format struct {
	// check says what is wrong with one pod, seen alone.
	check func(spec *Spec, member *Member) *problem
	// assemble holds the pods against each other and returns their hccl.json.
	assemble func(spec *Spec, servers []server, found *findings) []byte
}

var formats = map[Format]format{
	Format10: {check: checkPod10, assemble: assemble10},
	Format12: {check: checkPod12, assemble: assemble12},
	Format20: {check: checkPod20, assemble: assemble20},
}

// server is a pod with NPUs, in its place in the table.
type server struct {
	*Member
	index     int
	firstRank int
	// id is the pod's server_id.
	id string
	// superPod is the ID of the pod's logical super pod, if it has one.
	superPod string
}

// Build computes a table. members are the workload's pods, in any order.
func Build(spec Spec, members []*Member) *Table {
	table := &Table{
		Status: v1.RankTableStatus{State: v1.RankTableInitializing, Format: string(spec.Format), TotalPods: int32(min(spec.Pods(), math.MaxInt32))},
		JSON:   []byte(Initializing),
	}
	switch {
	case spec.unreadable:
		table.Reason, table.Message = ReasonJobUnreadable, "the stored job cannot be read; its pods keep the table that they have"
		return table
	case !spec.HasNPUs():
		table.Reason, table.Message = ReasonNoNPUs, "no pod asks for NPUs, so there will be no table"
		return table
	case spec.Pods() > MaxPods:
		table.Reason, table.Message = ReasonTooManyPods, fmt.Sprintf("a table can have at most %d pods", MaxPods)
		return table
	case spec.MissingLabel != "":
		table.Reason, table.Message = ReasonPodLabelMissing, "the pod template needs the label "+spec.MissingLabel
		return table
	case spec.Format == Format20 && !spec.scaleOut.Valid():
		table.Reason, table.Message = ReasonScaleOutInvalid, "the label "+ascend.LabelScaleOutType+" must be roce or uboe"
		return table
	}

	places := seat(&spec, members)
	table.Seated = make(sets.Set[types.UID], len(members))
	for _, place := range places {
		if place.member != nil {
			table.Seated.Insert(place.member.uid)
		}
	}
	servers := checkPods(&spec, places)
	if table.await(places) {
		table.Unranked = lowestFreeIndexes(places)
		return table
	}

	var found findings
	tenants := make(map[string]int, len(places))
	for _, place := range places {
		tenants[place.member.node]++
	}
	ranks := number(servers, len(tenants) == len(places), &found)
	assignSuperPods(&spec, servers, &found)
	if table.SplitSuperPod = findSplitSuperPod(servers); table.SplitSuperPod != "" {
		found.warn("%s", table.SplitSuperPod)
	}
	checkChips(&spec, servers, tenants, &found)
	document := formats[spec.Format].assemble(&spec, servers, &found)
	for i := range places {
		places[i].problem = found.problems[places[i].member]
	}
	if table.await(places) {
		return table
	}

	table.JSON = document
	table.Status.State, table.Status.Ranks, table.Status.Warnings = v1.RankTableCompleted, int32(ranks), found.warnings
	return table
}

// checkPods notes what is wrong with each pod seen alone, and returns those that have NPUs.
func checkPods(spec *Spec, places []place) []server {
	servers := make([]server, 0, len(places))
	for i := range places {
		place := &places[i]
		if place.problem != nil {
			continue
		}
		if place.problem = place.member.missing(spec); place.problem != nil || place.member.npus.Count == 0 {
			continue
		}
		next := server{Member: place.member}
		// The rank index comes last, because it may be missing only as a result of another problem.
		if place.problem = formats[spec.Format].check(spec, place.member); place.problem == nil {
			next.index, place.problem = place.rankIndex(spec)
		}
		servers = append(servers, next)
	}
	return servers
}

func (p *place) rankIndex(spec *Spec) (int, *problem) {
	text := p.member.rankIndex
	switch index, ok := parseIndex(text); {
	case ok && index == 0 && p.sharesRankIndex:
		return -1, nil // The leader comes before the Worker that has the same index.
	case ok:
		return index, nil
	case text != "":
		return 0, problemf(ReasonRankIndexInvalid, "the annotation %s is %.64q, not a number from 0", ascend.AnnotationRankIndex, text)
	case spec.RankByOrdinal:
		return p.index, nil
	default:
		return 0, problemf(ReasonRankIndexMissing, "the pod has no annotation %s; it gets one when all pods are ready",
			ascend.AnnotationRankIndex)
	}
}

// lowestFreeIndexes returns nil unless rank indexes are all that is missing.
func lowestFreeIndexes(places []place) []RankIndex {
	if slices.ContainsFunc(places, func(p place) bool { return p.problem != nil && p.problem.reason != ReasonRankIndexMissing }) {
		return nil
	}
	taken := map[int]bool{}
	for _, place := range places {
		if index, ok := parseIndex(place.member.rankIndex); ok {
			taken[index] = true
		}
	}
	var indexes []RankIndex
	next := 0
	for _, place := range places {
		if place.problem != nil {
			for taken[next] {
				next++
			}
			indexes, taken[next] = append(indexes, RankIndex{Pod: place.name, Index: next}), true
		}
	}
	return indexes
}

// await records the pods that hold the table back, and reports whether there are any.
func (t *Table) await(places []place) bool {
	t.Status.ReadyPods = 0
	var causes, unranked []v1.AwaitedPod
	for _, place := range places {
		switch {
		case place.problem == nil:
			t.Status.ReadyPods++
		case place.problem.reason == ReasonRankIndexMissing:
			unranked = place.appendTo(unranked)
		default:
			causes = place.appendTo(causes)
		}
	}
	// Rank indexes are given out once nothing else is missing. So a pod without one waits for the others.
	awaited := slices.Concat(causes, unranked)
	t.Status.WaitingFor = awaited[:min(len(awaited), maxFindings)]
	if len(t.Status.WaitingFor) == 0 {
		return false
	}
	first := t.Status.WaitingFor[0]
	t.Reason, t.Message = first.Reason, first.Message
	if first.Pod != "" {
		t.Message = first.Pod + ": " + first.Message
	}
	return true
}

// appendTo adds the place's problem to a list, unless the list is full.
func (p *place) appendTo(awaited []v1.AwaitedPod) []v1.AwaitedPod {
	if len(awaited) == maxFindings {
		return awaited
	}
	return slices.Compact(append(awaited, v1.AwaitedPod{Pod: p.name, Reason: p.problem.reason, Message: p.problem.message()}))
}

// number sorts the servers and gives them their ranks and IDs. It returns the number of ranks.
func number(servers []server, nodeEach bool, found *findings) int {
	slices.SortStableFunc(servers, func(a, b server) int { return cmp.Compare(a.index, b.index) })
	ranks := 0
	for i := range servers {
		server := &servers[i]
		if i > 0 && servers[i-1].index == server.index {
			found.refuse(server.Member, ReasonRankIndexDuplicate, "%s and %s both have the rank index %d", servers[i-1].name, server.name, server.index)
		}
		server.firstRank = ranks
		ranks += len(server.chips)
		// Start scripts find their node by its address, so that is the ID wherever it is unique.
		server.id = server.report.ServerID
		if nodeEach && server.hostIP.IsValid() {
			server.id = server.report.HostIP
		} else if !nodeEach && parseIP(server.id).IsValid() {
			// Older device plugins report the node's address where later ones report the pod's UID.
			server.id = string(server.uid)
		}
	}
	return ranks
}

// checkChips finds a chip that two pods report. tenants counts the pods on each node.
func checkChips(spec *Spec, servers []server, tenants map[string]int, found *findings) {
	type nodeChip struct {
		node string
		id   int
	}
	holders := map[nodeChip]*Member{}
	for _, server := range servers {
		if tenants[server.node] == 1 || spec.softShare || server.npus.Kind() != ascend.WholeNPU {
			continue
		}
		for _, chip := range server.chips {
			key := nodeChip{server.node, chip.id}
			if holder := holders[key]; holder != nil && !chip.virtual {
				found.refuse(server.Member, ReasonDeviceDuplicate, "%s and %s both report chip %d on %s", holder.name, server.name, chip.id, server.node)
			}
			holders[key] = server.Member
		}
	}
}

package ranktable

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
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
	// PodUIDs holds the pods that belong to the table, whether or not it is complete.
	PodUIDs sets.Set[types.UID]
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
	check func(spec *Spec, pod *PodInfo) *blockedReason
	// assemble validates the pods against each other, and returns the document to encode as hccl.json.
	assemble func(spec *Spec, servers []server, found *findings) any
}

var formats = map[hccl.Format]format{
	hccl.Format10: {check: checkPod10, assemble: assemble10},
	hccl.Format12: {check: checkPod12, assemble: assemble12},
	hccl.Format20: {check: checkPod20, assemble: assemble20},
}

// server is a pod with NPUs, together with its position in the table.
type server struct {
	*PodInfo
	index     int
	firstRank int
	// id is the pod's server_id.
	id string
	// SuperPod is the ID of the pod's logical super pod, if it has one.
	superPod string
}

// Build computes a table from a workload's pods, which may be in any order.
func Build(spec Spec, pods []*PodInfo) *Table {
	table := &Table{
		Status: v1.RankTableStatus{
			State:     v1.RankTableInitializing,
			Format:    string(spec.Format),
			TotalPods: int32(min(spec.Pods(), math.MaxInt32)),
		},
		JSON: []byte(Initializing),
	}
	table.Reason, table.Message = checkSpec(&spec)
	if table.Reason != "" {
		return table
	}

	replicas := assignPods(&spec, pods)
	table.PodUIDs = make(sets.Set[types.UID], len(pods))
	for _, replica := range replicas {
		if replica.pod != nil {
			table.PodUIDs.Insert(replica.pod.uid)
		}
	}
	servers := checkPods(&spec, replicas)
	if table.setWaitingFor(replicas) {
		table.Unranked = lowestFreeIndexes(replicas)
		return table
	}
	table.complete(&spec, replicas, servers)
	return table
}

// checkSpec returns the reason why a workload can have no table whatever its pods report, if there is one.
func checkSpec(spec *Spec) (reason, message string) {
	switch {
	case spec.unreadable:
		return ReasonJobUnreadable, "the stored job cannot be read; its pods keep the table that they have"
	case !spec.HasNPUs():
		return ReasonNoNPUs, "no pod asks for NPUs, so there will be no table"
	case spec.Pods() > MaxPods:
		return ReasonTooManyPods, fmt.Sprintf("a table can have at most %d pods", MaxPods)
	case spec.MissingLabel != "":
		return ReasonPodLabelMissing, "the pod template needs the label " + spec.MissingLabel
	case spec.Format == hccl.Format20 && !spec.scaleOut.Valid():
		return ReasonScaleOutInvalid, "the label " + ascend.LabelScaleOutType + " must be roce or uboe"
	}
	return "", ""
}

// complete fills in the table, unless the pods contradict each other. Each pod must be valid by itself.
func (t *Table) complete(spec *Spec, replicas []replica, servers []server) {
	var found findings
	podsPerNode := make(map[string]int, len(replicas))
	for _, replica := range replicas {
		podsPerNode[replica.pod.node]++
	}
	ranks := assignRanks(servers, len(podsPerNode) == len(replicas), &found)
	assignSuperPods(spec, servers, &found)
	t.SplitSuperPod = findSplitSuperPod(servers)
	if t.SplitSuperPod != "" {
		found.warn("%s", t.SplitSuperPod)
	}
	checkChips(spec, servers, podsPerNode, &found)
	document := formats[spec.Format].assemble(spec, servers, &found)
	for i := range replicas {
		replicas[i].blocked = found.blocked[replicas[i].pod]
	}
	if t.setWaitingFor(replicas) {
		return
	}

	t.JSON, _ = json.Marshal(document) // It has only strings and numbers.
	t.Status.State = v1.RankTableCompleted
	t.Status.Ranks = int32(ranks)
	t.Status.Warnings = found.warnings
}

// checkPods notes what is wrong with each pod seen alone, and returns those that have NPUs.
func checkPods(spec *Spec, replicas []replica) []server {
	servers := make([]server, 0, len(replicas))
	for i := range replicas {
		replica := &replicas[i]
		if replica.blocked != nil {
			continue
		}
		replica.blocked = replica.pod.checkReady(spec)
		if replica.blocked != nil || replica.pod.npus.Count == 0 {
			continue
		}
		next := server{PodInfo: replica.pod}
		// The rank index comes last, because it may be missing only as a result of something else.
		replica.blocked = formats[spec.Format].check(spec, replica.pod)
		if replica.blocked == nil {
			next.index, replica.blocked = replica.rankIndex(spec)
		}
		servers = append(servers, next)
	}
	return servers
}

func (r *replica) rankIndex(spec *Spec) (int, *blockedReason) {
	text := r.pod.rankIndex
	switch index, ok := hccl.ParseIndex(text); {
	case ok && index == 0 && r.sharesRankIndex:
		return -1, nil // The leader comes before the Worker that has the same index.
	case ok:
		return index, nil
	case text != "":
		return 0, blockedf(ReasonRankIndexInvalid, "the annotation %s is %.64q, not a number from 0",
			ascend.AnnotationRankIndex, text)
	case spec.RankByOrdinal:
		return r.index, nil
	default:
		return 0, blockedf(ReasonRankIndexMissing, "the pod has no annotation %s; it gets one when all pods are ready",
			ascend.AnnotationRankIndex)
	}
}

// lowestFreeIndexes returns nil unless rank indexes are all that is missing.
func lowestFreeIndexes(replicas []replica) []RankIndex {
	lacksMore := func(r replica) bool { return r.blocked != nil && r.blocked.reason != ReasonRankIndexMissing }
	if slices.ContainsFunc(replicas, lacksMore) {
		return nil
	}
	taken := map[int]bool{}
	for _, replica := range replicas {
		if index, ok := hccl.ParseIndex(replica.pod.rankIndex); ok {
			taken[index] = true
		}
	}
	var indexes []RankIndex
	next := 0
	for _, replica := range replicas {
		if replica.blocked != nil {
			for taken[next] {
				next++
			}
			indexes = append(indexes, RankIndex{Pod: replica.name, Index: next})
			taken[next] = true
		}
	}
	return indexes
}

// setWaitingFor records the pods that hold the table back, and reports whether there are any.
func (t *Table) setWaitingFor(replicas []replica) bool {
	t.Status.ReadyPods = 0
	var causes, unranked []v1.AwaitedPod
	for _, replica := range replicas {
		switch {
		case replica.blocked == nil:
			t.Status.ReadyPods++
		case replica.blocked.reason == ReasonRankIndexMissing:
			unranked = replica.appendTo(unranked)
		default:
			causes = replica.appendTo(causes)
		}
	}
	// Rank indexes are given out once nothing else is missing. So a pod without one waits for the others.
	awaited := slices.Concat(causes, unranked)
	t.Status.WaitingFor = awaited[:min(len(awaited), maxFindings)]
	if len(t.Status.WaitingFor) == 0 {
		return false
	}
	first := t.Status.WaitingFor[0]
	t.Reason = first.Reason
	t.Message = first.Message
	if first.Pod != "" {
		t.Message = first.Pod + ": " + first.Message
	}
	return true
}

// appendTo adds the replica's blockedReason to a list, unless the list is full.
func (r *replica) appendTo(awaited []v1.AwaitedPod) []v1.AwaitedPod {
	if len(awaited) == maxFindings {
		return awaited
	}
	next := v1.AwaitedPod{Pod: r.name, Reason: r.blocked.reason, Message: r.blocked.message()}
	return slices.Compact(append(awaited, next))
}

// assignRanks sorts the servers and gives them their ranks and IDs. It returns the number of ranks.
func assignRanks(servers []server, onePodPerNode bool, found *findings) int {
	slices.SortStableFunc(servers, func(a, b server) int { return cmp.Compare(a.index, b.index) })
	ranks := 0
	for i := range servers {
		server := &servers[i]
		if i > 0 && servers[i-1].index == server.index {
			found.block(server.PodInfo, ReasonRankIndexDuplicate, "%s and %s both have the rank index %d",
				servers[i-1].name, server.name, server.index)
		}
		server.firstRank = ranks
		ranks += len(server.chips)
		// Start scripts find their node by its address, so that is the ID wherever it is unique.
		server.id = server.report.ServerID
		if onePodPerNode && server.hostIP.IsValid() {
			server.id = server.report.HostIP
		} else if !onePodPerNode && hccl.ParseIP(server.id).IsValid() {
			// Older device plugins report the node's address where later ones report the pod's UID.
			server.id = string(server.uid)
		}
	}
	return ranks
}

// checkChips finds a chip that two pods report. podsPerNode counts the pods on each node.
func checkChips(spec *Spec, servers []server, podsPerNode map[string]int, found *findings) {
	type nodeChip struct {
		node string
		id   int
	}
	holders := map[nodeChip]*PodInfo{}
	for _, server := range servers {
		if podsPerNode[server.node] == 1 || spec.softShare || server.npus.Kind() != ascend.WholeNPU {
			continue
		}
		for _, chip := range server.chips {
			key := nodeChip{server.node, chip.ID}
			if holder := holders[key]; holder != nil && !chip.Virtual {
				found.block(server.PodInfo, ReasonDeviceDuplicate, "%s and %s both report chip %d on %s",
					holder.name, server.name, chip.ID, server.node)
			}
			holders[key] = server.PodInfo
		}
	}
}

package ranktable

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// A physical super pod is a set of nodes on one fast network. A logical super pod is a set of a
// workload's pods that HCCL takes to be on such a network. One physical super pod may hold several
// logical ones, but a logical one must not span two physical ones.

// unknownSuperPod is the physical super pod of a pod that does not report one.
const unknownSuperPod = -1

// annotatedSuperPod is the physical super pod according to the scheduler.
func (p *PodInfo) annotatedSuperPod() int64 {
	if id, ok := hccl.ParseIndex(p.superPodID); ok {
		return int64(id)
	}
	return unknownSuperPod
}

// reportedSuperPod is the physical super pod according to the device annotation.
func (p *PodInfo) reportedSuperPod() int64 {
	return max(p.report.SuperPodID, unknownSuperPod)
}

// physicalSuperPod uses whichever source knows the physical super pod.
func (p *PodInfo) physicalSuperPod() int64 {
	if id := p.annotatedSuperPod(); id != unknownSuperPod {
		return id
	}
	return p.reportedSuperPod()
}

// assignSuperPods sets the logical super pod of each server. It leaves it empty where the workload
// has no super pods, or where it blocks the server's pod.
func assignSuperPods(spec *Spec, servers []server, found *findings) {
	annotated := func(s server) bool { return s.superPodID != "" }
	switch {
	case spec.Format != hccl.Format12 && spec.superPodBlock == 0:
	case spec.softSuperPods && spec.Format != hccl.Format12:
		// The table lists no super pods, so a pod without a rank does not hold it back.
		assignByRank(servers)
	case spec.softSuperPods:
		assignByRank(servers)
		inferSuperPods(spec, servers, found)
	case spec.mindIE && spec.Format == hccl.Format12 && slices.ContainsFunc(servers, annotated):
		assignByPhysicalSuperPod(servers, found)
	default:
		// This includes MindIE under a scheduler older than 7.1.RC1, which writes no super-pod-id.
		for i := range servers {
			id := ascend.LogicalSuperPod(i, spec.superPodBlock, int64(len(servers[0].chips)))
			servers[i].superPod = strconv.Itoa(id)
		}
	}
}

func assignByRank(servers []server) {
	for i := range servers {
		if rank, ok := hccl.ParseIndex(servers[i].superPodRank); ok {
			servers[i].superPod = strconv.Itoa(rank)
		}
	}
}

func assignByPhysicalSuperPod(servers []server, found *findings) {
	for i := range servers {
		server := &servers[i]
		switch {
		case server.superPodID != "":
			server.superPod = server.superPodID
		case server.reportedSuperPod() != unknownSuperPod:
			server.superPod = strconv.FormatInt(server.reportedSuperPod(), 10)
		default:
			found.block(server.PodInfo, ReasonSuperPodInvalid,
				"other pods have the annotation %s, but this pod has none, "+
					"and its device annotation names no super pod",
				ascend.AnnotationSuperPodID)
		}
	}
}

// inferSuperPods places the servers that the scheduler gave no super-pod-rank. Ascend's plugin
// leaves it empty on a pod that someone else replaced. Such a server joins a neighbour in rank order
// that is in the same physical super pod, or starts a new logical super pod. So each logical super
// pod has consecutive ranks, at most one block of them, inside one physical super pod.
func inferSuperPods(spec *Spec, servers []server, found *findings) {
	capacity := len(servers)
	if spec.superPodBlock > 0 {
		podsPerBlock := max(1, spec.superPodBlock/int64(len(servers[0].chips)))
		capacity = int(min(podsPerBlock, int64(capacity)))
	}
	sizes := map[string]int{}
	for _, server := range servers {
		sizes[server.superPod]++
	}
	nextID := 0
	for i := range servers {
		server := &servers[i]
		if server.superPod != "" {
			continue
		}
		if capacity > 1 && server.physicalSuperPod() == unknownSuperPod {
			found.block(server.PodInfo, ReasonSuperPodInvalid,
				"the scheduler gave the pod no %s, and neither its annotation %s nor its device annotation names "+
					"a super pod; suspend and resume the workload to have it placed again",
				ascend.AnnotationSuperPodRank, ascend.AnnotationSuperPodID)
			continue
		}
		server.superPod = neighbourWithRoom(servers, i, sizes, capacity)
		if server.superPod == "" {
			for sizes[strconv.Itoa(nextID)] > 0 {
				nextID++
			}
			server.superPod = strconv.Itoa(nextID)
		}
		sizes[server.superPod]++
		found.warn("the scheduler gave %s no %s, so the table groups it by its physical super pod",
			server.name, ascend.AnnotationSuperPodRank)
	}
}

// neighbourWithRoom returns the logical super pod that the server at a position can join, or "".
func neighbourWithRoom(servers []server, position int, sizes map[string]int, capacity int) string {
	physical := servers[position].physicalSuperPod()
	if position > 0 {
		previous := servers[position-1]
		if previous.superPod != "" && previous.physicalSuperPod() == physical && sizes[previous.superPod] < capacity {
			return previous.superPod
		}
	}
	// The next super pod must also have room for the servers in between.
	for joining, next := range servers[position:min(position+capacity, len(servers))] {
		switch {
		case next.physicalSuperPod() != physical:
			return ""
		case next.superPod == "":
		case sizes[next.superPod]+joining <= capacity:
			return next.superPod
		default:
			return ""
		}
	}
	return ""
}

// findSplitSuperPod describes the first logical super pod that spans physical ones, or returns "".
func findSplitSuperPod(servers []server) string {
	// The device annotation is also compared alone, because it comes from the hardware.
	for _, physical := range []func(*PodInfo) int64{(*PodInfo).physicalSuperPod, (*PodInfo).reportedSuperPod} {
		firsts := map[string]*PodInfo{}
		for _, server := range servers {
			if server.superPod == "" || physical(server.PodInfo) == unknownSuperPod {
				continue
			}
			first := firsts[server.superPod]
			if first == nil {
				firsts[server.superPod] = server.PodInfo
			} else if physical(first) != physical(server.PodInfo) {
				return fmt.Sprintf("super pod %.64q spans the physical super pods %d and %d, "+
					"which CANN does not allow: %s is in the first and %s in the second",
					server.superPod, physical(first), physical(server.PodInfo), first.name, server.name)
			}
		}
	}
	return ""
}

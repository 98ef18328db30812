package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// superPodCache holds the node of each rank, as it was when a job's super pods were last chosen.
type superPodCache map[int]string

// podsPerSuperPod is the size of the gang's logical super pods. It is 0 if no waiting pod belongs in one.
func (g *gang) podsPerSuperPod() int {
	i := slices.IndexFunc(g.waiting, hasNPUs)
	if i < 0 {
		return 0
	}
	pod := g.waiting[i]
	request := ascend.PodNPUs(&pod.Spec)
	if block := g.settings().SuperPodBlock(request); block > 0 {
		return int(max(block/request.Count, 1))
	}
	hardware, _ := g.settings().Hardware(pod.Spec.NodeSelector[ascend.LabelAcceleratorType])
	if hardware != nil && hardware.SuperPodNode > 0 {
		return len(g.placed) + len(g.waiting) // Without sp-block, the whole job is one.
	}
	return 0
}

// bySuperPod splits the hosts into their physical super pods, in order.
func (l hostList) bySuperPod() []hostList {
	parts := map[int]hostList{}
	for _, host := range l {
		parts[host.machine.superPod] = append(parts[host.machine.superPod], host)
	}
	var ordered []hostList
	for _, superPod := range slices.Sorted(maps.Keys(parts)) {
		ordered = append(ordered, parts[superPod])
	}
	return ordered
}

// placeSuperPods places a gang whose logical super pods have size pods each.
func placeSuperPods(g *gang, size int, hosts hostList) allocation {
	var members, others []*corev1.Pod
	for _, pod := range g.waiting {
		if hasNPUs(pod) {
			members = append(members, pod)
		} else {
			others = append(others, pod)
		}
	}
	outcome, cached := placeFromCache(g, members, hosts)
	if !cached {
		outcome = placeWithoutCache(g, members, size, hosts)
	}
	for _, pod := range others {
		outcome.add(hosts.place(pod, false))
	}
	return outcome
}

// placeFromCache does what Ascend's plugin does while every node in its cache is the job's own or free. It does
// not notice that the job has another size, and it leaves super-pod-rank empty.
func placeFromCache(g *gang, members []*corev1.Pod, hosts hostList) (outcome allocation, ok bool) {
	cache := g.state.superPods
	if len(cache) == 0 {
		return outcome, false
	}
	for _, node := range cache {
		if slices.ContainsFunc(g.placed, func(p placedPod) bool { return p.node == node }) {
			continue
		}
		found, err := hosts.named(node).place(members[0], false)
		if err != nil {
			return outcome, false
		}
		found.release()
	}

	for _, pod := range members {
		last := hosts.named(cache[rankOf(pod)])
		found, err := last.place(pod, false)
		switch {
		case err == nil:
		case len(last) > 0 && ascend.IsBackup(pod):
			sameSuperPod := hosts.only(func(h *host) bool { return h.machine.superPod == last[0].machine.superPod })
			found, err = sameSuperPod.place(pod, false)
		default:
			found, err = placeAnywhere(pod, outcome.found, hosts)
		}
		found.superPodRank = ""
		outcome.add(found, err)
	}
	return outcome, true
}

// placeAnywhere simulates an arbitrary choice. It avoids the super pod of the previous pod, so that no job is placed
// correctly by luck.
func placeAnywhere(pod *corev1.Pod, before []assignment, hosts hostList) (assignment, error) {
	if len(before) > 0 {
		previous := before[len(before)-1].host.machine.superPod
		others := hosts.only(func(h *host) bool { return h.machine.superPod != previous })
		if found, err := others.place(pod, false); err == nil {
			return found, nil
		}
	}
	return hosts.place(pod, false)
}

// placeWithoutCache puts each logical super pod within one physical one. Under soft affinity, the pods of one that
// fits nowhere form smaller ones.
func placeWithoutCache(g *gang, members []*corev1.Pod, size int, hosts hostList) allocation {
	blocks := map[int][]*corev1.Pod{}
	for _, pod := range members {
		blocks[rankOf(pod)/size] = append(blocks[rankOf(pod)/size], pod)
	}
	physical := hosts.bySuperPod()
	var outcome allocation
	splits := 0
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		found := placeTogether(blocks[block], peersFirst(g, block, size, physical))
		if found == nil {
			var scattered allocation
			for _, pod := range blocks[block] {
				scattered.add(hosts.place(pod, false))
			}
			found = scattered.found
			if scattered.fitError != nil || !g.settings().SoftSuperPods() {
				release(found)
				outcome.fitError = scattered.fitError
				if outcome.fitError == nil {
					outcome.fitError = fmt.Errorf("select super pod failed: none has room for %d pods", len(found))
					outcome.reason = reasonBatchOrderFailed
				}
				return outcome
			}
		}
		for i := range found {
			if i > 0 && found[i].host.machine.superPod != found[i-1].host.machine.superPod {
				splits++
			}
			found[i].superPodRank = strconv.Itoa(block + splits)
		}
		outcome.found = append(outcome.found, found...)
	}

	outcome.superPods = superPodCache{}
	for _, pod := range g.placed {
		if hasNPUs(pod.Pod) {
			outcome.superPods[rankOf(pod.Pod)] = pod.node
		}
	}
	for _, a := range outcome.found {
		outcome.superPods[rankOf(a.pod)] = a.host.node.Name
	}
	return outcome
}

// peersFirst puts first the physical super pod in which pods of a logical one run already.
func peersFirst(g *gang, block, size int, physical []hostList) []hostList {
	peer := slices.IndexFunc(g.placed, func(p placedPod) bool { return hasNPUs(p.Pod) && rankOf(p.Pod)/size == block })
	if peer < 0 {
		return physical
	}
	i := slices.IndexFunc(physical, func(l hostList) bool { return len(l.named(g.placed[peer].node)) > 0 })
	if i < 0 {
		return physical
	}
	return slices.Concat(physical[i:i+1], physical[:i], physical[i+1:])
}

// placeTogether places all the pods in the first host list in which they all fit, or returns nil.
func placeTogether(pods []*corev1.Pod, hostLists []hostList) []assignment {
	for _, hosts := range hostLists {
		var attempt allocation
		for i := 0; i < len(pods) && attempt.fitError == nil; i++ {
			attempt.add(hosts.place(pods[i], false))
		}
		if attempt.fitError == nil {
			return attempt.found
		}
		release(attempt.found)
	}
	return nil
}

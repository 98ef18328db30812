package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// resources holds resources in thousandths.
type resources map[corev1.ResourceName]int64

func resourcesOf(list corev1.ResourceList) resources {
	result := make(resources, len(list))
	for name, quantity := range list {
		result[name] = quantity.MilliValue()
	}
	return result
}

func requestsOf(pod *corev1.Pod) resources {
	requests := resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1000
	return requests
}

func (a resources) add(other resources, sign int64) {
	for name, amount := range other {
		a[name] += sign * amount
	}
}

// exceeds returns the first resource of which a has more than limit, or "".
func (a resources) exceeds(limit resources) (short corev1.ResourceName) {
	for name, amount := range a {
		if amount > 0 && amount > limit[name] && (short == "" || name < short) {
			short = name
		}
	}
	return short
}

// host is a node in one cycle of the scheduler.
type host struct {
	node *corev1.Node
	// machine.Model is nil for a node that is not simulated.
	machine machine
	free    resources
	taken   []int
}

// hostList is the nodes, in the order in which they are filled.
type hostList []*host

func newHostList(nodes []*corev1.Node) hostList {
	var hosts hostList
	for _, node := range nodes {
		if isReady(node) && !node.Spec.Unschedulable {
			simulated, _ := machineOf(node)
			hosts = append(hosts, &host{
				node:    node,
				machine: simulated,
				free:    resourcesOf(node.Status.Allocatable),
				taken:   deadChips(node),
			})
		}
	}
	slices.SortFunc(hosts, func(a, b *host) int {
		return cmp.Or(cmp.Compare(a.machine.number, b.machine.number), cmp.Compare(a.node.Name, b.node.Name))
	})
	return hosts
}

// assignment is a node and chips that were found for a pod.
type assignment struct {
	pod      *corev1.Pod
	host     *host
	chips    []int
	requests resources
	// superPodRank is the pod's logical super pod. It is empty where Ascend's plugin leaves it so.
	superPodRank string
}

func (a assignment) reserve() {
	a.host.free.add(a.requests, -1)
	a.host.taken = append(a.host.taken, a.chips...)
}

func (a assignment) release() {
	a.host.free.add(a.requests, 1)
	a.host.taken = slices.DeleteFunc(a.host.taken, func(chip int) bool { return slices.Contains(a.chips, chip) })
}

func release(assignments []assignment) {
	for _, assignment := range assignments {
		assignment.release()
	}
}

// only returns the hosts that match.
func (l hostList) only(match func(*host) bool) hostList {
	return slices.DeleteFunc(slices.Clone(l), func(h *host) bool { return !match(h) })
}

// named returns a list of the host with that name, or an empty list.
func (l hostList) named(node string) hostList {
	if node == "" {
		return nil
	}
	i := slices.IndexFunc(l, func(h *host) bool { return h.node.Name == node })
	if i < 0 {
		return nil
	}
	return l[i : i+1]
}

// place reserves resources for a pod on the first node that fits, or says why none does.
func (l hostList) place(pod *corev1.Pod, softShare bool) (assignment, error) {
	requests := requestsOf(pod)
	failures := map[string]int{}
	for _, host := range l {
		chips, failure := host.fit(pod, requests, softShare)
		if failure == "" {
			found := assignment{pod: pod, host: host, chips: chips, requests: requests, superPodRank: "0"}
			found.reserve()
			return found, nil
		}
		failures[failure]++
	}
	var counts []string
	for _, failure := range slices.Sorted(maps.Keys(failures)) {
		counts = append(counts, fmt.Sprintf("%d %s", failures[failure], failure))
	}
	reasons := cmp.Or(strings.Join(counts, ", "), "there are none")
	return assignment{}, fmt.Errorf("0/%d nodes are available: %s", len(l), reasons)
}

func (h *host) fit(pod *corev1.Pod, requests resources, softShare bool) (chips []int, failure string) {
	if short := requests.exceeds(h.free); short != "" {
		return nil, "Insufficient " + string(short)
	}
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(nil, pod.Spec.Affinity).Match(h.node)
	if !matches || !ascend.SelectsNode(pod.Spec.NodeSelector, h.node.Labels) {
		return nil, "node(s) did not match the pod's node selector or affinity"
	}
	for _, taint := range h.node.Spec.Taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(pod.Spec.Tolerations, tolerates) {
			return nil, "node(s) had a taint that the pod does not tolerate"
		}
	}
	if h.machine.Model == nil {
		return nil, ""
	}
	chips, ok := h.machine.pick(pod, h.taken)
	if !ok || len(chips) > 0 && softShare != h.machine.softShare {
		return nil, "node(s) had no suitable set of free chips"
	}
	return chips, ""
}

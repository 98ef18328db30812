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

// hardwareLabels are the node labels by which manifests ask for Ascend hardware. A node that
// lacks one is taken to have the right value, so that such manifests run as they are.
var hardwareLabels = []string{"host-arch", labelAccelerator, ascend.LabelAcceleratorType, "servertype", corev1.LabelArchStable}

// amounts holds resources in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	result := make(amounts, len(list))
	for name, quantity := range list {
		result[name] = quantity.MilliValue()
	}
	return result
}

func requestsOf(pod *corev1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1000
	return requests
}

func (a amounts) add(other amounts, sign int64) {
	for name, amount := range other {
		a[name] += sign * amount
	}
}

// exceeds returns the first resource of which a has more than limit, or "".
func (a amounts) exceeds(limit amounts) (short corev1.ResourceName) {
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
	free    amounts
	taken   []int
}

// fleet is the nodes, in the order in which they are filled.
type fleet []*host

func newFleet(nodes []*corev1.Node) fleet {
	var hosts fleet
	for _, node := range nodes {
		if isReady(node) && !node.Spec.Unschedulable {
			simulated, _ := machineOf(node)
			hosts = append(hosts, &host{node: node, machine: simulated, free: amountsOf(node.Status.Allocatable), taken: deadChips(node)})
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
	requests amounts
	// superPodRank is the pod's logical super pod. It is empty where Ascend's plugin leaves it so.
	superPodRank string
}

func (a assignment) take() {
	a.host.free.add(a.requests, -1)
	a.host.taken = append(a.host.taken, a.chips...)
}

func (a assignment) giveBack() {
	a.host.free.add(a.requests, 1)
	a.host.taken = slices.DeleteFunc(a.host.taken, func(chip int) bool { return slices.Contains(a.chips, chip) })
}

func giveBack(assignments []assignment) {
	for _, assignment := range assignments {
		assignment.giveBack()
	}
}

// only returns the hosts that match.
func (f fleet) only(match func(*host) bool) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(h *host) bool { return !match(h) })
}

// named returns a fleet of one host, or of none.
func (f fleet) named(node string) fleet {
	if node == "" {
		return nil
	}
	i := slices.IndexFunc(f, func(h *host) bool { return h.node.Name == node })
	if i < 0 {
		return nil
	}
	return f[i : i+1]
}

// place takes room for a pod on the first node that fits, or says why none does.
func (f fleet) place(pod *corev1.Pod, softShare bool) (assignment, error) {
	requests, objections := requestsOf(pod), map[string]int{}
	for _, host := range f {
		chips, objection := host.fit(pod, requests, softShare)
		if objection == "" {
			found := assignment{pod: pod, host: host, chips: chips, requests: requests, superPodRank: "0"}
			found.take()
			return found, nil
		}
		objections[objection]++
	}
	var counts []string
	for _, objection := range slices.Sorted(maps.Keys(objections)) {
		counts = append(counts, fmt.Sprintf("%d %s", objections[objection], objection))
	}
	return assignment{}, fmt.Errorf("0/%d nodes are available: %s", len(f), cmp.Or(strings.Join(counts, ", "), "there are none"))
}

func (h *host) fit(pod *corev1.Pod, requests amounts, softShare bool) (chips []int, objection string) {
	if short := requests.exceeds(h.free); short != "" {
		return nil, "Insufficient " + string(short)
	}
	selector := maps.Clone(pod.Spec.NodeSelector)
	for _, key := range hardwareLabels {
		if _, ok := h.node.Labels[key]; !ok {
			delete(selector, key)
		}
	}
	if h.machine.Model != nil {
		delete(selector, labelAccelerator) // One model stands for several chips, and the request says which.
	}
	if matches, _ := nodeaffinity.NewRequiredNodeAffinity(selector, pod.Spec.Affinity).Match(h.node); !matches {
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

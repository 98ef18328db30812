package why

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

const maxDeadChipsShown = 8

// wholeNPUResource returns "" unless all the pods that ask for NPUs ask for the same kind of whole chip.
func (s *snapshot) wholeNPUResource(demands []demand) (name corev1.ResourceName) {
	for _, d := range demands {
		npus := ascend.PodNPUs(&d.role.Template.Spec)
		if npus.Count == 0 {
			continue
		}
		sharesChips := layout.Current(s.job).SoftShare() || npus.Kind() == ascend.DynamicVNPU
		if sharesChips || name != "" && name != npus.Resource {
			return ""
		}
		name = npus.Resource
	}
	return name
}

// npuFit tries a job's pods on its nodes, as if only some of the holders were there.
type npuFit struct {
	*snapshot
	demands  []demand
	resource corev1.ResourceName
}

// beside always keeps the job's own pods. If repaired is true, it counts the dead chips as healthy.
func (f npuFit) beside(stays func(*inventory.Holder) bool, repaired bool) fitResult {
	return fit(f.demands, f.resource, func(node *inventory.Node) int64 {
		room := amountOf(node.Status.Allocatable, f.resource)
		if repaired && len(node.DeadChips) > 0 {
			room = sizeOf(node, f.resource)
		}
		for _, pod := range node.Pods {
			if pod.Request.Resource == f.resource && (f.isOwn(pod.Holder) || stays(pod.Holder)) {
				room -= pod.Request.Count
			}
		}
		return room
	})
}

// npuShortage returns nil unless the number of free NPUs alone keeps the job from running. Pods that could not be read
// can only make a shortage worse.
func npuShortage(s *snapshot, demands []demand) *diagnosis {
	f := npuFit{snapshot: s, demands: demands, resource: s.wholeNPUResource(demands)}
	now := f.beside(everyone, false)
	if now.allPodsFit() {
		return nil
	}
	empty := f.beside(nobody, false)
	found := f.whyNotOnEmptyNodes(empty)
	if found == nil {
		found = f.whyNotNow(now)
		s.adviseOnHolders(found, s.holdersOf(podsOn(now.nodes), f.resource),
			func(stays func(*inventory.Holder) bool) bool { return f.beside(stays, false).allPodsFit() })
	}

	free := fmt.Sprint(now.room)
	if !s.cluster.Has(inventory.Pods) {
		free = "at most " + free
	}
	found.Details = append(describeDeadChips(now.nodes), fmt.Sprintf(
		"it needs %d more %s; the nodes that it can use have %s free, of %d", now.needed, f.resource, free, empty.room))
	if found.Cause == CauseFragmentation {
		found.Details = append(found.Details, fmt.Sprintf(
			"only %d of its %d waiting pods fit: the largest needs %d on one node, and the emptiest node has %d free",
			now.fittingPods, now.pods, now.largest, now.mostRoom))
	}
	found.Details = append(found.Details, describeExcluded(demands, f.resource)...)
	return found
}

const (
	onlyDeadChips = "does not fit, only because of dead chips"
	repairChips   = "repair those chips, add nodes, or make the job smaller. " +
		"`kubectl acjob doctor` gives their fault codes."
)

// whyNotOnEmptyNodes returns nil if the job would fit once all other workloads are gone.
func (f npuFit) whyNotOnEmptyNodes(empty fitResult) *diagnosis {
	switch repaired := f.beside(nobody, true); {
	case empty.allPodsFit():
		return nil
	case f.beside(everyone, true).allPodsFit():
		return f.tooLarge(CauseDeviceFault, onlyDeadChips, nil, repairChips)
	case repaired.allPodsFit() || empty.room < empty.needed && repaired.room >= empty.needed:
		return f.tooLarge(CauseDeviceFault, "needs more NPUs than are healthy, because some are dead", nil, repairChips)
	case empty.room < empty.needed:
		return f.tooLarge(CauseCapacity, "needs more NPUs than its nodes have", nil,
			"make the job smaller, or add nodes."+seeNodes)
	}
	return f.tooLarge(CauseFragmentation, "does not fit even on empty nodes, because of the size of its pods", nil,
		"request fewer NPUs for each pod, make the job smaller, or add nodes.")
}

// whyNotNow sets Advice to a remedy, which adviseOnHolders completes.
func (f npuFit) whyNotNow(now fitResult) *diagnosis {
	switch {
	case f.cluster.Has(inventory.Pods) && f.beside(everyone, true).allPodsFit():
		return &diagnosis{Cause: CauseDeviceFault, Summary: onlyDeadChips, Advice: repairChips}
	case now.room < now.needed:
		return &diagnosis{
			Cause:   CauseCapacity,
			Summary: "needs more NPUs than are free",
			Advice:  "make the job smaller.",
		}
	}
	return &diagnosis{
		Cause:   CauseFragmentation,
		Summary: "does not fit, because the free NPUs are scattered over too many nodes",
		Advice:  "pack the small jobs onto fewer nodes, or request fewer NPUs for each pod.",
	}
}

// describeDeadChips returns at most one line.
func describeDeadChips(nodes []*inventory.Node) []string {
	var dead []string
	for _, node := range nodes {
		for _, chip := range node.DeadChips {
			dead = append(dead, chip.Name+" on "+node.Name)
		}
	}
	if len(dead) == 0 {
		return nil
	}
	names := strings.Join(dead[:min(len(dead), maxDeadChipsShown)], ", ")
	return []string{fmt.Sprintf("those nodes have %s: %s", output.Count(len(dead), "dead chip"), names)}
}

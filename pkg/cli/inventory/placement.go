package inventory

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// placePods gives each pod its chips. A pod's request says how many it holds, and its annotations may say which.
func (n *Node) placePods(chips []Chip, resource corev1.ResourceName) {
	unplaced := make([]int64, len(n.Pods))
	for i, pod := range n.Pods {
		if pod.Request.Resource == resource {
			unplaced[i] = n.placeAnnotated(chips, pod)
		}
	}
	for i, pod := range n.Pods {
		for range min(unplaced[i], int64(len(chips))) {
			if chip := likeliestChip(chips); chip != nil {
				chip.Assumed = true
				chip.hold(pod.Holder)
			}
		}
	}
}

// placeAnnotated returns the number of the pod's chips that its annotations do not locate.
func (n *Node) placeAnnotated(chips []Chip, pod *Pod) (unplaced int64) {
	unplaced = pod.npus
	if len(chips) > 0 && chips[0].Shared {
		unplaced = max(int64(len(pod.devices)), 1) // The request counts parts of a chip.
	}
	name := pod.Holder.Namespace + "/" + pod.Name
	switch {
	case pod.garbled != nil:
		n.unknownf("pod %s: %v", name, pod.garbled)
		return unplaced
	case int64(len(pod.devices)) > unplaced:
		n.unknownf("pod %s asks for %d NPUs, but its annotations name %d", name, unplaced, len(pod.devices))
		return unplaced
	}
	for _, device := range pod.devices {
		i := slices.IndexFunc(chips, func(chip Chip) bool { return chip.is(device) })
		switch {
		case i < 0 && ascend.KindOf(pod.Request.Resource) != ascend.StaticVNPU:
			n.unknownf("pod %s names the chip %d, which the node does not have", name, device.ID)
			return unplaced
		case i >= 0 && (chips[i].Shared || len(chips[i].Holders) == 0):
			// Two pods can name the same whole chip until the device plugin has corrected one of them.
			chips[i].hold(pod.Holder)
			unplaced--
		}
	}
	return unplaced
}

// likeliestChip chooses a chip for a pod that does not say which it has. It prefers a healthy one that the device
// plugin does not list as free. It returns nil if all are held.
func likeliestChip(chips []Chip) *Chip {
	for _, matches := range []func(Chip) bool{
		func(chip Chip) bool { return chip.State == Free && !chip.isOffered },
		func(chip Chip) bool { return chip.State == Free },
		func(chip Chip) bool { return len(chip.Holders) == 0 },
		func(chip Chip) bool { return chip.Shared },
	} {
		if i := slices.IndexFunc(chips, matches); i >= 0 {
			return &chips[i]
		}
	}
	return nil
}

func (c *Chip) hold(holder *Holder) {
	if !slices.Contains(c.Holders, holder) {
		c.Holders = append(c.Holders, holder)
	}
	if c.State == Free {
		c.State = Held
	}
}

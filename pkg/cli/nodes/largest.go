package nodes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
)

type hardware struct {
	resource        corev1.ResourceName
	acceleratorType string
}

func largestJobs(c *inventory.Cluster) []LargestJob {
	rooms := map[hardware][]shape.Room{}
	hasUnknown := map[hardware]bool{}
	for _, node := range c.Nodes {
		isOpen := len(closed(node)) == 0
		byResource := map[corev1.ResourceName][]inventory.Chip{}
		for _, chip := range node.Chips {
			if !chip.Shared {
				byResource[chip.Resource] = append(byResource[chip.Resource], chip)
			}
		}
		for resource, chips := range byResource {
			kind := hardware{resource, node.Labels[ascend.LabelAcceleratorType]}
			room := shape.Room{Size: int64(len(chips)), SuperPod: node.SuperPod}
			if isOpen {
				room = withFreeChips(room, node, chips)
				hasUnknown[kind] = hasUnknown[kind] || count(chips).Unknown > 0
			}
			rooms[kind] = append(rooms[kind], room)
		}
	}

	jobs := []LargestJob{}
	for _, kind := range slices.SortedFunc(maps.Keys(rooms), compareHardware) {
		largest, inOneSuperPod := shape.Largest(kind.resource, kind.acceleratorType, rooms[kind])
		block, _ := strconv.ParseInt(largest.Annotations[ascend.AnnotationSuperPodBlock], 10, 64) // Absent means 0.
		jobs = append(jobs, LargestJob{
			Resource: kind.resource, AcceleratorType: kind.acceleratorType,
			Known: !hasUnknown[kind] && c.Has(inventory.Nodes),
			NPUs:  int64(largest.Pods) * largest.NPUs.Count, Pods: largest.Pods, NPUsPerPod: largest.NPUs.Count,
			SuperPodBlock: block, NPUsInOneSuperPod: inOneSuperPod,
		})
	}
	return jobs
}

func compareHardware(a, b hardware) int {
	return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.acceleratorType, b.acceleratorType))
}

func withFreeChips(room shape.Room, node *inventory.Node, chips []inventory.Chip) shape.Room {
	resource := chips[0].Resource
	allocatable := node.Status.Allocatable[resource]
	room.Unrequested = allocatable.Value() - node.Requested(resource)
	for _, chip := range chips {
		if chip.State == inventory.Free {
			room.Free = append(room.Free, chip.ID)
			if !chip.NetworkFault {
				room.Connected++
			}
		}
	}
	return room
}

// Hardware names the kind of node.
func (j LargestJob) Hardware() string {
	if j.AcceleratorType == "" {
		return string(j.Resource)
	}
	return fmt.Sprintf("%s (%s)", j.Resource, j.AcceleratorType)
}

// Size is a text such as "16 NPUs, as 2 pods of 8".
func (j LargestJob) Size() string {
	switch {
	case j.NPUs == 0 && j.Known:
		return "none"
	case j.NPUs == 0:
		return "not known"
	}
	text := output.Count(j.NPUs, "NPU") + ", as 1 pod"
	if j.Pods > 1 {
		text = fmt.Sprintf("%d NPUs, as %d pods of %d", j.NPUs, j.Pods, j.NPUsPerPod)
	}
	if j.SuperPodBlock > 0 {
		text += fmt.Sprintf(" with %s %d", ascend.AnnotationSuperPodBlock, j.SuperPodBlock)
	}
	if j.NPUsInOneSuperPod > 0 && j.NPUsInOneSuperPod < j.NPUs {
		text += fmt.Sprintf("; %d within one super pod", j.NPUsInOneSuperPod)
	}
	if !j.Known {
		text = "at least " + text
	}
	return text
}

package shape

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Room is what one node has left for a new job.
type Room struct {
	// Size counts all its chips.
	Size int64
	// SuperPod is negative outside a super pod.
	SuperPod int
	// Free has the numbers of the free chips. Connected counts those of them that can serve a job of several pods.
	Free      []int
	Connected int64
	// Unrequested is what the scheduler counts as left. It is below the free chips while a pod holds a dead one.
	Unrequested int64
}

// Largest returns the largest shape that Find can give, and for which nodes of one kind have room. It has no pods if
// there is none. On super pods, Largest also returns the NPUs of the largest job that needs only one of them.
func Largest(resource corev1.ResourceName, acceleratorType string, rooms []Room) (shape Shape, inOneSuperPod int64) {
	k := &kind{kindKey: kindKey{resource, acceleratorType}, sizes: map[int64]int{}, superPods: map[int]int{}}
	for _, room := range rooms {
		k.sizes[room.Size]++
		if room.SuperPod >= 0 {
			k.superPods[room.SuperPod]++
		}
	}
	shape = Shape{NodeSelector: map[string]string{}, Annotations: map[string]string{}}
	l := limitsOf(Request{}, k, &shape)
	full, onSuperPods := l.fullPod(), l.hardware.SuperPodNode > 0
	soleCounts := l.counts(1, cmp.Or(full, l.largest))

	var sole int64
	pods, bySuperPod := 0, map[int]int{}
	for _, room := range rooms {
		for _, count := range slices.Backward(soleCounts) {
			if count > sole && count <= room.Unrequested && l.hardware.FitsOn(room.Free, count) {
				sole = count
			}
		}
		if usable := min(room.Connected, room.Unrequested); full > 0 && usable >= full {
			pods += int(usable / full)
			bySuperPod[room.SuperPod] += int(usable / full)
		}
	}
	shape.Pods = int(min(sole, 1))
	shape.NPUs = ascend.NPURequest{Resource: resource, Count: sole}
	if pods > 1 {
		shape.Pods = min(pods, layout.MaxReplicas)
		shape.NPUs.Count = full
	}
	if onSuperPods && shape.Pods > 0 {
		shape.Annotations[ascend.AnnotationSuperPodBlock] = fmt.Sprint(superPodBlock(shape, 0, bySuperPod))
		inOneSuperPod = sole
		for _, pods := range bySuperPod {
			inOneSuperPod = max(inOneSuperPod, int64(pods)*full)
		}
	}
	return shape, inOneSuperPod
}

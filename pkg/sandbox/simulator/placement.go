package simulator

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// placement is where a pod is.
type placement struct {
	node  string
	chips []int
	podIP string
}

// assumedPlacements holds the placements that the pod cache does not show yet.
type assumedPlacements struct {
	mu    sync.Mutex
	byPod map[types.UID]placement
}

func (a *assumedPlacements) record(pod *corev1.Pod, place placement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPod == nil {
		a.byPod = map[types.UID]placement{}
	}
	a.byPod[pod.UID] = place
}

func (a *assumedPlacements) forget(pod *corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byPod, pod.UID)
}

func (a *assumedPlacements) placement(pod *corev1.Pod) placement {
	a.mu.Lock()
	place, ok := a.byPod[pod.UID]
	a.mu.Unlock()
	if ok {
		return place
	}
	place = placement{node: pod.Spec.NodeName, podIP: pod.Status.PodIP}
	if request := ascend.PodNPUs(&pod.Spec); request.Count > 0 && place.node != "" {
		place.chips = parseChipList(pod.Annotations[string(request.Resource)])
	}
	return place
}

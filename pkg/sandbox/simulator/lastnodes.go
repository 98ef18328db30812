package simulator

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// lastNodeTTL is how long Ascend's plugin remembers the nodes of a job that has no PodGroup.
const lastNodeTTL = 72 * time.Hour

// lastNodes is the plugin's prefer-previous-node. It is keyed by the controller of a PodGroup, so it outlives the
// PodGroup of a suspended job.
type lastNodes map[types.UID]*ownerNodes

type ownerNodes struct {
	byRank   map[string]string
	lastSeen time.Time
}

// controllerUID is empty for a PodGroup that has no controller.
func controllerUID(group *scheduling.PodGroup) types.UID {
	if owner := metav1.GetControllerOfNoCopy(group); owner != nil {
		return owner.UID
	}
	return ""
}

// of returns the node on which a pod's rank last was, or "".
func (l lastNodes) of(group *scheduling.PodGroup, pod *corev1.Pod) string {
	owner := l[controllerUID(group)]
	if owner == nil || !hasNPUs(pod) {
		return ""
	}
	return owner.byRank[pod.Annotations[ascend.AnnotationRankIndex]]
}

func (l lastNodes) record(group *scheduling.PodGroup, assignments []assignment) {
	uid := controllerUID(group)
	for _, a := range assignments {
		rank := a.pod.Annotations[ascend.AnnotationRankIndex]
		if uid == "" || rank == "" || !hasNPUs(a.pod) {
			continue
		}
		if l[uid] == nil {
			l[uid] = &ownerNodes{byRank: map[string]string{}, lastSeen: time.Now()}
		}
		l[uid].byRank[rank] = a.host.node.Name
	}
}

func (l lastNodes) expire(groups []*scheduling.PodGroup, now time.Time) {
	for _, group := range groups {
		if owner := l[controllerUID(group)]; owner != nil {
			owner.lastSeen = now
		}
	}
	maps.DeleteFunc(l, func(_ types.UID, owner *ownerNodes) bool { return now.Sub(owner.lastSeen) > lastNodeTTL })
}

package simulator

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// a3Hosts has nodes in super pods of three. The listed nodes have a dead chip.
func a3Hosts(count int, faulty ...int) hostList {
	var nodes []*corev1.Node
	for number := range count {
		nodes = append(nodes, machine{Model: ModelNamed("a3"), number: number, superPod: number / 3}.node())
	}
	for _, number := range faulty {
		nodes[number].Annotations[AnnotationChipFault] = "0"
	}
	return newHostList(nodes)
}

// superPodGang has the given number of waiting pods, in logical super pods of two.
func superPodGang(pods int, affinity string, cache superPodCache) *gang {
	g := &gang{state: &groupState{superPods: cache}, group: &scheduling.PodGroup{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{ascend.LabelSuperPodAffinity: affinity},
		Annotations: map[string]string{ascend.AnnotationSuperPodBlock: "32"},
	}}}
	requests := corev1.ResourceList{ascend.Resource910: ModelNamed("a3").units(16)}
	for rank := range pods {
		g.waiting = append(g.waiting, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Annotations: map[string]string{ascend.AnnotationRankIndex: strconv.Itoa(rank)},
			},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			},
		})
	}
	return g
}

func TestSuperPodPlacement(t *testing.T) {
	cached := superPodCache{0: "node-1", 1: "node-2"}
	for name, test := range map[string]struct {
		gang  *gang
		hosts hostList
		// want has each pod's node number and super-pod-rank.
		want   []string
		reason string
	}{
		"each within one": {
			gang:  superPodGang(4, "hard", nil),
			hosts: a3Hosts(6),
			want:  []string{"0:0", "1:0", "3:1", "4:1"},
		},
		"hard is not split": {
			gang:   superPodGang(2, "hard", nil),
			hosts:  a3Hosts(4, 0, 1),
			reason: reasonBatchOrderFailed,
		},
		"soft is split": {
			gang:  superPodGang(2, "soft", nil),
			hosts: a3Hosts(4, 0, 1),
			want:  []string{"2:0", "3:1"},
		},
		"the cache gives no rank": {
			gang:  superPodGang(2, "soft", cached),
			hosts: a3Hosts(6),
			want:  []string{"1:", "2:"},
		},
		"the cache ignores a new size": {
			gang:  superPodGang(4, "hard", cached),
			hosts: a3Hosts(9),
			want:  []string{"1:", "2:", "3:", "0:"},
		},
		"a dead chip voids the cache": {
			gang:  superPodGang(2, "hard", cached),
			hosts: a3Hosts(6, 2),
			want:  []string{"0:0", "1:0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := (&scheduler{}).placeGang(test.gang, test.hosts)
			var got []string
			for _, a := range outcome.found {
				got = append(got, fmt.Sprintf("%d:%s", a.host.machine.number, a.superPodRank))
			}
			assert.Equal(t, test.want, got)
			assert.Equal(t, test.reason, outcome.reason)
		})
	}
}

func TestConditionsAreRefreshedInPlace(t *testing.T) {
	var status scheduling.PodGroupStatus
	start := time.Unix(1700000000, 0)
	set := func(reason string, changed bool, second time.Duration) bool {
		condition := scheduling.PodGroupCondition{Type: scheduling.PodGroupUnschedulableType, Reason: reason}
		return refreshCondition(&status, condition, changed, start.Add(second*time.Second))
	}
	assert.True(t, set("first", true, 0))
	assert.True(t, set("second", true, 1))
	assert.False(t, set("first", true, 1), "in the same second, the times do not tell them apart")
	assert.True(t, set("first", false, 2))
	assert.True(t, set("first", false, 3))

	require.Len(t, status.Conditions, 2)
	assert.Equal(t, "first", status.Conditions[0].Reason)
	assert.Equal(t, start.Add(2*time.Second), status.Conditions[0].LastTransitionTime.Time)
	assert.Equal(t, start.Add(time.Second), status.Conditions[1].LastTransitionTime.Time)
	assert.Equal(t, corev1.ConditionTrue, status.Conditions[1].Status)
}

package volcano

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

func TestOnlyAWholePipelinedGangAwaitsVictims(t *testing.T) {
	for counts, want := range map[string]bool{
		"3 Pipelined, 3 minAvailable":                                      true,
		"1 Pending, 2 Pipelined, 3 minAvailable; Pending: 1 Unschedulable": false,
	} {
		group := &scheduling.PodGroup{Status: scheduling.PodGroupStatus{Conditions: []scheduling.PodGroupCondition{{
			Type:               scheduling.PodGroupUnschedulableType,
			Status:             corev1.ConditionTrue,
			Reason:             scheduling.NotEnoughResourcesReason,
			Message:            "3/3 tasks in gang unschedulable: pod group is not ready, " + counts,
			LastTransitionTime: metav1.Now(),
		}}}}
		assert.Equal(t, want, awaitsVictims(group), counts)
	}
}

package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func TestEachWaitHasItsReason(t *testing.T) {
	volcanoSays := func(reason, message string) func(*world) {
		return func(w *world) {
			w.Volcano.PodGroup.Status.Phase = scheduling.PodGroupPending
			w.Volcano.PodGroup.Status.Conditions = []scheduling.PodGroupCondition{{
				Type: scheduling.PodGroupUnschedulableType, Status: corev1.ConditionTrue,
				Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(w.Now),
			}}
		}
	}
	createFails := func(message string) func(*world) {
		return func(w *world) {
			w.setPhase(scheduling.PodGroupInqueue)
			w.CreateError = NewCreateError(ascend.ReasonPodFailed, message)
			clear(w.pods)
		}
	}
	for want, arrange := range map[v1.WaitingReason]func(*world){
		v1.WaitingAdmission:     func(*world) {},
		v1.WaitingQueueNotOpen:  func(w *world) { w.Volcano.Queue = nil },
		v1.WaitingQueueQuota:    volcanoSays("NotEnoughResources", "queue resource quota insufficient"),
		v1.WaitingRejected:      volcanoSays("JobValidateFailed", "bad sp-block"),
		v1.WaitingUnschedulable: volcanoSays("JobValidateFailed", "NotEnoughPod: 0 of 3"),
		v1.WaitingResourceQuota: createFails("forbidden: failed quota: q: must specify limits.cpu"),
		v1.WaitingCreateFailed:  createFails("denied by policy"),
		v1.WaitingWorkers: func(w *world) {
			w.setPhase(scheduling.PodGroupInqueue)
			w.runAll()
			w.exit(0, m0)
		},
	} {
		w := newWorld(t)
		arrange(w)
		w.settle()
		assert.Equal(t, want, w.job.Status.WaitingReason, w.job.Status.WaitingFor)
	}
}

package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestACommandThatSucceedsDoesNotWaitForAPodWithoutANode(t *testing.T) {
	w := &supervisedWorld{world: newWorld(t,
		fixture.Supervised(v1.Supervisor{}), fixture.Policy(v1.FailurePolicy{InPlaceRestarts: 2}),
		fixture.Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)}),
	), supervisors: map[types.UID]*fakeSupervisor{}}
	w.setPhase(scheduling.PodGroupInqueue)
	w.run(m0, w0)
	w.restartServer()
	w.exchange()
	w.crash(m0, 0)
	w.crash(w0, 0)
	assert.Equal(t, "M s1, W s1", w.replicas(), "the last pod may need their chips")
}

func TestAJobThatIsBeingDeletedHoldsNoSupervisor(t *testing.T) {
	w := restartsInPlace(t, 2)
	w.edit(func(job *v1.AscendJob) { job.DeletionTimestamp = wholeSeconds(w.Now) })
	w.crash(w0, 1)
	assert.Equal(t, corev1.PodFailed, w.pods["j-worker-0"].Status.Phase, "a finalizer can keep the job for ever")
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestIdleChipsFromBeforeAJobRanAreNoHang(t *testing.T) {
	admitted := func(t *testing.T) *world {
		w := newWorld(t, fixture.Policy(onHang(v1.ActionFailJob)))
		w.setPhase(scheduling.PodGroupInqueue)
		return w
	}
	start := func(w *world, name string) {
		pod := w.pods["j-"+name]
		w.start(pod)
		pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.Now)
	}
	requireTimeToWithdraw := func(w *world) {
		w.wait(staleIdleReportPeriod - time.Second)
		require.Equal(w.t, v1.JobRunning, w.job.Status.State)
		w.wait(time.Second)
		require.Equal(w.t, v1.JobFailed, w.job.Status.State)
	}

	t.Run("the job has waited for the chips of a hung job", func(t *testing.T) {
		w := admitted(t)
		w.wait(10 * time.Minute)
		for _, name := range []string{m0, w0, w1} {
			start(w, name)
		}
		pod := w.pods["j-"+w0]
		chip := IdleChip{Chip: ascend.Chip{ID: ascend.HeldChips(pod)[0]}, FirstSeen: w.Now.Add(-time.Minute)}
		w.IdleChips = IdleChips{pod.Spec.NodeName: {chip}}
		w.settle()
		requireTimeToWithdraw(w)
	})
	t.Run("one pod still pulls its image", func(t *testing.T) {
		w := admitted(t)
		start(w, m0)
		start(w, w0)
		w.change(func(pod *corev1.Pod) { pod.Spec.NodeName = "slow" }, w1)
		w.wait(6 * time.Minute)
		w.reportIdle(m0, w0)
		w.wait(6 * time.Minute)
		start(w, w1)
		w.settle()
		requireTimeToWithdraw(w)
	})
}

func TestTheFirstNodeToReportIdleChipsIsNoSuspect(t *testing.T) {
	w := running(t, fixture.Policy(onHang(v1.ActionRestart)))
	w.wait(6 * time.Minute)
	w.reportIdle(w0)
	require.Len(t, w.job.Status.Attempts, 1)
	assert.Empty(t, w.job.Status.Attempts[0].Cause.Pod, "the other nodes report within a minute")
	assert.Nil(t, w.job.Status.NodeAvoidance)
}

func TestTheSupervisorsNameTheSuspectOfIdleChips(t *testing.T) {
	w := supervised(t, v1.Supervisor{})
	w.pass(time.Minute, w.train)
	w.of(w1).frozen = true
	w.pass(5 * time.Minute)
	w.reportIdle(w0)
	assert.Equal(t, "j-worker-1", w.progress().SuspectPod)
}

func TestOneSilentSupervisorDoesNotOverruleTheOthers(t *testing.T) {
	w := supervised(t, v1.Supervisor{})
	w.pass(time.Minute)
	w.of(w0).silent = true
	w.pass(5 * time.Minute)
	w.reportIdle(m0, w0, w1)
	w.pass(2 * time.Minute)
	require.Zero(t, w.countEvents("Hung"), "a start")
	w.pass(time.Second, w.train)
	w.pass(10*time.Minute, func() { w.of(m0).busy = w.Now })
	require.Zero(t, w.countEvents("Hung"), "a checkpoint")
	w.pass(2 * time.Minute)
	assert.True(t, w.isHung())
}

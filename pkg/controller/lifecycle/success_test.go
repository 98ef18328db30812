package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestSuccessIsRemembered(t *testing.T) {
	// The controller hears of the success and of the deletion at once.
	atOnce := func(w *world) {
		crashed(w0, 0, 0)(w)
		w.DeletedPods = append(w.DeletedPods, w.pods["j-worker-0"].DeepCopy())
		removedByKubelet(w0)(w)
	}
	for policy, option := range map[string]Option{
		"none": Backoff(1),
		"Gang": rules(),
		"Pod":  podScope(v1.FailurePolicy{}),
	} {
		for way, events := range map[string][]step{
			"deleted unseen":  {crashed(w0, 0, 0), then, vanished(w0)},
			"deleted at once": {atOnce},
			"evicted": {
				crashed(w0, 0, 0), then, targeted(w0, "EvictionByEvictionAPI", 0), then, deletedAndReported(w0),
			},
			"held by a finalizer": {crashed(w0, 0, 9), deleted(w0, 5), then, vanished(w0)},
		} {
			t.Run(policy+", "+way, func(t *testing.T) {
				w := running(t, option)
				w.play(events...)
				assert.Equal(t, "master-0:0 worker-1:0 Service PodGroup", w.objects())
				assert.Equal(t, "M a1, W a1 s1", w.replicas())
				assert.Equal(t, "0: ", w.history())
				assert.Empty(t, w.job.Status.WaitingFor)
				assert.EqualValues(t, 2, w.Volcano.PodGroup.Spec.MinMember, "or Volcano would place no replacement")
				w.exit(0, m0, w1)
				assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
				assert.Equal(t, "M s1, W s2", w.replicas())
			})
		}
	}
}

func TestASuccessHidesNoLoss(t *testing.T) {
	w := running(t)
	w.play(crashed(w0, 0, 0), vanished(w1))
	assert.Equal(t, "1: Restart PodDeleted worker-1", w.history())
}

func TestAGangRestartRunsEveryPodAgain(t *testing.T) {
	w := running(t, rules())
	w.play(crashed(w0, 0, 0), then, vanished(w0), then, crashed(m0, 1, 0))
	assert.Equal(t, replacedOnce, w.objects())
	assert.EqualValues(t, 3, w.Volcano.PodGroup.Spec.MinMember)
}

func TestTheStatusSaysWhatHoldsAJob(t *testing.T) {
	withSidecar := keptBySidecar(w0)
	silent := altered(w1, func(s *corev1.PodStatus) {
		s.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: "False"}, {Type: corev1.ContainersReady, Status: "True"},
		}
	})
	backInTheQueue := func(w *world) { w.Volcano.PodGroup.Status.Phase = "Pending" }
	for want, events := range map[string][]step{
		"ascend has exited with code 0, but container logger keeps the pod running; stop logger": {
			crashed(w0, 0, 0), withSidecar,
		},
		"ascend has exited with code 3, but container logger": {
			crashed(w0, 3, 0), withSidecar,
		},
		"j-master-0 has succeeded, but Workers such as j-worker-0 still run; .*delete the job": {crashed(m0, 0, 0)},
		"j-worker-1 is on node-.*, which is lost or not ready; Kubernetes evicts":              {silent},
		"j-worker-1 is terminating on node-.*, which is lost; .*delete pod j-worker-1 --force": {
			silent, deleted(w1, 0), backInTheQueue,
		},
		"j-worker-1 lost a chip on node-.*Ascend910-1 as dead; run `kubectl acjob restart j`": {chipDies(w1, 1)},
	} {
		w := running(t)
		w.wait(time.Hour)
		w.play(events...)
		assert.Regexp(t, want, w.job.Status.WaitingFor)
		assert.Equal(t, v1.JobRunning, w.job.Status.State)
	}

	w := running(t, Restart(v1.RestartPolicyOnFailure))
	w.play(crashed(w0, 3, 0), withSidecar)
	assert.Empty(t, w.job.Status.WaitingFor, "the kubelet is about to start it again")
}

func TestPodsThatSaveWhenTheyAreDeletedHaveNotSucceeded(t *testing.T) {
	for _, option := range []Option{Backoff(3), rules(), podScope(v1.FailurePolicy{})} {
		w := running(t, option)
		w.terminate(m0, w0, w1)
		w.wait(3 * time.Second)
		for _, pod := range []string{m0, w0, w1} {
			crashed(pod, 0, 1)(w)
			removedByKubelet(pod)(w)
		}
		w.settle()
		assert.Equal(t, replacedOnce, w.objects())
	}
}

package controller

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var errGuard = errors.New("the ConfigMap cannot be written")

func crash(pod *corev1.Pod) { fixture.Exit(pod, 1) }

func TestNewJobWaitsForItsCheckpointAndSaysSo(t *testing.T) {
	r := newRig(t)
	r.guard.fail(errGuard, nil)
	key := r.create()
	for range 3 {
		require.ErrorIs(t, r.sync(t.Context(), key), errGuard)
	}
	status := r.job(key).Status
	assert.Equal(t, errGuard.Error(), status.WaitingFor)
	assert.Equal(t, errGuard.Error(), status.Conditions[0].Message)
	assert.Nil(t, status.StartTime, "its deadline does not run")
	assert.Len(t, r.events.Events, 1)
	for _, action := range r.kube.Actions() {
		assert.NotEqual(t, "create", action.GetVerb())
	}

	r.guard.fail(nil, nil)
	r.syncUntil(key, func(t *assert.CollectT) { assert.Len(t, r.pods(key.Namespace), 3) })
	assert.NotContains(t, r.job(key).Status.WaitingFor, errGuard.Error())
}

func TestRestartDoesNotWaitForItsCheckpoint(t *testing.T) {
	r := newRig(t)
	key := r.start(fixture.Policy(v1.FailurePolicy{}))
	before := r.pods(key.Namespace)
	assert.Empty(t, r.guard.takeDeferred())

	r.states.delete(key) // As after a restart of the server.
	r.guard.fail(errGuard, nil)
	r.changePod(key.Namespace, "j-worker-0", crash)
	require.NoError(t, r.sync(t.Context(), key))
	assert.Equal(t, []string{r.job(key).ResourceVersion}, r.guard.takeDeferred())
	r.syncUntil(key, func(t *assert.CollectT) {
		pods := r.pods(key.Namespace)
		assert.Len(t, pods, 3)
		assert.NotEqual(t, before["j-master-0"], pods["j-master-0"])
	})
}

func TestEditAndCleanUpWaitForTheirCheckpoints(t *testing.T) {
	for name, happen := range map[string]func(*rig, jobKey){
		"an edit": func(r *rig, key jobKey) { r.edit(key, fixture.Suspended(true)) },
		"an end": func(r *rig, key jobKey) {
			r.changePod(key.Namespace, "j-worker-0", crash)
			require.NoError(r.t, r.sync(r.t.Context(), key))
			require.Equal(r.t, v1.JobFailed, r.job(key).Status.State)
			require.Equal(r.t, []string{r.job(key).ResourceVersion}, r.guard.takeDeferred())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key := r.start(fixture.Clean(v1.CleanPodPolicyAll))
			pods := r.pods(key.Namespace)
			r.guard.fail(errGuard, nil)
			happen(r, key)
			for range 3 {
				require.ErrorIs(t, r.sync(t.Context(), key), errGuard)
			}
			assert.Equal(t, pods, r.pods(key.Namespace))
			assert.Equal(t, errGuard.Error(), r.job(key).Status.WaitingFor)

			r.guard.fail(nil, nil)
			r.syncUntil(key, func(t *assert.CollectT) {
				assert.Empty(t, r.pods(key.Namespace))
				assert.Empty(t, r.job(key).Status.WaitingFor)
			})
		})
	}
}

func TestNothingIsDeletedForAStoreThatWasReplaced(t *testing.T) {
	r := newRig(t)
	key := r.start()
	pods := r.pods(key.Namespace)
	r.guard.fail(nil, errGuard)
	r.edit(key, fixture.Suspended(true))
	for range 2 { // The second sync has no status to write.
		require.ErrorIs(t, r.sync(t.Context(), key), errGuard)
	}
	assert.Equal(t, pods, r.pods(key.Namespace))
}

func TestDeletionOfAnUnfinishedJobIsCheckpointed(t *testing.T) {
	r := newRig(t)
	key := r.start()
	version := r.job(key).ResourceVersion
	jobs := r.Clients.Jobs.MindxdlV1().AscendJobs(key.Namespace)
	require.NoError(t, jobs.Delete(t.Context(), key.Name, metav1.DeleteOptions{}))
	r.eventually(func(t *assert.CollectT) { assert.Equal(t, []string{version}, r.guard.takeDeferred()) })
}

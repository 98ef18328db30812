package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/testutil"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// lead runs the controller until the function that it returns is called, or the test ends.
func (r *rig) lead() (depose func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

// buggyStatuses panics at each restart of a job, until it is fixed.
type buggyStatuses struct {
	StatusWriter
	fixed atomic.Bool
}

func (b *buggyStatuses) UpdateStatus(
	ctx context.Context, job *v1.AscendJob, status *v1.AscendJobStatus,
) (*v1.AscendJob, error) {
	if status.Attempt > 0 && !b.fixed.Load() {
		panic("a bug")
	}
	return b.StatusWriter.UpdateStatus(ctx, job, status)
}

func TestAPanicIsReportedOnItsJobAndCostsNoPod(t *testing.T) {
	r := newRig(t)
	statuses := &buggyStatuses{StatusWriter: r}
	r.Statuses = statuses
	key := r.start(fixture.Policy(v1.FailurePolicy{}))
	pods := r.pods(key.Namespace)
	panicsBefore, err := testutil.GetCounterMetricValue(metrics.Panics)
	require.NoError(t, err)

	r.lead()
	r.changePod(key.Namespace, "j-worker-0", crash)
	r.eventually(func(t *assert.CollectT) {
		panics, err := testutil.GetCounterMetricValue(metrics.Panics)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, panics, panicsBefore+2, "it is retried")
	})
	assert.Contains(t, r.job(key).Status.WaitingFor, panics.ErrPanic.Error()+`: "a bug"`)
	assert.Equal(t, pods, r.pods(key.Namespace))
	var events []string
	for len(r.events.Events) > 0 {
		events = append(events, <-r.events.Events)
	}
	assert.Contains(t, events, "Warning InternalError "+r.job(key).Status.WaitingFor)

	other := r.create(func(job *v1.AscendJob) { job.Namespace = "other" })
	r.eventually(func(t *assert.CollectT) { assert.Len(t, r.pods(other.Namespace), 3) })

	statuses.fixed.Store(true)
	r.eventually(func(t *assert.CollectT) {
		status := r.job(key).Status
		assert.EqualValues(t, 1, status.Restarts)
		assert.NotContains(t, status.WaitingFor, "a bug")
	})
}

func TestADeposedLeaderCollectsNoDeletedPods(t *testing.T) {
	r := newRig(t)
	key := r.create()
	depose := r.lead()
	r.eventually(func(t *assert.CollectT) { assert.Len(t, r.Caches.Pods.Group(key.Namespace, key.Name), 3) })
	depose()

	r.podChanged(r.Caches.Pods.Get(key.Namespace, "j-worker-0"), nil)
	var collected []*corev1.Pod
	if state := r.states.get(key); state != nil {
		collected, _ = state.deletedPods.peek()
	}
	assert.Empty(t, collected)

	pods := r.kube.CoreV1().Pods(key.Namespace)
	require.NoError(t, pods.Delete(t.Context(), "j-worker-0", metav1.DeleteOptions{}))
	r.lead()
	r.eventually(func(t *assert.CollectT) {
		assert.Contains(t, r.pods(key.Namespace), "j-worker-0", "it can lead again")
	})
}

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// moment is a change that has happened at some time between two readings of the clock.
type moment struct{ earliest, latest time.Time }

func during(change func()) moment {
	earliest := time.Now()
	change()
	return moment{earliest: earliest, latest: time.Now()}
}

// assertSpans holds however slow the machine is. It allows 1 for rounding.
func assertSpans(t *testing.T, got int64, npus float64, from, to moment, what string) {
	t.Helper()
	assert.Greater(t, float64(got), npus*to.earliest.Sub(from.latest).Seconds()-1, what)
	assert.Less(t, float64(got), npus*to.latest.Sub(from.earliest).Seconds()+1, what)
}

func TestAJobsTimeIsAccountedForWithoutWrites(t *testing.T) {
	const npus = 8
	ns := manual(t)
	var job *v1.AscendJob
	awaitTotals := func(reached func(usage.Totals) bool) {
		job = ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.True(t, reached(usage.At(&status, time.Now())))
		})
	}

	created := during(func() { job = ns.Create(Job(Size(0, npus), Without("Worker"))) })
	awaitTotals(func(totals usage.Totals) bool { return totals.QueuedSeconds >= 2 })
	ns.SetPhase(job, scheduling.PodGroupInqueue)
	pod := ns.AwaitPods(1)[0]
	place := Place(&pod, 0)
	bound := during(func() {
		require.NoError(t, ns.Pods.Bind(t.Context(), &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Annotations: place.Annotations},
			Target:     corev1.ObjectReference{Kind: "Node", Name: place.Node},
		}, metav1.CreateOptions{}))
		ns.AwaitWaitingFor("j", "has no IP address")
	})
	awaitTotals(func(totals usage.Totals) bool { return totals.NPUSeconds.Starting >= npus })
	started := during(func() {
		pod := ns.AwaitPod(pod.Name, nil)
		Start(pod, place.PodIP)
		_, err := ns.Pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		require.NoError(t, err)
		job = ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.Equal(t, v1.JobRunning, status.State)
			assert.Empty(t, status.WaitingFor)
		})
	})

	t.Log("Each change to the pod has the job synced.")
	version := job.ResourceVersion
	harness.Eventually(t, func(t *assert.CollectT) {
		ns.Annotate(pod.Name, map[string]string{"touched": time.Now().String()})
		assert.GreaterOrEqual(t, usage.At(&job.Status, time.Now()).NPUSeconds.Running, int64(2*npus))
	})
	assert.Equal(t, version, ns.AwaitState("j", v1.JobRunning).ResourceVersion)

	ended := during(func() {
		ns.Exit(pod.Name, 0)
		job = ns.AwaitState("j", v1.JobSucceeded)
	})
	spent := job.Status.NPUSeconds
	assertSpans(t, job.Status.QueuedSeconds, 1, created, bound, "queued")
	assertSpans(t, spent.Starting, npus, bound, started, "starting")
	assertSpans(t, spent.Running, npus, started, ended, "running")
	assert.Zero(t, spent.Hung+spent.Restarting+spent.Unknown)
	assert.Nil(t, job.Status.UsageInterval)
}

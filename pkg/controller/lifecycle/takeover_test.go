package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestTakeOverCountsNoRestartOfItsOwn(t *testing.T) {
	w := running(t, Backoff(2))
	w.delete("worker-0")
	w.delete("worker-0")
	w.runAll()
	w.job.Status = v1.AscendJobStatus{
		Conditions: []v1.JobCondition{{Type: v1.JobRunning, Status: corev1.ConditionTrue}, {Type: v1.JobCreated}},
	}
	w.job.Status = TakeOver(w.job, w.Pods, w.Now)
	w.settle()
	assert.Equal(t, "Running/True/JobRunning", w.conditions())
	assert.Equal(t, "master-0:0 worker-0:2 worker-1:0 Service PodGroup", w.objects())
	w.delete("worker-0")
	assert.Equal(t, v1.JobFailed, w.job.Status.State)
}

func TestAJobThatCannotRunOnlySaysSo(t *testing.T) {
	for _, defect := range []Option{
		Label("framework", "jax"), Without("Master"), Role("Master", 2, 1), Role("Worker", -1, 1),
		Role("Worker", 2_000_000_000, 1),
		Role("worker", 1, 1), Role("Chief", 1, 1), Container(func(c *corev1.Container) { c.Name = "main" }),
	} {
		w := newWorld(t, defect)
		assert.Contains(t, w.job.Status.WaitingFor, "the job is invalid: ")
		assert.Empty(t, w.objects())
	}
}

func TestAJobFromVeleroWaitsForItsStatus(t *testing.T) {
	restored := func(job *v1.AscendJob) {
		job.Labels[labelRestoredByVelero] = "r"
		job.CreationTimestamp = metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	w := newWorld(t, restored, Scheduler("default-scheduler"))
	assert.Equal(t, InitialStatus(metav1.NewTime(w.Now)), w.job.Status,
		"a write by the controller would make Velero's conflict")
	assert.Empty(t, w.objects())
	w.wait(restoredStatusTimeout)
	assert.Equal(t, "master-0:0 worker-0:0 worker-1:0 Service", w.objects())
}

package lifecycle

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const (
	m0, w0, w1 = "master-0", "worker-0", "worker-1"

	isRunning    = "Running/True/JobRunning"
	hasSucceeded = "Running/False/JobRunning Succeeded/True/JobSucceeded"
	isFailed     = "Running/False/JobRunning Failed/True/JobFailed"

	allPods  = "master-0:0 worker-0:0 worker-1:0"
	finished = allPods + " Service"
	intact   = finished + " PodGroup"
)

func TestRunningJob(t *testing.T) {
	exitCode := Restart(v1.RestartPolicyExitCode)
	retries := Label(ascend.LabelFaultRetryTimes, "2")
	allWorkers := func(job *v1.AscendJob) { job.Spec.SuccessPolicy = v1.SuccessPolicyAllWorkers }
	exits := func(code int32, pods ...string) func(*world) { return func(w *world) { w.exit(code, pods...) } }
	killed := func(times int) func(*world) {
		return func(w *world) {
			for range times {
				w.runAll()
				w.exit(137, w0)
			}
		}
	}
	deletedTwice := func(w *world) {
		w.delete(w0)
		w.runAll()
		w.delete(w0)
	}

	for _, c := range []struct {
		name                          string
		job                           []Option
		then                          func(*world)
		conditions, replicas, objects string
	}{
		{"only the Master succeeds", nil, exits(0, m0), isRunning, "M s1, W a2", intact},
		{"only the Workers succeed", nil, exits(0, w0, w1), isRunning, "M a1, W s2", intact},
		{
			"only the Workers succeed under AllWorkers", []Option{allWorkers}, exits(0, w0, w1), isRunning,
			"M a1, W s2", intact,
		},
		{"all succeed", nil, exits(0, m0, w0, w1), hasSucceeded, "M s1, W s2", finished},
		{
			"all succeed under AllWorkers", []Option{allWorkers}, exits(0, m0, w0, w1), hasSucceeded, "M s1, W s2",
			finished,
		},
		{"a Worker exits 1", nil, exits(1, w0), isFailed, "M a1, W a1 f1", finished},
		{
			"a Worker exits 137 under Never, whatever the limit", []Option{Backoff(3)}, exits(137, w0), isFailed,
			"M a1, W a1 f1", finished,
		},
		{
			"the kubelet's restarts are not counted", []Option{Restart(v1.RestartPolicyOnFailure), Backoff(2)},
			func(w *world) {
				w.change(func(pod *corev1.Pod) {
					pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "ascend", RestartCount: 10}}
				}, w0)
			}, isRunning, "M a1, W a2", intact,
		},

		{
			"Volcano's record is waited for", []Option{retries}, exits(1, w0), "Restarting/True/JobRestarting",
			"M a1, W a1 f1", intact,
		},
		{"but not for ever", []Option{retries}, func(w *world) {
			w.exit(1, w0)
			w.wait(retryRecordTimeout)
		}, "Restarting/True/JobRestarting Failed/True/JobFailed", "M a1, W a1 f1", finished},
		{"Volcano has retries left", []Option{retries}, func(w *world) {
			w.exit(1, w0)
			w.setRetries(2)
			w.wait(time.Hour)
		}, "Restarting/True/JobRestarting", "M a1, W a1 f1", intact},
		{"Volcano's retries run out", []Option{retries}, func(w *world) {
			w.setRetries(2)
			w.exit(1, w0)
			w.setRetries(0)
		}, "Restarting/True/JobRestarting Failed/True/JobFailed", "M a1, W a1 f1", finished},
		{"Volcano deletes the gang", []Option{retries}, func(w *world) {
			w.setRetries(2)
			w.exit(1, w0)
			w.delete(m0, w0, w1)
			w.setRetries(1)
			w.runAll()
		}, isRunning, "M a1, W a2", "master-0:1 worker-0:1 worker-1:1 Service PodGroup"},

		{"ExitCode 1", []Option{exitCode}, exits(1, w0), isFailed, "M a1, W a1 f1", finished},
		{"ExitCode 127", []Option{exitCode}, exits(127, w0), isFailed, "M a1, W a1 f1", finished},
		{
			"ExitCode 128", []Option{exitCode}, exits(128, w0), isRunning, "M a1, W a1",
			"master-0:0 worker-0:1 worker-1:0 Service PodGroup",
		},
		{"ExitCode and eviction", []Option{exitCode}, func(w *world) {
			w.change(func(pod *corev1.Pod) {
				pod.Status.Phase = corev1.PodFailed
				pod.Status.Reason = "Evicted"
			}, w0)
		}, isRunning, "M a1, W a1", "master-0:0 worker-0:1 worker-1:0 Service PodGroup"},
		{"ExitCode 137, and the replacement runs", []Option{exitCode}, func(w *world) {
			w.exit(137, w0)
			w.runAll()
		}, isRunning, "M a1, W a2", "master-0:0 worker-0:1 worker-1:0 Service PodGroup"},
		{"ExitCode 137, then 1", []Option{exitCode}, func(w *world) {
			w.exit(137, w0)
			w.runAll()
			w.exit(1, w1)
		}, isFailed, "M a1, W a1 f1", "master-0:0 worker-0:1 worker-1:0 Service"},
		{"ExitCode 137 and 1 together", []Option{exitCode}, func(w *world) {
			Exit(w.pods["j-"+w0], 137)
			w.exit(1, w1)
		}, isFailed, "M a1, W f2", finished},
		{
			"a lone Master is killed", []Option{exitCode, Without("Worker")}, exits(137, m0),
			"Restarting/True/jobRestarting", "M", "master-0:1 Service PodGroup",
		},
		{"and runs again", []Option{exitCode, Without("Worker")}, func(w *world) {
			w.exit(137, m0)
			w.runAll()
		}, isRunning, "M a1", "master-0:1 Service PodGroup"},
		{
			"killed up to the limit", []Option{exitCode, Backoff(2)}, killed(2), isRunning, "M a1, W a1",
			"master-0:0 worker-0:2 worker-1:0 Service PodGroup",
		},
		{
			"killed past the limit", []Option{exitCode, Backoff(2)}, killed(3),
			"Restarting/True/jobRestarting Failed/True/JobFailed", "M a1, W a1 f1",
			"master-0:0 worker-0:2 worker-1:0 Service",
		},
		{
			"killed past the limit, with a TTL", []Option{exitCode, Backoff(1), TTL(60)}, killed(2),
			"Restarting/True/jobRestarting Failed/True/JobFailed", "M a1, W a1 f1",
			"master-0:0 worker-0:1 worker-1:0 Service",
		},
		{
			"a limit of 0 is none", []Option{exitCode, Backoff(0)}, killed(4), isRunning, "M a1, W a1",
			"master-0:0 worker-0:4 worker-1:0 Service PodGroup",
		},
		{"each pod killed in turn is one restart", []Option{exitCode, Backoff(1)}, func(w *world) {
			for _, pod := range []string{w0, w1, m0} {
				w.runAll()
				w.exit(137, pod)
			}
		}, isRunning, "M, W a2", "master-0:1 worker-0:1 worker-1:1 Service PodGroup"},

		{
			"a Worker is deleted", nil, func(w *world) { w.delete(w0) }, isRunning, "M a1, W a1",
			"master-0:0 worker-0:1 worker-1:0 Service PodGroup",
		},
		{
			"deleted past backoffLimit", []Option{Backoff(1)}, deletedTwice, isFailed, "M a1, W a1",
			"master-0:0 worker-1:0 Service",
		},
		{
			"deleted past fault-retry-times", []Option{Label(ascend.LabelFaultRetryTimes, "1")}, deletedTwice, isFailed,
			"M a1, W a1", "master-0:0 worker-1:0 Service",
		},
		{"a pod that fails as it is deleted fails no job", nil, func(w *world) {
			w.terminate(w0)
			w.exit(143, w0)
		}, isRunning, "M a1, W a1", intact},
		{"pods that end well as they are deleted are no success", nil, func(w *world) {
			w.terminate(m0, w0, w1)
			w.exit(0, m0, w0, w1)
		}, isRunning, "M, W", intact},
		{"the queue is deleted", nil, func(w *world) {
			w.Volcano.Queue = nil
			w.settle()
		}, isRunning, "M a1, W a2", intact},
		{"the gate holds replacements back", nil, func(w *world) {
			w.setPhase(scheduling.PodGroupPending)
			w.delete(w0)
		}, isRunning, "M a1, W a1", "master-0:0 worker-1:0 Service PodGroup"},
		{"but hides no failure", nil, func(w *world) {
			w.setPhase(scheduling.PodGroupPending)
			w.exit(1, w0)
		}, isFailed, "M a1, W a1 f1", finished},
		{"a job being deleted gets nothing", nil, func(w *world) {
			w.job.DeletionTimestamp = &metav1.Time{}
			w.Service = nil
			w.delete(w0)
		}, isRunning, "M a1, W a2", "master-0:0 worker-1:0 PodGroup"},
		{"a finished job gets nothing", nil, func(w *world) {
			w.exit(1, w0)
			w.delete(m0, w0, w1)
		}, isFailed, "M a1, W a1 f1", "Service"},

		{
			"before the deadline", []Option{Deadline(3)}, func(w *world) { w.wait(2 * time.Second) }, isRunning,
			"M a1, W a2", intact,
		},
		{
			"at the deadline", []Option{Deadline(3)}, func(w *world) { w.wait(3 * time.Second) }, isFailed,
			"M a1, W a2", "",
		},
		{
			"a deadline of 0 is none", []Option{Deadline(0)}, func(w *world) { w.wait(time.Hour) }, isRunning,
			"M a1, W a2", intact,
		},
		{
			"the longest deadline", []Option{Deadline(math.MaxInt64)}, func(w *world) { w.wait(time.Hour) }, isRunning,
			"M a1, W a2", intact,
		},
		{
			"clean Running after success", []Option{Clean("Running")}, exits(0, m0, w0, w1), hasSucceeded, "M s1, W s2",
			finished,
		},
		{
			"clean Running after failure", []Option{Clean("Running")}, exits(1, w0), isFailed, "M a1, W a1 f1",
			"worker-0:0",
		},
		{"clean All after success", []Option{Clean("All")}, exits(0, m0, w0, w1), hasSucceeded, "M s1, W s2", ""},
		{"clean All after failure", []Option{Clean("All")}, exits(1, w0), isFailed, "M a1, W a1 f1", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := running(t, c.job...)
			c.then(w)
			assert.Equal(t, c.conditions, w.conditions())
			assert.Equal(t, c.replicas, w.replicas())
			assert.Equal(t, c.objects, w.objects())
			status := w.job.Status
			assert.Equal(t, status.Conditions[len(status.Conditions)-1].Type, status.State)
			assert.Equal(t, status.State == v1.JobSucceeded || status.State == v1.JobFailed,
				status.CompletionTime != nil)
		})
	}
}

func TestStart(t *testing.T) {
	w := newWorld(t)
	reason := func() string { return w.job.Status.Conditions[0].Reason }
	assert.Equal(t, []string{"PodGroupNotInitialized", "", "PodGroup"}, []string{reason(), w.replicas(), w.objects()})
	w.setPhase(scheduling.PodGroupPending)
	assert.Equal(t, []string{"PodGroupPending", "", "PodGroup"}, []string{reason(), w.replicas(), w.objects()})
	assert.NotNil(t, w.job.Status.LastReconcileTime)
	assert.Nil(t, w.job.Status.StartTime)

	w.setPhase(scheduling.PodGroupInqueue)
	assert.Equal(t, []string{"JobCreated", "M, W", intact, ""},
		[]string{reason(), w.replicas(), w.objects(), w.conditions()})
	assert.NotNil(t, w.job.Status.StartTime)
	w.run(m0)
	assert.Equal(t, []string{isRunning, "M a1, W"}, []string{w.conditions(), w.replicas()})
	assert.Equal(t, &v1.RankTableSummary{State: "initializing"}, w.job.Status.RankTable)
	w.runAll()
	assert.Equal(t, &v1.RankTableSummary{State: "completed", Ranks: 6}, w.job.Status.RankTable)
	assert.Empty(t, w.job.Status.WaitingFor)
}

func TestPodsThatNeverStarted(t *testing.T) {
	for strategy, want := range map[string][]string{
		"retry":                  {isRunning, intact},
		"retry,elastic-training": {hasSucceeded, "worker-0:0 Service"},
	} {
		w := newWorld(t, Annotation(ascend.AnnotationRecoverStrategy, strategy))
		w.setPhase(scheduling.PodGroupInqueue)
		w.run(w0)
		w.exit(0, w0)
		assert.Equal(t, want, []string{w.conditions(), w.objects()}, strategy)
	}
}

func TestLosingTheLastPodIsNoSuccess(t *testing.T) {
	w := running(t, Annotation(ascend.AnnotationRecoverStrategy, "elastic-training"))
	w.exit(0, w0, w1)
	w.terminate(m0)
	w.delete(m0)
	assert.Equal(t, isRunning, w.conditions())
	w.runAll()
	w.exit(0, m0)
	assert.Equal(t, hasSucceeded, w.conditions())
}

func TestTimers(t *testing.T) {
	w := newWorld(t, Deadline(30), TTL(5))
	w.wait(time.Hour)
	w.setPhase(scheduling.PodGroupInqueue)
	w.runAll()
	assert.Equal(t, w.Now.Add(30*time.Second), w.last.RequeueAt, "time in the queue does not count")

	w.exit(0, m0, w0, w1)
	assert.Equal(t, w.Now.Add(5*time.Second), w.last.RequeueAt)
	assert.False(t, w.deleted)
	w.wait(5 * time.Second)
	assert.True(t, w.deleted)

	w = running(t, TTL(0))
	w.exit(0, m0, w0, w1)
	assert.True(t, w.deleted)
}

func TestHeldNPUs(t *testing.T) {
	w := running(t)
	assert.Zero(t, w.job.Status.HeldNPUs)
	w.exit(1, w0)
	assert.EqualValues(t, 4, w.job.Status.HeldNPUs)
	w.exit(1, m0, w1)
	assert.Zero(t, w.job.Status.HeldNPUs)
}

func TestFirstFailureIsNamed(t *testing.T) {
	w := running(t)
	for pod, second := range map[string]int{m0: 9, w0: 7, w1: 8} {
		Exit(w.pods["j-"+pod], 137)
		exit := w.pods["j-"+pod].Status.ContainerStatuses[0].State.Terminated
		exit.FinishedAt = metav1.NewTime(w.Now.Add(time.Duration(second) * time.Second))
		exit.Reason = "OOMKilled"
		exit.Message = "last\nwords\x1b"
	}
	w.settle()
	assert.Regexp(t, `^pod j-worker-0 failed on node-\d+: container ascend exited with code 137 `+
		`\(OOMKilled\): last words$`, w.job.Status.Conditions[2].Message)
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const (
	onlyLeader      = "master-0:0 Service"
	leaderAndWorker = "master-0:0 worker-0:0 Service"
)

// underEachPolicy runs a test on a running job that ends with its leader.
func underEachPolicy(t *testing.T, name string, test func(*testing.T, *world)) {
	for policy, option := range map[string]Option{
		"Never":    Restart(v1.RestartPolicyNever),
		"ExitCode": Restart(v1.RestartPolicyExitCode),
		"Gang":     rules(),
		"Pod":      podScope(v1.FailurePolicy{}),
		"FailJob":  Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)}),
	} {
		t.Run(name+", "+policy, func(t *testing.T) { test(t, running(t, EndsWithLeader, option)) })
	}
}

// addSidecar adds a container to a pod whose container "ascend" has exited.
func addSidecar(pod string, phase corev1.PodPhase, state corev1.ContainerState) step {
	return altered(pod, func(s *corev1.PodStatus) {
		s.Phase = phase
		s.ContainerStatuses = append(s.ContainerStatuses, corev1.ContainerStatus{Name: "logger", State: state})
	})
}

func keptBySidecar(pod string) step {
	return addSidecar(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

func inPhase(pod string, phase corev1.PodPhase) step {
	return altered(pod, func(s *corev1.PodStatus) { s.Phase = phase })
}

func TestTheLeaderEndsTheJob(t *testing.T) {
	done := crashed(m0, 0, 0)
	brokenSidecar := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	for name, test := range map[string]struct {
		events []step
		left   string
	}{
		"alone":                 {[]step{done}, onlyLeader},
		"a sidecar runs":        {[]step{done, keptBySidecar(m0), then, later(leaderLogPeriod)}, ""},
		"a sidecar has failed":  {[]step{done, addSidecar(m0, corev1.PodFailed, brokenSidecar)}, onlyLeader},
		"deleted afterwards":    {[]step{crashed(m0, 0, 9), keptBySidecar(m0), deletedAndReported(m0)}, ""},
		"a Worker is deleted":   {[]step{done, vanished(w0)}, onlyLeader},
		"a crash at once":       {[]step{crashed(w0, 137, 60), done}, leaderAndWorker},
		"a crash is told first": {[]step{crashed(w0, 137, 0), then, later(4 * time.Second), done}, leaderAndWorker},
		"the start is late": {
			[]step{inPhase(m0, corev1.PodPending), crashed(w0, 137, 0), then, done}, leaderAndWorker,
		},
		"the phase is late": {
			[]step{crashed(w0, 137, 60), done, inPhase(m0, corev1.PodRunning), then, later(3 * time.Second)},
			leaderAndWorker,
		},
	} {
		underEachPolicy(t, name, func(t *testing.T, w *world) {
			w.play(test.events...)
			assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
			assert.Equal(t, "0: ", w.history())
			assert.Equal(t, test.left, w.objects())
			assert.Regexp(t, `^M s1, W( f1)?$`, w.replicas())
			assert.Empty(t, w.job.Status.WaitingFor)
		})
	}
}

func TestALeaderThatWasToldToStopHasNotSucceeded(t *testing.T) {
	saved := crashed(m0, 0, 0)
	reason := func(reason string) step { return altered(m0, func(s *corev1.PodStatus) { s.Reason = reason }) }
	for name, events := range map[string][]step{
		"deleted":            {deleted(m0, 2), saved, keptBySidecar(m0)},
		"drained":            {saved, keptBySidecar(m0), targeted(m0, "EvictionByEvictionAPI", 2)},
		"evicted":            {saved, reason("Evicted")},
		"the reason is late": {saved, inPhase(m0, corev1.PodRunning), later(time.Second), saved, reason("Evicted")},
		"the pod's deadline": {saved, inPhase(m0, corev1.PodFailed), reason("DeadlineExceeded")},
		"only Workers exit":  {crashed(w0, 0, 0), crashed(w1, 0, 0)},
	} {
		underEachPolicy(t, name, func(t *testing.T, w *world) {
			w.play(events...)
			w.wait(time.Minute)
			assert.NotEqual(t, v1.JobSucceeded, w.job.Status.State)
		})
	}
}

func TestALeaderWithASidecarStaysUntilItsLogCanBeRead(t *testing.T) {
	w := running(t, EndsWithLeader)
	w.play(crashed(m0, 0, 0), keptBySidecar(m0))
	assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
	assert.Equal(t, "master-0:0 Service", w.objects(), "the Workers do not wait")
	assert.Equal(t, w.Now.Add(leaderLogPeriod), w.last.RequeueAt)
}

func TestACrashWaitsOnlyBrieflyForTheLeader(t *testing.T) {
	underEachPolicy(t, "the leader runs on", func(t *testing.T, w *world) {
		w.play(crashed(w0, 137, 0))
		assert.Equal(t, "0: ", w.history())
		assert.Contains(t, w.job.Status.WaitingFor, "the result of the leader")
		assert.Equal(t, w.Now.Add(leaderReportDelay), w.last.RequeueAt)
		w.wait(leaderReportDelay)
		assert.Contains(t, w.history(), "PodFailed worker-0")
	})
	for name, events := range map[string][]step{
		"the leader crashes too": {crashed(m0, 137, 0)},
		"a pod is deleted":       {deletedAndReported(w1)},
		"a pod is evicted":       {targeted(w1, "EvictionByEvictionAPI", 0)},
	} {
		w := running(t, EndsWithLeader, rules())
		w.play(append(events, crashed(w0, 1, 0))...)
		assert.EqualValues(t, 1, w.job.Status.Attempt, name)
	}
}

func TestWorkersAreStoppedQuickly(t *testing.T) {
	for own, want := range map[int64]*int64{30: ptr.To[int64](5), 600: nil, 1: nil} {
		w := running(t, EndsWithLeader, Pod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = &own }))
		w.CreateError = NewCreateError("Test", "so that the world applies no write")
		w.play(crashed(m0, 0, 0))
		require.Len(t, w.last.DeletePods, 2)
		assert.Equal(t, want, w.last.DeletePods[0].GraceSeconds)
		assert.False(t, w.last.DeletePods[0].Force, "the chips are free only when the processes have ended")
	}

	w := running(t, EndsWithLeader, Clean(v1.CleanPodPolicyAll))
	w.play(crashed(m0, 0, 0))
	assert.Empty(t, w.objects())

	w = running(t, EndsWithLeader)
	w.play(crashed(m0, 1, 0))
	assert.Equal(t, "master-0:0 worker-0:0 worker-1:0 Service", w.objects(), "a failed job follows its cleanPodPolicy")
}

func TestTheLeadersSupervisorEndsTheJob(t *testing.T) {
	start := func() *supervisedWorld {
		return supervised(t, v1.Supervisor{}, EndsWithLeader, Policy(v1.FailurePolicy{InPlaceRestarts: 2}))
	}
	w := start()
	w.crash(w0, 1)
	w.pass(2 * time.Second)
	w.crash(m0, 0)
	assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
	assert.Equal(t, "0: ", w.history())
	assert.Equal(t, onlyLeader, w.objects())
	assert.Equal(t, corev1.PodSucceeded, w.pods["j-master-0"].Status.Phase, "its log stays")

	w = start()
	w.of(m0).unkillable = true
	w.crash(m0, 0)
	assert.Equal(t, onlyLeader, w.objects())
	w.pass(leaderEndTimeout)
	assert.Empty(t, w.objects())

	w = start()
	w.crash(w0, 1)
	w.pass(leaderReportDelay)
	assert.Equal(t, "1: Restart PodFailed worker-0", w.history())
	assert.True(t, w.job.Status.Attempts[0].InPlace)
}

func TestTheSuccessPolicyOfARunningJobCanChange(t *testing.T) {
	w := running(t)
	w.play(crashed(m0, 0, 0))
	assert.Contains(t, w.job.Status.WaitingFor, "spec.successPolicy Leader")
	w.edit(EndsWithLeader)
	assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
	assert.Equal(t, onlyLeader, w.objects())

	w = running(t, EndsWithLeader)
	w.play(crashed(w0, 0, 0), keptBySidecar(w0))
	assert.Empty(t, w.job.Status.WaitingFor, "a Worker's sidecar does not hold this job")
	w.edit(func(job *v1.AscendJob) { job.Spec.SuccessPolicy = v1.SuccessPolicyAllWorkers })
	assert.Contains(t, w.job.Status.WaitingFor, "spec.successPolicy Leader")
	w.play(crashed(m0, 0, 0))
	assert.Equal(t, v1.JobRunning, w.job.Status.State)
}

func TestARestoredJobHasEndedWithItsLeader(t *testing.T) {
	w := running(t, EndsWithLeader)
	backup := w.job.DeepCopy()
	w.play(crashed(m0, 0, 0))
	Restore(backup, SinceBackup{Pods: w.Pods, Gate: w.Volcano, Grouped: true, Now: w.Now})
	assert.Equal(t, v1.JobSucceeded, backup.Status.State)
	assert.Equal(t, w.job.Status.ReplicaStatuses, backup.Status.ReplicaStatuses)
}

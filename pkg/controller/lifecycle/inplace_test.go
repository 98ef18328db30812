package lifecycle

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const firstPods = "master-0:0 worker-0:0 worker-1:0 Service PodGroup"

func restartsInPlace(t *testing.T, count int32, rules ...v1.FailureRule) *supervisedWorld {
	return supervised(t, v1.Supervisor{}, fixture.Policy(v1.FailurePolicy{
		InPlaceRestarts: count, MaxRestarts: ptr.To[int32](1000), AvoidNodeAfter: ptr.To[int32](0), Rules: rules,
	}))
}

// atBarrier returns a world in which worker-0 has crashed in its second attempt, and the leader does not stop.
func atBarrier(t *testing.T) *supervisedWorld {
	w := restartsInPlace(t, 5)
	w.crash("worker-1", 1)
	w.pass(20 * time.Minute)
	w.of("master-0").unkillable = true
	w.crash("worker-0", 1)
	require.Equal(t, v1.WaitingProcesses, w.job.Status.WaitingReason)
	require.Equal(t, firstPods, w.objects())
	return w
}

func TestARestartInPlaceIsAnAttemptLikeAnyOther(t *testing.T) {
	w := restartsInPlace(t, 2)
	for attempt := range int32(2) {
		w.pass(20 * time.Minute)
		w.crash("worker-0", 7)
		status := w.job.Status
		assert.Equal(t, firstPods, w.objects())
		assert.Equal(t, v1.JobRunning, status.State)
		assert.Equal(t, []int32{attempt + 1, attempt + 1}, []int32{status.Attempt, status.Restarts})
		now := wholeSeconds(w.Now)
		assert.Equal(t, v1.Attempt{
			Number: attempt, StartTime: wholeSeconds(w.Now.Add(-20 * time.Minute)), EndTime: *now,
			Action: v1.ActionRestart, InPlace: true,
			Cause: v1.Cause{
				Type: v1.CausePodFailed, Time: now, Pod: "j-worker-0", Node: w.pods["j-worker-0"].Spec.NodeName,
				Container: "ascend", ExitCode: 7, Reason: "Error", Message: "the last words of worker-0",
			},
		}, status.Attempts[attempt])
		for _, s := range w.all() {
			assert.Equal(t, attempt+1, s.attempt)
		}
	}

	w.pass(20 * time.Minute)
	w.crash("worker-0", 7)
	assert.Equal(t, "master-0:3 worker-0:3 worker-1:3 Service PodGroup", w.objects(), "too many in a row")
	assert.False(t, w.job.Status.Attempts[2].InPlace)
	w.runAll()
	w.exchange()
	w.crash("worker-0", 7)
	assert.True(t, w.job.Status.Attempts[3].InPlace, "new pods start a new row")
}

func TestRulesApplyToAReportedCrash(t *testing.T) {
	w := restartsInPlace(t, 2, v1.FailureRule{Action: v1.ActionFailJob, OnExitCodes: []int32{42}})
	w.crash("worker-0", 42)
	w.pass(evictionReportDelay)
	assert.Equal(t, v1.JobFailed, w.job.Status.State)
	assert.Equal(t, corev1.PodFailed, w.pods["j-worker-0"].Status.Phase, "its supervisor is released")
	assert.Equal(t, heartbeat.Running, w.of("worker-1").phase, "cleanPodPolicy decides about the others")
}

func TestACommandThatSucceedsWaitsForTheOthers(t *testing.T) {
	w := restartsInPlace(t, 2)
	w.crash("master-0", 0)
	w.pass(time.Minute)
	w.crash("worker-0", 1)
	assert.EqualValues(t, 1, w.of("master-0").attempt)

	w.crash("master-0", 0)
	w.crash("worker-0", 0)
	w.restartServer()
	w.exchange()
	assert.Equal(t, "M a1, W a2", w.replicas())
	w.crash("worker-1", 0)
	assert.Equal(t, v1.JobSucceeded, w.job.Status.State)
}

func TestAPodThatHasExitedRulesARestartInPlaceOut(t *testing.T) {
	w := restartsInPlace(t, 2)
	w.exit(0, "master-0") // Its supervisor could not reach the server.
	w.crash("worker-0", 1)
	assert.Equal(t, "master-0:1 worker-0:1 worker-1:1 Service PodGroup", w.objects())
}

func TestTheFirstCrashIsRecorded(t *testing.T) {
	w := restartsInPlace(t, 2, v1.FailureRule{Action: v1.ActionRestartUncounted, OnExitCodes: []int32{137}})
	w.endCommand("worker-1", 137)
	w.of("worker-1").silent = true
	w.Now = w.Now.Add(10 * time.Millisecond)
	w.crash("master-0", 1)
	assert.Equal(t, "j-master-0", w.job.Status.Attempts[0].Cause.Pod)
	w.of("worker-1").silent = false
	w.exchange()
	assert.Equal(t, "j-worker-1", w.job.Status.Attempts[0].Cause.Pod)
	assert.Zero(t, w.job.Status.Restarts)
}

func TestARestartInPlaceEscalates(t *testing.T) {
	killChip := func(w *supervisedWorld) {
		pod := w.pods["j-worker-1"]
		w.DeadChips = DeadChips{pod.Spec.NodeName: {{Name: "Ascend910-0", ID: ascend.HeldChips(pod)[0]}}}
		w.sync()
	}
	deleteLater := func(w *supervisedWorld) {
		w.pass(5 * time.Second)
		w.terminate("worker-1")
	}
	evict := func(w *supervisedWorld) {
		w.change(func(pod *corev1.Pod) {
			fixture.ExitAt(pod, 137, w.Now)
			fixture.Disrupt(pod, "TerminationByKubelet", w.Now)
		}, "worker-1")
	}
	for name, c := range map[string]struct {
		happen   func(*supervisedWorld)
		cause    v1.CauseType
		restarts int32
	}{
		"a late barrier":   {func(w *supervisedWorld) { w.pass(barrierTimeout) }, v1.CausePodFailed, 2},
		"a later loss":     {deleteLater, v1.CausePodFailed, 2},
		"a loss":           {func(w *supervisedWorld) { w.delete("worker-1") }, v1.CausePodDeleted, 1},
		"an eviction":      {evict, v1.CausePodDisrupted, 1},
		"a dead chip":      {killChip, v1.CauseDeviceFault, 1},
		"a change of size": {func(w *supervisedWorld) { w.edit(fixture.Size(1, 8)) }, v1.CausePodFailed, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := atBarrier(t)
			c.happen(w)
			w.finishDeletions()
			status := w.job.Status
			require.Len(t, status.Attempts, 2, "it is still one restart")
			assert.False(t, status.Attempts[1].InPlace)
			assert.Equal(t, c.cause, status.Attempts[1].Cause.Type)
			assert.Equal(t, c.restarts, status.Restarts)
			assert.EqualValues(t, 1, status.GangGeneration)
			assert.NotContains(t, w.objects(), ":0")
		})
	}

	t.Run("a dead chip that is reported after the barrier", func(t *testing.T) {
		w := restartsInPlace(t, 5)
		w.crash("worker-0", 1)
		w.pass(20 * time.Minute)
		w.crash("worker-0", 1)
		pod := w.pods["j-worker-1"]
		w.DeadChips = DeadChips{pod.Spec.NodeName: {{Name: "Ascend910-0", ID: ascend.HeldChips(pod)[0], Since: w.Now}}}
		w.Now = w.Now.Add(5 * time.Second)
		w.sync()
		assert.Equal(t, v1.CauseDeviceFault, w.job.Status.Attempts[1].Cause.Type)
		assert.EqualValues(t, 1, w.job.Status.Restarts)
		assert.EqualValues(t, 1, w.job.Status.GangGeneration)
	})
	t.Run("not because of an outage", func(t *testing.T) {
		w := atBarrier(t)
		w.down = true
		w.pass(5 * barrierTimeout)
		w.restartServer()
		w.pass(barrierTimeout - time.Second)
		assert.Contains(t, w.job.Status.WaitingFor, "pod j-master-0 on node-")
		w.of("master-0").unkillable = false
		w.exchange()
		assert.Equal(t, v1.JobRunning, w.job.Status.State)
		assert.Equal(t, firstPods, w.objects())
	})
}

func TestAJobCanBeSuspendedAtTheBarrier(t *testing.T) {
	w := atBarrier(t)
	w.edit(fixture.Suspended(true))
	assert.Empty(t, w.pods)
	assert.False(t, w.job.Status.Attempts[1].InPlace)
}

func TestARestoredStatusFollowsTheSupervisors(t *testing.T) {
	w := restartsInPlace(t, 5)
	backup := w.job.Status.DeepCopy()
	w.crash("worker-0", 1)
	w.crash("worker-0", 1)
	w.job.Status = *backup
	w.restartServer()
	w.exchange()
	assert.EqualValues(t, 2, w.job.Status.Attempt)
	w.crash("worker-0", 1)
	assert.EqualValues(t, 3, w.of("master-0").attempt)
	assert.Equal(t, firstPods, w.objects())
}

// The supervisors and the server take turns in a random order, and the server dies at any point.
func TestTwoAttemptsNeverMeet(t *testing.T) {
	names := []string{"master-0", "worker-0", "worker-1"}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := restartsInPlace(t, 1000)
		crashed := map[int32]bool{}
		for range 200 {
			w.Now = w.Now.Add(10 * time.Millisecond)
			name := names[random.IntN(len(names))]
			switch s, event := w.of(name), random.IntN(20); {
			case event < 3 && s.phase == heartbeat.Running:
				crashed[s.attempt] = true
				w.endCommand(name, 1)
			case event == 3:
				w.restartServer()
			case event < 8:
				w.sync()
			case event < 10: // The supervisor acts, but its report is still on its way.
				s.obey(*w.last.Directive, w.Now)
			default:
				s.lastReport = time.Time{}
				w.talk(s)
			}
			alive := map[int32]bool{}
			for _, s := range w.all() {
				if s.phase != heartbeat.Stopped {
					alive[s.attempt] = true
				}
			}
			require.LessOrEqual(t, len(alive), 1, "seed %d", seed)
		}
		w.sync()
		w.pass(2 * heartbeat.MaxInterval)
		require.Equal(t, firstPods, w.objects(), "seed %d", seed)
		require.Equal(t, v1.JobRunning, w.job.Status.State, "seed %d", seed)
		require.NotEmpty(t, crashed)
		require.EqualValues(t, len(crashed), w.job.Status.Restarts, "seed %d", seed)
	}
}

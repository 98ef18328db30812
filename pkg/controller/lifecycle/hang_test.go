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

const (
	hangAfter  = 2 * time.Minute
	startAfter = 5 * time.Minute
	// promised is how soon after its limit a hang is reported.
	promised = 15 * time.Second
)

var watchful = v1.Supervisor{HangSeconds: ptr.To[int32](120), StartSeconds: ptr.To[int32](300)}

func onHang(action v1.FailureAction) v1.FailurePolicy {
	return v1.FailurePolicy{Rules: []v1.FailureRule{{Action: action, OnCauses: []v1.CauseType{v1.CauseHung}}}}
}

// requireHangAfter lets time pass, and requires that the job is hung after the limit, but not before it.
func (w *supervisedWorld) requireHangAfter(limit time.Duration, eachSecond ...func()) {
	w.t.Helper()
	since := w.Now
	hangs := w.countEvents("Hung")
	w.pass(limit-time.Second, eachSecond...)
	require.Equal(w.t, hangs, w.countEvents("Hung"), "too early")
	w.pass(promised, eachSecond...)
	require.Equal(w.t, hangs+1, w.countEvents("Hung"))
	if w.isHung() {
		require.Equal(w.t, since, w.progress().HungSince.UTC())
	}
}

func TestAHangIsOnlyReportedByDefault(t *testing.T) {
	matchesEveryFailure := v1.FailurePolicy{Rules: []v1.FailureRule{{Action: v1.ActionFailJob}}}
	for _, options := range [][]fixture.Option{nil, {fixture.Policy(matchesEveryFailure)}} {
		w := supervised(t, watchful, options...)
		w.pass(90*time.Second, w.train)
		warn := func() { w.of("master-0").print(w.Now) }
		w.requireHangAfter(hangAfter, warn)
		status := &w.job.Status
		assert.Equal(t, v1.JobRunning, status.State)
		assert.Equal(t, v1.WaitingHung, status.WaitingReason)
		assert.Equal(t, "the job has been hung since 2026-01-01T00:01:30Z", status.WaitingFor)
		assert.EqualValues(t, 90, status.Progress.Step)

		writes := w.writes
		w.pass(10*time.Minute, warn)
		w.restartServer()
		w.pass(time.Minute, warn)
		assert.Equal(t, writes, w.writes, "nothing has changed")

		w.pass(heartbeat.MaxInterval*2, w.train)
		assert.False(t, w.isHung())
		assert.Empty(t, status.WaitingFor)
		assert.Equal(t, []int{1, 1}, []int{w.countEvents("Hung"), w.countEvents("HangEnded")})
	}
}

func TestTheStartHasItsOwnLimit(t *testing.T) {
	t.Run("silence", func(t *testing.T) { supervised(t, watchful).requireHangAfter(startAfter) })
	t.Run("a banner is no progress", func(t *testing.T) {
		w := supervised(t, watchful)
		w.pass(10*time.Second, func() { w.of("master-0").print(w.Now) })
		w.requireHangAfter(startAfter)
	})
	t.Run("steady output is", func(t *testing.T) {
		w := supervised(t, watchful)
		w.pass(10*time.Minute, func() { w.of("master-0").print(w.Now) })
		w.requireHangAfter(hangAfter)
	})
	t.Run("but not if steps are expected", func(t *testing.T) {
		withPattern := watchful
		withPattern.StepPattern = `step (?P<step>\d+)`
		w := supervised(t, withPattern)
		w.requireHangAfter(startAfter, func() { w.of("master-0").print(w.Now) })
	})
	t.Run("and so has each attempt", func(t *testing.T) {
		w := supervised(t, watchful, fixture.Policy(v1.FailurePolicy{InPlaceRestarts: 1}))
		w.pass(time.Minute, w.train)
		w.crash("worker-1", 1)
		assert.Equal(t, v1.Progress{Step: 60, TotalSteps: 1000}, w.progress())
		w.requireHangAfter(startAfter, func() { w.of("master-0").print(w.Now) })
	})
}

func TestARuleActsOnAHang(t *testing.T) {
	hang := func(policy v1.FailurePolicy) *supervisedWorld {
		w := supervised(t, watchful, fixture.Policy(policy))
		w.pass(time.Minute, w.train)
		w.of("worker-0").frozen = true
		w.requireHangAfter(hangAfter)
		require.Len(t, w.job.Status.Attempts, 1)
		assert.False(t, w.isHung())
		return w
	}

	w := hang(onHang(v1.ActionRestart))
	cause := w.job.Status.Attempts[0].Cause
	assert.Equal(t, v1.CauseHung, cause.Type)
	assert.Equal(t, "j-worker-0", cause.Pod)
	assert.Regexp(t, "the suspect is pod j-worker-0 on node-.*no new step.*stopped by a signal", cause.Message)
	assert.EqualValues(t, 1, w.job.Status.Restarts)
	assert.Equal(t, "master-0:1 worker-0:1 worker-1:1 Service PodGroup", w.objects())

	singlePods := onHang(v1.ActionRestartUncounted)
	singlePods.RestartScope = v1.RestartScopePod
	assert.Equal(t, "master-0:1 worker-0:1 worker-1:1 Service PodGroup", hang(singlePods).objects())

	inPlace := onHang(v1.ActionRestart)
	inPlace.InPlaceRestarts = 1
	w = hang(inPlace)
	assert.True(t, w.job.Status.Attempts[0].InPlace)
	assert.Equal(t, "master-0:0 worker-0:0 worker-1:0 Service PodGroup", w.objects())

	w = hang(onHang(v1.ActionFailJob))
	assert.Equal(t, v1.JobFailed, w.job.Status.State)
	assert.Empty(t, w.pods, "hung pods would hold their chips for ever")
}

func TestOnlyACertainSuspectIsNamed(t *testing.T) {
	type operations = []heartbeat.Operation
	type pods = [3]*heartbeat.Collectives
	waits := func(group string, sequence int64) *heartbeat.Collectives {
		return &heartbeat.Collectives{Waiting: operations{{Group: group, Sequence: sequence}}}
	}
	idle := func(group string, sequence int64) *heartbeat.Collectives {
		return &heartbeat.Collectives{Idle: operations{{Group: group, Sequence: sequence}}}
	}
	for name, c := range map[string]struct {
		pods    pods
		suspect string
	}{
		"one is behind":                 {pods{waits("a", 5), idle("a", 4), waits("a", 5)}, "j-worker-0"},
		"one waits in another group":    {pods{waits("a", 5), waits("b", 9), idle("b", 8)}, "j-worker-1"},
		"one has never joined":          {pods{idle("b", 1), waits("a", 1), waits("a", 1)}, "j-master-0"},
		"one is idle but not behind":    {pods{waits("a", 5), idle("a", 4), idle("b", 2)}, "j-worker-0"},
		"a dead link":                   {pods: pods{waits("a", 5), waits("a", 5), waits("b", 2)}},
		"two are behind":                {pods: pods{waits("a", 5), idle("a", 4), idle("a", 3)}},
		"nobody waits":                  {pods: pods{idle("a", 5), {}, {}}},
		"a pod without files may be it": {pods: pods{waits("a", 5), idle("b", 4), nil}},
	} {
		t.Run(name, func(t *testing.T) {
			w := supervised(t, watchful)
			for i, s := range w.all() {
				s.collectives = c.pods[i]
			}
			w.requireHangAfter(hangAfter)
			assert.Equal(t, c.suspect, w.progress().SuspectPod)
		})
	}
}

// Each history has silences that are longer than hangSeconds, but each has an excuse. It then hangs for real.
func TestPausesOutagesAndFailoversAreNotHangs(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func(least, most time.Duration) time.Duration {
			return (least + time.Duration(random.Int64N(int64(most-least)))).Truncate(time.Second)
		}
		w := supervised(t, watchful, fixture.Policy(onHang(v1.ActionFailJob)))
		w.pass(between(hangAfter, startAfter-time.Second))
		for range 6 {
			w.pass(between(time.Second, 20*time.Second), w.train)
			long := between(hangAfter, 3*hangAfter)
			pod := w.all()[random.IntN(3)]
			switch random.IntN(6) {
			case 0: // A checkpoint.
				w.pass(long, func() { pod.busy = w.Now })
			case 1: // An evaluation that is just short enough.
				w.pass(hangAfter - time.Second)
			case 2: // A supervisor is cut off, perhaps the one that sees the steps.
				pod.silent = true
				w.pass(long, w.train)
				pod.silent = false
			case 3: // An outage.
				w.down = true
				w.pass(long, w.train)
				w.restartServer()
			case 4: // The server is frozen, and keeps its old reports. It syncs before new ones arrive.
				w.down = true
				w.pass(long, w.train)
				w.down = false
				w.sync()
			case 5: // A failover in a checkpoint, after which the writing pod is the last to come back.
				w.pass(long, func() { pod.busy = w.Now })
				pod.silent = true
				w.restartServer()
				w.pass(between(time.Second, time.Minute), func() { pod.busy = w.Now })
				pod.silent = false
			}
			require.Zero(t, w.countEvents("Hung"), "seed %d", seed)
		}
		w.pass(time.Second, w.train)
		w.requireHangAfter(hangAfter)
	}
}

func TestAPodThatHasFinishedHidesNoHang(t *testing.T) {
	w := supervised(t, watchful)
	w.pass(time.Minute, w.train)
	w.crash("worker-1", 0)
	w.pass(10*time.Minute, func() { w.of("master-0").print(w.Now) })
	w.requireHangAfter(hangAfter)
}

func TestProgressIsWrittenOnceAMinute(t *testing.T) {
	w := supervised(t, watchful)
	w.pass(time.Second, w.train)
	assert.EqualValues(t, 1, w.progress().Step, "the first step shows at once")
	writes := w.writes
	w.pass(10*time.Minute, w.train)
	assert.Equal(t, writes+10, w.writes)
	progress := w.progress()
	assert.EqualValues(t, 601, progress.Step)
	assert.Equal(t, "2026-01-01 00:16:40 +0000 UTC", progress.EstimatedCompletionTime.UTC().String())

	w.pass(5*time.Second, w.train)
	for _, name := range []string{"master-0", "worker-0", "worker-1"} {
		w.crash(name, 0)
	}
	require.Equal(t, v1.JobSucceeded, w.job.Status.State)
	assert.EqualValues(t, 606, w.progress().Step)
	assert.Nil(t, w.progress().EstimatedCompletionTime)
}

func (w *world) reportIdle(names ...string) {
	w.IdleChips = IdleChips{}
	for _, name := range names {
		pod := w.pods["j-"+name]
		chip := ascend.Chip{Name: "Ascend910-0", ID: ascend.HeldChips(pod)[0]}
		w.IdleChips[pod.Spec.NodeName] = []IdleChip{{Chip: chip, FirstSeen: w.Now}}
	}
	w.settle()
}

func TestTheDevicePluginFindsAHang(t *testing.T) {
	t.Run("without a supervisor", func(t *testing.T) {
		w := running(t)
		w.wait(6 * time.Minute)
		w.reportIdle("worker-0")
		assert.Equal(t, v1.WaitingHung, w.job.Status.WaitingReason)
		assert.Empty(t, w.job.Status.Progress.SuspectPod, "the other nodes may be about to report")
		w.wait(staleIdleReportPeriod)
		assert.Equal(t, "j-worker-0", w.job.Status.Progress.SuspectPod)
		w.reportIdle("worker-0", "worker-1")
		w.wait(staleIdleReportPeriod)
		assert.Empty(t, w.job.Status.Progress.SuspectPod)
		w.reportIdle()
		assert.Nil(t, w.job.Status.Progress)
	})
	t.Run("a report does not end the next attempt too", func(t *testing.T) {
		w := running(t, fixture.Policy(onHang(v1.ActionRestart)))
		w.wait(6 * time.Minute)
		node := w.pods["j-worker-0"].Spec.NodeName
		w.reportIdle("worker-0")
		w.runAll()
		w.change(func(pod *corev1.Pod) { pod.Spec.NodeName = node }, "worker-0")
		w.wait(time.Minute)
		assert.EqualValues(t, 1, w.job.Status.Restarts)
		w.wait(time.Minute)
		assert.EqualValues(t, 2, w.job.Status.Restarts, "by now, the device plugin would have withdrawn an old report")
	})
	t.Run("a supervisor knows a start and a checkpoint", func(t *testing.T) {
		w := supervised(t, v1.Supervisor{})
		w.pass(6 * time.Minute)
		w.reportIdle("worker-0")
		w.pass(2 * time.Minute)
		w.pass(time.Second, w.train)
		w.pass(2*time.Minute, func() { w.of("master-0").busy = w.Now })
		assert.Zero(t, w.countEvents("Hung"))
		w.pass(2 * time.Minute)
		assert.True(t, w.isHung(), "long before hangSeconds")
	})
}

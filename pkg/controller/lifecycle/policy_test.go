package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const replacedOnce = "master-0:1 worker-0:1 worker-1:1 Service PodGroup"

func rules(rules ...v1.FailureRule) Option { return Policy(v1.FailurePolicy{Rules: rules}) }

// history reads "1: Restart PodFailed worker-0, FailJob StartTimeout master-0": the count, then each attempt.
func (w *world) history() string {
	var attempts []string
	for _, a := range w.job.Status.Attempts {
		attempts = append(attempts,
			strings.TrimSpace(fmt.Sprint(a.Action, " ", a.Cause.Type, " ", strings.TrimPrefix(a.Cause.Pod, "j-"))))
	}
	return fmt.Sprintf("%d: %s", w.job.Status.Restarts, strings.Join(attempts, ", "))
}

// step is one event in a test's history. An argument named ago dates it that many seconds back.
type step func(w *world)

func crashed(pod string, code int32, ago int) step {
	return func(w *world) { ExitAt(w.pods["j-"+pod], code, w.Now.Add(-seconds(int32(ago)))) }
}

func targeted(pod, reason string, ago int) step {
	return func(w *world) { Disrupt(w.pods["j-"+pod], reason, w.Now.Add(-seconds(int32(ago)))) }
}

func deleted(pod string, ago int) step {
	return func(w *world) { w.markDeleted(w.pods["j-"+pod], w.Now.Add(-seconds(int32(ago)))) }
}

func altered(pod string, change func(*corev1.PodStatus)) step {
	return func(w *world) { change(&w.pods["j-"+pod].Status) }
}

func vanished(pod string) step { return func(w *world) { delete(w.pods, "j-"+pod) } }

// deletedAndReported is a deletion whose last state of the pod reaches the next decision.
func deletedAndReported(pod string) step {
	return func(w *world) {
		deleted(pod, 0)(w)
		w.DeletedPods = append(w.DeletedPods, w.pods["j-"+pod])
		vanished(pod)(w)
	}
}

// syncWithoutDeletedPods runs a sync before the controller has received the last state of the deleted pods.
func syncWithoutDeletedPods(w *world) {
	deletedPods := w.DeletedPods
	w.DeletedPods = nil
	w.settle()
	w.DeletedPods = deletedPods
}

// then lets the controller act on what has happened so far.
func then(w *world) { w.settle() }

func later(d time.Duration) step { return func(w *world) { w.wait(d) } }

func TestPolicyDecisions(t *testing.T) {
	failOn42 := rules(v1.FailureRule{
		Action:      v1.ActionFailJob,
		OnExitCodes: []int32{42},
		Roles:       []v1.ReplicaType{"master"},
	})
	never := Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)})
	silent := altered(w1, func(s *corev1.PodStatus) {
		s.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionFalse},
			{Type: corev1.ContainersReady, Status: corev1.ConditionTrue},
		}
	})
	initFailed := altered(m0, func(s *corev1.PodStatus) {
		s.InitContainerStatuses = s.ContainerStatuses
		s.ContainerStatuses = nil
		s.InitContainerStatuses[0].Name = "prepare"
	})
	for name, c := range map[string]struct {
		policy Option
		events []step
		want   string
	}{
		"many crashes are one restart": {
			rules(), []step{crashed(m0, 1, 5), crashed(w0, 1, 7), crashed(w1, 1, 6)}, "1: Restart PodFailed worker-0",
		},
		"the first is reported last": {
			rules(), []step{crashed(m0, 1, 5), then, crashed(w1, 137, 6)}, "1: Restart PodFailed worker-1",
		},
		"the controller's signal is no cause": {
			rules(), []step{deleted(m0, 0), then, crashed(w1, 143, 9)}, "0: RestartUncounted PodDeleted master-0",
		},
		"a rule by code and role": {failOn42, []step{crashed(m0, 42, 5)}, "0: FailJob PodFailed master-0"},
		"another role":            {failOn42, []step{crashed(w0, 42, 5)}, "1: Restart PodFailed worker-0"},
		"a rule for the one found late": {
			failOn42, []step{crashed(w0, 1, 5), then, crashed(m0, 42, 6)}, "0: FailJob PodFailed master-0",
		},
		"an init container's code": {failOn42, []step{crashed(m0, 42, 5), initFailed}, "0: FailJob PodFailed master-0"},
		"a sidecar's code is not tested": {failOn42, []step{
			crashed(m0, 42, 5), altered(m0, func(s *corev1.PodStatus) { s.ContainerStatuses[0].Name = "logger" }),
		}, "1: Restart PodFailed master-0"},
		"a sidecar keeps the pod Running": {rules(), []step{
			crashed(m0, 1, 5), altered(m0, func(s *corev1.PodStatus) { s.Phase = corev1.PodRunning }),
		}, "1: Restart PodFailed master-0"},
		"the first rule wins": {
			rules(v1.FailureRule{Action: v1.ActionRestartUncounted, OnExitCodes: []int32{75}},
				v1.FailureRule{Action: v1.ActionFailJob}),
			[]step{crashed(w0, 75, 5)}, "0: RestartUncounted PodFailed worker-0",
		},
		"evicted by the kubelet": {never, []step{
			altered(w0, func(s *corev1.PodStatus) {
				s.Phase = corev1.PodFailed
				s.Reason = "Evicted"
			}), crashed(m0, 1, 5),
		}, "0: RestartUncounted PodDisrupted worker-0"},
		"preempted, and peers die first": {
			never, []step{targeted(w0, "PreemptionByScheduler", 4), crashed(m0, 1, 9)},
			"0: RestartUncounted PodDisrupted worker-0",
		},
		"a DisruptionTarget alone is no failure": {
			never, []step{targeted(w0, "EvictionByEvictionAPI", 4), silent}, "0: ",
		},
		"a rule counts evictions": {
			rules(v1.FailureRule{
				Action:          v1.ActionRestart,
				OnPodConditions: []corev1.PodConditionType{corev1.DisruptionTarget},
			}),
			[]step{targeted(w0, "EvictionByEvictionAPI", 4), deleted(w0, 4)}, "1: Restart PodDisrupted worker-0",
		},
		"an eviction long after a crash": {
			rules(), []step{crashed(m0, 1, 100), targeted(w0, "EvictionByEvictionAPI", 4)},
			"1: Restart PodFailed master-0",
		},
		"a silent node": {never, []step{silent, crashed(m0, 1, 100)}, "0: RestartUncounted NodeLost worker-1"},
		"a lost node is noticed late": {rules(), []step{
			crashed(m0, 1, 5), then, later(5 * time.Minute), targeted(w1, "DeletionByTaintManager", 0),
		}, "0: RestartUncounted NodeLost worker-1"},
		"an eviction gets the last word": {never, []step{
			crashed(m0, 1, 0), then, later(time.Second), crashed(w0, 137, 1), targeted(w0, "TerminationByKubelet", 0),
		}, "0: RestartUncounted PodDisrupted worker-0"},
		"but not for ever": {
			never, []step{crashed(m0, 1, 0), then, later(evictionReportDelay)}, "0: FailJob PodFailed master-0",
		},
		"a clock that is ahead": {never, []step{crashed(m0, 1, -3600)}, "0: FailJob PodFailed master-0"},
		"deleted, and killed by that": {
			never, []step{deleted(w0, 9), crashed(w0, 143, 8), crashed(m0, 1, 7)},
			"0: RestartUncounted PodDeleted worker-0",
		},
		"failed, then deleted by a plugin": {
			rules(), []step{crashed(w0, 137, 9), deleted(w0, 8), deleted(w1, 8)}, "1: Restart PodFailed worker-0",
		},
		"a decision does not wait for a terminating pod": {failOn42, []step{
			crashed(m0, 42, 1), crashed(w0, 1, 0), deletedAndReported(w0), then, later(evictionReportDelay),
		}, "0: FailJob PodFailed master-0"},
		"news of deletions comes after their absence": {rules(), []step{
			crashed(w1, 1, 5), deletedAndReported(w0), deletedAndReported(w1), syncWithoutDeletedPods,
		}, "1: Restart PodFailed worker-1"},
		"an exit that follows an eviction matches no rule": {failOn42, []step{
			targeted(m0, "EvictionByEvictionAPI", 5), deleted(m0, 5), crashed(m0, 42, 3),
			targeted(m0, "EvictionByEvictionAPI", 5),
		}, "0: RestartUncounted PodDisrupted master-0"},
		"gone while the server was down": {
			never, []step{vanished(w1), crashed(m0, 1, 100)}, "0: RestartUncounted PodDeleted worker-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.policy)
			w.slowDeletion = true
			w.wait(time.Hour)
			for _, happen := range c.events {
				happen(w)
			}
			w.settle()
			assert.Equal(t, c.want, w.history())
			if strings.Contains(c.want, "FailJob") {
				assert.Equal(t, v1.JobFailed, w.job.Status.State)
			} else if c.want != "0: " {
				w.finishDeletions()
				assert.Equal(t, replacedOnce, w.objects())
				assert.Equal(t, c.want, w.history())
			}
		})
	}
}

func TestTwoGangsNeverMeet(t *testing.T) {
	w := running(t, Policy(v1.FailurePolicy{TerminationTimeoutSeconds: ptr.To[int32](300)}))
	w.slowDeletion = true
	group := w.Volcano.PodGroup
	w.exit(1, w0)
	assert.Equal(t, v1.RankTableInitializing, w.job.Status.RankTable.State)
	w.delete(w1)
	w.wait(299 * time.Second)
	assert.Equal(t, "master-0:0 Service PodGroup", w.objects())
	assert.Regexp(t, "^pod j-master-0 is terminating on node-", w.job.Status.WaitingFor)
	w.wait(time.Second)
	assert.Equal(t, replacedOnce, w.objects())
	assert.Same(t, group, w.Volcano.PodGroup)
	assert.Equal(t, v1.JobRestarting, w.job.Status.State)
	w.runAll()
	assert.Equal(t, isRunning, w.conditions())

	w.job.Spec.FailurePolicy.TerminationTimeoutSeconds = nil
	w.exit(1, w0)
	w.wait(1000 * time.Hour)
	assert.Equal(t, "master-0:1 worker-1:1 Service PodGroup", w.objects(), "nothing is forced unless that is asked for")
}

func TestADeletionThatWasCutShortIsFinished(t *testing.T) {
	w := running(t)
	w.change(func(pod *corev1.Pod) {
		pod.DeletionTimestamp = &metav1.Time{Time: w.Now}
		pod.DeletionGracePeriodSeconds = ptr.To[int64](0)
	}, w0, w1)
	w.pods["j-worker-1"].Finalizers = []string{"example.com/keep"}
	w.wait(w.last.RequeueAt.Sub(w.Now))
	assert.Equal(t, "master-0:0 worker-0:1 worker-1:0 Service PodGroup", w.objects())
}

func TestShortAttemptsBackOffAndTheRecordIsBounded(t *testing.T) {
	w := running(t, Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](12)}))
	var delays []time.Duration
	for i := range 12 {
		if i == 10 {
			w.wait(earlyCrashPeriod)
		}
		w.exit(1, w0)
		began := w.Now
		for len(w.pods) == 0 {
			assert.Contains(t, w.job.Status.WaitingFor, "back-off")
			w.wait(w.last.RequeueAt.Sub(w.Now))
		}
		delays = append(delays, w.Now.Sub(began)/time.Second)
		w.runAll()
	}
	assert.Equal(t, []time.Duration{0, 1, 2, 4, 8, 16, 32, 60, 60, 60, 0, 0}, delays)
	w.exit(1, w0)
	assert.Contains(t, w.job.Status.Conditions[2].Message,
		"the job has reached its limit of 12 restarts: pod j-worker-0 failed")
	require.Len(t, w.job.Status.Attempts, 10)
	assert.EqualValues(t, []int32{3, 12, 12},
		[]int32{w.job.Status.Attempts[0].Number, w.job.Status.Attempts[9].Number, w.job.Status.Restarts})
	assert.Contains(t, w.pods, "j-worker-0", "the last failure is left to be looked at")
}

func TestRepeatedEvictionsBackOffToo(t *testing.T) {
	w := running(t, rules())
	for range 2 {
		w.change(func(pod *corev1.Pod) {
			pod.Status.Phase = corev1.PodFailed
			pod.Status.Reason = "Evicted"
		}, w0)
	}
	assert.Empty(t, w.pods)
	w.wait(initialBackOff)
	w.runAll()
	w.wait(earlyLossPeriod)
	w.delete(w0)
	assert.Len(t, w.pods, 3)
}

func TestStartTimeout(t *testing.T) {
	w := newWorld(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](60), RestartScope: v1.RestartScopePod}))
	w.wait(time.Hour)
	w.setPhase("Inqueue")
	w.run(m0, w1)
	w.wait(59 * time.Second)
	assert.Equal(t, intact, w.objects(), "time in the queue does not count")
	w.wait(time.Second)
	assert.Equal(t, "1: Restart StartTimeout worker-0", w.history())
	assert.Equal(t, replacedOnce, w.objects())
	w.setPhase("Pending")
	w.wait(time.Hour)
	w.setPhase("Inqueue")
	w.runAll()
	w.wait(time.Hour)
	assert.Equal(t, replacedOnce, w.objects())
}

func TestStartTimeoutBlamesThePodThatTheOthersWaitFor(t *testing.T) {
	for name, hinder := range map[string]func(*corev1.Pod){
		"no node":  func(pod *corev1.Pod) { pod.Spec.NodeName = "" },
		"no chips": func(pod *corev1.Pod) { delete(pod.Annotations, ascend.AnnotationDevices910) },
		"no image": func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}},
			}}
		},
	} {
		w := newWorld(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](60)}))
		w.setPhase("Inqueue")
		for _, pod := range w.pods {
			w.start(pod)
			pod.Status.Phase = corev1.PodPending
		}
		w.change(hinder, w1)
		w.wait(time.Minute)
		assert.Equal(t, "1: Restart StartTimeout worker-1", w.history(), name)
	}
}

func TestJobsWithoutAPolicyHaveARecordToo(t *testing.T) {
	for want, c := range map[string]struct {
		options []Option
		events  []step
	}{
		"0: FailJob PodFailed worker-1":  {nil, []step{crashed(w0, 1, 5), then, crashed(w1, 1, 6)}},
		"0: FailJob DeadlineExceeded":    {[]Option{Deadline(5)}, []step{later(time.Minute)}},
		"1: Restart PodDeleted master-0": {nil, []step{vanished(m0)}},
		"0: Restart PodFailed master-0": {
			[]Option{Label(ascend.LabelFaultRetryTimes, "2")}, []step{crashed(m0, 1, 0)},
		},
		"1: Restart PodFailed master-0": {
			[]Option{Label(ascend.LabelFaultRetryTimes, "2")},
			[]step{crashed(m0, 1, 0), then, vanished(m0), vanished(w0)},
		},
		"1: Restart PodFailed worker-0, RestartUncounted PodFailed master-0": {
			[]Option{Restart(v1.RestartPolicyExitCode)}, []step{
				crashed(w0, 137, 0), then, crashed(w1, 137, 0), then, later(time.Hour), crashed(m0, 137, 0),
			},
		},
	} {
		w := running(t, c.options...)
		for _, happen := range c.events {
			happen(w)
		}
		w.settle()
		assert.Equal(t, want, w.history())
	}
}

func TestTheRecordHasTheDetails(t *testing.T) {
	w := running(t, rules())
	began := metav1.NewTime(w.Now)
	w.wait(time.Hour)
	node := w.pods["j-worker-0"].Spec.NodeName
	w.change(func(pod *corev1.Pod) {
		ExitAt(pod, 137, w.Now)
		exit := pod.Status.ContainerStatuses[0].State.Terminated
		exit.Reason = "OOMKilled"
		exit.Message = "first" + strings.Repeat("x", 4000) + "\nlast"
	}, w0)
	attempt := w.job.Status.Attempts[0]
	now := metav1.NewTime(w.Now)
	assert.Regexp(t, "^firstx+…x+ last$", attempt.Cause.Message)
	assert.Len(t, []rune(attempt.Cause.Message), maxMessageRunes)
	assert.Regexp(t, ": firstx+…x+ last$", Describe(attempt.Cause), "a program's error is at the end")
	attempt.Cause.Message = ""
	assert.Equal(t, v1.Attempt{StartTime: &began, EndTime: now, Action: v1.ActionRestart, Cause: v1.Cause{
		Type:      v1.CausePodFailed,
		Time:      &now,
		Pod:       "j-worker-0",
		Node:      node,
		Container: "ascend",
		ExitCode:  137,
		Reason:    "OOMKilled",
	}}, attempt)
}

func TestSuspension(t *testing.T) {
	w := newWorld(t, Suspended(true), Deadline(100), Backoff(1))
	assert.Equal(t, "Suspended/True/JobSuspended", w.conditions())
	assert.Empty(t, w.objects())
	for range 3 {
		w.edit(Suspended(false), Scheduling(v1.SchedulingPolicy{Queue: "other"}))
		assert.Equal(t, v1.JobCreated, w.job.Status.State)
		assert.Equal(t, "other", w.Volcano.PodGroup.Spec.Queue)
		w.setPhase("Inqueue")
		w.runAll()
		w.wait(30 * time.Second)
		w.edit(Suspended(true))
		assert.Equal(t, "Service", w.objects())
		w.wait(time.Hour)
	}
	assert.Equal(t, "0: RestartUncounted Suspended, RestartUncounted Suspended, RestartUncounted Suspended",
		w.history())
	w.edit(Suspended(false))
	w.wait(9 * time.Second)
	assert.Equal(t, v1.JobCreated, w.job.Status.State)
	w.wait(time.Second)
	assert.Equal(t, v1.JobFailed, w.job.Status.State)
}

func TestResizeAndRequestedRestart(t *testing.T) {
	w := running(t, Backoff(1), Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](3)}))
	w.slowDeletion = true
	w.edit(Size(1, 2))
	assert.Equal(t, v1.RankTableInitializing, w.Table.Status.State, "the old pods would fill a table of the new size")
	assert.EqualValues(t, 2, w.Volcano.PodGroup.Spec.MinMember)
	w.finishDeletions()
	w.runAll()
	assert.Equal(t, "master-0:1 worker-0:1 Service PodGroup", w.objects())
	assert.Contains(t, w.pods["j-master-0"].Spec.Containers[0].Env, corev1.EnvVar{Name: "WORLD_SIZE", Value: "4"})
	assert.Equal(t, w.Volcano.PodGroup.Name, w.pods["j-worker-0"].Annotations[ascend.AnnotationPodGroup])
	assert.EqualValues(t, 4, w.job.Status.RankTable.Ranks)

	w.edit(Annotation(v1.AnnotationRestart, RestartRequest(w.job)))
	w.finishDeletions()
	w.runAll()
	assert.Equal(t, "master-0:2 worker-0:2 Service PodGroup", w.objects())
	assert.Equal(t, "0: RestartUncounted Resized, RestartUncounted Requested", w.history())
}

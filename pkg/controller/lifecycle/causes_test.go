package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var noRestarts = Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)})

func (w *world) play(events ...step) {
	for _, happen := range events {
		happen(w)
	}
	w.settle()
}

func (w *world) lastCause() v1.Cause {
	return w.job.Status.Attempts[len(w.job.Status.Attempts)-1].Cause
}

func rejected(pod, reason string) step {
	return altered(pod, func(s *corev1.PodStatus) {
		*s = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: "Pod was rejected"}
	})
}

func withReason(pod, reason, message string) step {
	return altered(pod, func(s *corev1.PodStatus) {
		s.Reason = reason
		s.Message = message
	})
}

// removedByKubelet is a deletion's last step, in which kube-apiserver forgets when the deletion began.
func removedByKubelet(pod string) step {
	return func(w *world) {
		gone := w.pods["j-"+pod]
		gone.DeletionTimestamp = &metav1.Time{Time: w.Now}
		gone.DeletionGracePeriodSeconds = ptr.To[int64](0)
		w.DeletedPods = append(w.DeletedPods, gone)
		vanished(pod)(w)
	}
}

func evictedByVolcano(pod, why string) step {
	return func(w *world) {
		w.pods["j-"+pod].Status.Conditions = []corev1.PodCondition{{
			Type:               corev1.PodReady,
			Status:             corev1.ConditionFalse,
			Reason:             "Evict",
			Message:            "Pod is evicted, because of " + why,
			LastTransitionTime: metav1.NewTime(w.Now),
		}}
	}
}

func TestCausesFollowWhatTheClusterReports(t *testing.T) {
	const counted, uncounted = "1: Restart PodFailed worker-0", "0: RestartUncounted PodDisrupted worker-0"
	overfilled := func(code int32, message string) []step {
		return []step{crashed(w0, code, 5), withReason(w0, "Evicted", message)}
	}
	for name, c := range map[string]struct {
		events []step
		want   string
	}{
		"rejected after a reboot": {[]step{rejected(w0, "UnexpectedAdmissionError")}, uncounted},
		"rejected, with old containers": {
			[]step{crashed(w0, 137, 5), withReason(w0, "UnexpectedAdmissionError", "")}, uncounted,
		},
		"rejected for want of NPUs":  {[]step{rejected(w0, "OutOfhuawei.com/Ascend910")}, uncounted},
		"rejected for a new reason":  {[]step{rejected(w0, "SMTAlignmentError")}, uncounted},
		"past a deadline of its own": {[]step{rejected(w0, "DeadlineExceeded")}, counted},

		"its emptyDir is full": {
			overfilled(137, `Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". `), counted,
		},
		"the same, and exits well": {
			overfilled(0, `Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". `), counted,
		},
		"the pod's storage limit": {
			overfilled(137, "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "), counted,
		},
		"a container's limit": {
			overfilled(137, `Container ascend exceeded its local ephemeral storage limit "1Gi". `), counted,
		},
		"the node is short": {
			overfilled(137,
				"The node was low on resource: ephemeral-storage. Container ascend was using 9Gi, "+
					"which exceeds its request of 0. "),
			uncounted,
		},

		"saves when its kubelet evicts it": {
			[]step{crashed(w0, 0, 1), targeted(w0, "TerminationByKubelet", 0)}, uncounted,
		},
		"the same before 1.26": {[]step{crashed(w0, 0, 100), withReason(w0, "Terminated", "shutdown")}, uncounted},
		"all save when they are drained": {[]step{
			crashed(m0, 0, 1), targeted(m0, "EvictionByEvictionAPI", 8), crashed(w0, 0, 1),
			targeted(w0, "EvictionByEvictionAPI", 9),
			crashed(w1, 0, 1), targeted(w1, "EvictionByEvictionAPI", 8),
		}, uncounted},
		"saves when it is deleted": {
			[]step{deleted(w0, 0), crashed(w0, 0, 0)}, "0: RestartUncounted PodDeleted worker-0",
		},
		"the same, seen only as its kubelet removes it": {
			[]step{crashed(w0, 0, 2), removedByKubelet(w0)}, "0: RestartUncounted PodDeleted worker-0",
		},
		"evicted long after its end": {
			[]step{crashed(w0, 0, 100), targeted(w0, "EvictionByEvictionAPI", 0), deleted(w0, 0)}, "0: ",
		},

		"evicted by an older Volcano":     {[]step{evictedByVolcano(w0, "preempt"), deleted(w0, 0)}, uncounted},
		"the same, and a peer dies first": {[]step{evictedByVolcano(w0, "reclaim"), crashed(m0, 1, 1)}, uncounted},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, rules())
			w.wait(time.Hour)
			w.play(c.events...)
			assert.Equal(t, c.want, w.history())
		})
	}
}

func TestAPodThatOnlyLostItsPeerIsNotTheCause(t *testing.T) {
	const lostPeer = "[rank0]: RuntimeError: [/third_party/gloo/gloo/transport/tcp/pair.cc:534] " +
		"Connection closed by peer [10.244.0.19]:15232"
	causes := map[time.Duration]string{0: "j-worker-0", time.Second: "j-worker-0", time.Minute: "j-master-0"}
	for later, want := range causes {
		w := running(t, noRestarts)
		w.wait(time.Hour)
		began := w.Now.Add(-later)
		for _, exit := range []struct {
			pod, message string
			at           time.Time
		}{{"j-master-0", lostPeer, began}, {"j-worker-0", "ValueError: boom", w.Now}} {
			ExitAt(w.pods[exit.pod], 1, exit.at)
			w.pods[exit.pod].Status.ContainerStatuses[0].State.Terminated.Message = exit.message
		}
		w.wait(time.Minute)
		assert.Equal(t, want, w.job.Status.Attempts[0].Cause.Pod, later)
	}
}

func TestVolcanosDetailedMessageIsPreferredToItsFixedText(t *testing.T) {
	w := running(t, noRestarts)
	w.play(evictedByVolcano(w0, "reclaim"), targeted(w0, "PreemptionByScheduler", 0), deleted(w0, 0))
	assert.Equal(t, []string{"Evict", "Pod is evicted, because of reclaim"},
		[]string{w.lastCause().Reason, w.lastCause().Message})
}

func TestRejectionsBackOff(t *testing.T) {
	w := running(t, noRestarts)
	w.play(rejected(w0, "UnexpectedAdmissionError"), then, rejected(w0, "UnexpectedAdmissionError"))
	assert.Contains(t, w.job.Status.WaitingFor, "back-off")
	assert.Equal(t, v1.JobRestarting, w.job.Status.State)
}

func TestAnEvictedPodThatSavesIsNoSuccessWithoutAPolicy(t *testing.T) {
	for policy, want := range map[v1.RestartPolicy]v1.JobConditionType{
		v1.RestartPolicyNever:    v1.JobFailed,
		v1.RestartPolicyExitCode: v1.JobRestarting,
	} {
		w := running(t, Restart(policy))
		for _, pod := range []string{m0, w0, w1} {
			crashed(pod, 0, 0)(w)
			targeted(pod, "TerminationByKubelet", 0)(w)
		}
		w.settle()
		assert.Equal(t, want, w.job.Status.State, policy)
	}
}

func TestRulesMatchCauses(t *testing.T) {
	policy := rules(
		v1.FailureRule{
			Action:   v1.ActionFailJob,
			OnCauses: []v1.CauseType{v1.CauseDeviceFault},
			Roles:    []v1.ReplicaType{"Master"},
		},
		v1.FailureRule{Action: v1.ActionRestart, OnCauses: []v1.CauseType{v1.CauseDeviceFault, v1.CausePodDeleted}},
		v1.FailureRule{
			Action:      v1.ActionRestartUncounted,
			OnCauses:    []v1.CauseType{v1.CausePodFailed},
			OnExitCodes: []int32{75},
		},
	)
	for want, event := range map[string]step{
		"0: FailJob DeviceFault master-0":           chipDies(m0, 1),
		"1: Restart DeviceFault worker-0":           chipDies(w0, 1),
		"1: Restart PodDeleted worker-0":            deleted(w0, 0),
		"0: RestartUncounted PodFailed worker-0":    crashed(w0, 75, 0),
		"1: Restart PodFailed worker-0":             crashed(w0, 1, 0),
		"0: RestartUncounted PodDisrupted worker-0": rejected(w0, "NodeAffinity"),
	} {
		w := running(t, policy)
		w.play(event)
		assert.Equal(t, want, w.history())
	}
}

// chipDies has the device plugin report a chip of a pod's node. The pods hold the chips 0 and 1.
func chipDies(pod string, chip int) step {
	return func(w *world) { w.reportChip(w.pods["j-"+pod].Spec.NodeName, chip, time.Time{}) }
}

func (w *world) reportChip(node string, chip int, since time.Time) {
	w.DeadChips = DeadChips{node: {{Name: fmt.Sprint("Ascend910-", chip), ID: chip, Since: since}}}
}

func TestDeadChips(t *testing.T) {
	const fault = "0: RestartUncounted DeviceFault worker-1"
	force := Label(ascend.LabelFaultScheduling, "force")
	inTemplates := Replica(func(spec *v1.ReplicaSpec) {
		spec.Template.Labels = map[string]string{ascend.LabelFaultScheduling: "grace"}
	})
	recorded := func(reason string) step {
		return func(w *world) {
			w.Volcano.Reschedule = &ascend.Reschedule{Pod: "j-worker-1", Node: "node-7", Reason: reason, Time: w.Now}
		}
	}
	for name, c := range map[string]struct {
		options []Option
		events  []step
		want    string
	}{
		"a chip that a pod holds":  {[]Option{noRestarts}, []step{chipDies(w1, 1)}, fault},
		"another chip of its node": {[]Option{noRestarts}, []step{chipDies(w1, 5)}, "0: "},
		"a pod that has succeeded": {[]Option{noRestarts}, []step{crashed(w1, 0, 0), chipDies(w1, 1)}, "0: "},
		"only a sidecar is left": {[]Option{noRestarts}, []step{
			crashed(w1, 0, 0), altered(w1, func(s *corev1.PodStatus) { s.Phase = corev1.PodRunning }), chipDies(w1, 1),
		}, "0: "},
		"fault-scheduling is off": {
			[]Option{noRestarts, Label(ascend.LabelFaultScheduling, "off")}, []step{chipDies(w1, 1)}, fault,
		},
		"left to Volcano":            {[]Option{noRestarts, force}, []step{chipDies(w1, 1)}, "0: "},
		"left to it by the template": {[]Option{noRestarts, inTemplates}, []step{chipDies(w1, 1)}, "0: "},
		"left to ClusterD": {
			[]Option{noRestarts, Annotation(ascend.AnnotationRecoverStrategy, "recover")}, []step{chipDies(w1, 1)},
			"0: ",
		},
		"no policy": {nil, []step{chipDies(w1, 1)}, "0: "},

		"a peer crashes too":  {[]Option{noRestarts, force}, []step{crashed(m0, 1, 50), chipDies(w1, 1)}, fault},
		"its own pod crashes": {[]Option{noRestarts}, []step{crashed(w1, 1, 50), chipDies(w1, 1)}, fault},
		"a peer crashes first": {
			[]Option{rules()}, []step{crashed(m0, 1, 0), then, later(5 * time.Second), chipDies(w1, 1)}, fault,
		},
		"and the report has a later time": {[]Option{rules()}, []step{
			crashed(m0, 1, 0), then, later(5 * time.Second), func(w *world) { w.reportChip("node-7", 1, w.Now) },
		}, fault},
		"the job would have ended": {
			[]Option{noRestarts}, []step{crashed(m0, 1, 0), then, later(6 * time.Second), chipDies(w1, 1)}, fault,
		},
		"the chip dies much later": {
			[]Option{rules()}, []step{crashed(m0, 1, 0), then, later(2 * time.Minute), chipDies(w1, 1)},
			"1: Restart PodFailed master-0",
		},
		"a job without a policy": {nil, []step{chipDies(w1, 1), crashed(m0, 1, 0)}, "0: FailJob DeviceFault worker-1"},

		"Volcano deletes a peer first": {
			[]Option{noRestarts, force}, []step{chipDies(w1, 1), then, deletedAndReported(m0)}, fault,
		},
		"Volcano deletes them all": {
			[]Option{noRestarts, force},
			[]step{chipDies(w1, 1), deletedAndReported(m0), deletedAndReported(w0), deletedAndReported(w1)}, fault,
		},
		"the same without a policy": {
			[]Option{force}, []step{chipDies(w1, 1), deletedAndReported(m0)}, "1: Restart DeviceFault worker-1",
		},
		"only Volcano's record says": {
			[]Option{noRestarts, force}, []step{vanished(m0), vanished(w1), recorded("CardUnhealthy")}, fault,
		},
		"its record comes late": {
			[]Option{noRestarts, force}, []step{deletedAndReported(m0), then, recorded("CardUnhealthy")}, fault,
		},
		"its record blames the node": {
			[]Option{noRestarts, force}, []step{deletedAndReported(m0), recorded("NodeUnhealthy")},
			"0: RestartUncounted NodeLost worker-1",
		},
		"only its eviction says": {[]Option{noRestarts, force}, []step{
			evictedByVolcano(m0,
				`[{"node_name":"node-7","task_name":"j-worker-1",`+
					`"fault_type":"CardUnhealthy","fault_level":"SeparateNPU"}]`),
			deleted(m0, 0),
		}, fault},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.options...)
			w.slowDeletion = true
			w.HasDeviceReports = true
			w.pods["j-worker-1"].Spec.NodeName = "node-7"
			w.wait(time.Hour)
			w.play(c.events...)
			if assert.Equal(t, c.want, w.history()) && c.want[len(c.want)-2:] == "-1" {
				assert.Equal(t, "node-7", w.lastCause().Node)
			}
		})
	}
}

func TestAnOldRecordOfVolcanosExcusesNoCrash(t *testing.T) {
	w := running(t, rules())
	w.wait(time.Hour)
	w.Volcano.Reschedule = &ascend.Reschedule{Pod: "j-worker-1", Node: "node-7", Reason: "CardUnhealthy", Time: w.Now}
	w.play(deletedAndReported(m0))
	w.runAll()
	w.play(crashed(m0, 1, 0))
	assert.Equal(t, "1: RestartUncounted DeviceFault worker-1, Restart PodFailed master-0", w.history())
}

func TestAFaultThatIsReportedAfterTheNextAttemptRuns(t *testing.T) {
	for name, c := range map[string]struct {
		// diedAfter is relative to the crash.
		diedAfter *time.Duration
		want      string
	}{
		"it began before the crash": {ptr.To(-time.Second), "0: RestartUncounted DeviceFault worker-1"},
		"it began afterwards":       {ptr.To(4 * time.Second), "1: Restart PodFailed master-0"},
		"it has no time":            {nil, "1: Restart PodFailed master-0"},
	} {
		w := running(t, rules())
		old := w.pods["j-worker-1"]
		var since time.Time
		if c.diedAfter != nil {
			since = w.Now.Add(*c.diedAfter)
		}
		w.play(crashed(m0, 1, 0))
		w.runAll()
		w.wait(5 * time.Second)
		w.EarlierDeletedPods = []*corev1.Pod{old}
		w.reportChip(old.Spec.NodeName, 0, since)
		w.settle()
		assert.Equal(t, c.want, w.history(), name)
		assert.Equal(t, isRunning, w.conditions(), name)
	}
}

func TestUnderScopePodOnlyThePodWithTheDeadChipIsReplaced(t *testing.T) {
	w := running(t, podScope(v1.FailurePolicy{}))
	w.play(chipDies(w1, 0))
	w.runAll()
	assert.Equal(t, "master-0:0 worker-0:0 worker-1:1 Service PodGroup", w.objects())
	assert.Equal(t, "0: RestartUncounted DeviceFault worker-1", w.history())

	t.Log("Left to ClusterD, it goes once it has cost a peer. Otherwise it would excuse every later crash.")
	w = running(t, podScope(v1.FailurePolicy{}), Annotation(ascend.AnnotationRecoverStrategy, "recover"))
	w.play(chipDies(w1, 0), then, crashed(m0, 1, 0))
	assert.Equal(t, "master-0:1 worker-0:0 worker-1:1 Service PodGroup", w.objects())
}

func TestAServerOutageIsNotChargedToAJob(t *testing.T) {
	w := newWorld(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](50), MaxRestarts: ptr.To[int32](0)}))
	w.CreateError = NewCreateError(ascend.ReasonServiceFailed, "connection refused")
	w.setPhase("Inqueue")
	w.CreateError = CreateError{}
	w.ActiveSince = w.Now.Add(time.Minute)
	w.wait(time.Minute)
	w.wait(49 * time.Second)
	assert.Equal(t, intact, w.objects())
	w.wait(time.Second)
	assert.Equal(t, "0: FailJob StartTimeout master-0", w.history())
}

func TestAServerOutageDoesNotUseUpADeadlineBeforeTheFirstPod(t *testing.T) {
	w := newWorld(t, Deadline(50))
	w.CreateError = NewCreateError(ascend.ReasonServiceFailed, "connection refused")
	w.setPhase("Inqueue")
	w.CreateError = CreateError{}
	w.ActiveSince = w.Now.Add(time.Minute)
	w.wait(time.Minute)
	assert.Equal(t, intact, w.objects())

	w.ActiveSince = w.Now.Add(time.Minute)
	w.wait(time.Minute)
	assert.Equal(t, "0: FailJob DeadlineExceeded", w.history(), "its pods have run on meanwhile")
}

func TestABackupThatIsStillPendingIsNotLate(t *testing.T) {
	w := running(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](50)}))
	w.wait(time.Hour)
	w.annotate(w1, ascend.AnnotationRequest, ascend.RequestCreate)
	w.annotate(w1, ascend.AnnotationRequest, ascend.RequestDelete)
	w.wait(time.Hour)
	assert.Regexp(t, `^master-0:0 worker-0:0 worker-1-hot-\d{4}:0 Service`, w.objects())
	assert.Equal(t, "0: ", w.history())
}

func TestADeadlineStopsThePodsOfAJobThatFailedEarlier(t *testing.T) {
	w := running(t, Deadline(100))
	w.exit(1, w0)
	w.wait(99 * time.Second)
	assert.Equal(t, finished, w.objects())
	w.wait(w.last.RequeueAt.Sub(w.Now))
	assert.Equal(t, "worker-0:0", w.objects(), "the failed pod keeps its log")
	assert.Zero(t, w.job.Status.HeldNPUs)
}

func TestOnlyATrueConditionOfAKnownTypeIsAState(t *testing.T) {
	isRunning := v1.JobCondition{Type: v1.JobRunning, Status: corev1.ConditionTrue}
	for _, other := range []v1.JobCondition{
		{Type: v1.JobFailed, Status: corev1.ConditionFalse},
		{Type: v1.JobSucceeded, Status: corev1.ConditionUnknown},
		{Type: v1.JobSuspended, Status: corev1.ConditionFalse},
		{Type: "Audited", Status: corev1.ConditionTrue},
	} {
		assert.Equal(t, isRunning, StateCondition([]v1.JobCondition{isRunning, other}))
		assert.Equal(t, v1.JobCreated, StateCondition([]v1.JobCondition{other}).Type)
	}
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func (w *world) unschedulable(reason, message string, ago time.Duration) scheduling.PodGroupCondition {
	return scheduling.PodGroupCondition{
		Type: scheduling.PodGroupUnschedulableType, Status: corev1.ConditionTrue, TransitionID: "round",
		Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(w.Now.Add(-ago)),
	}
}

func TestTheNewestAndMostSpecificSchedulerMessageIsQuoted(t *testing.T) {
	const routine = "3/3 tasks in gang unschedulable"
	for _, phase := range []scheduling.PodGroupPhase{scheduling.PodGroupPending, scheduling.PodGroupInqueue} {
		w := newWorld(t)
		w.Volcano.Events = []*corev1.Event{{
			Reason:        "Unschedulable",
			Message:       "overused",
			LastTimestamp: metav1.NewTime(w.Now.Add(-time.Hour)),
		}}
		fresh := w.unschedulable("NotEnoughResources", routine, 0)
		old := w.unschedulable("JobEnqueueFailed", "require npu num is 6", time.Hour)
		noPods := w.unschedulable("JobValidateFailed", "NotEnoughPod: 0 of 3", 0)
		invalid := w.unschedulable("JobValidateFailed", "bad sp-block", time.Second)
		roundBefore := w.unschedulable("BatchOrderFailed", "no room", time.Second)
		roundBefore.TransitionID = "earlier"
		for want, conditions := range map[string][]scheduling.PodGroupCondition{
			"Volcano: " + routine: {fresh, old, noPods, roundBefore},
			"Volcano: JobValidateFailed: bad sp-block": {
				invalid, fresh, w.unschedulable("NodePredicateFailed", "no node", 0),
			},
			"Volcano: BatchOrderFailed: no room": {
				old, w.unschedulable("BatchOrderFailed", "no room", 0),
				w.unschedulable("JobValidateFailed", "bad", time.Hour),
			},
		} {
			w.Volcano.PodGroup.Status.Conditions = conditions
			w.setPhase(phase)
			assert.Equal(t, want, w.job.Status.WaitingFor, phase)
		}
	}
}

func TestSuperPodsArePlacedAfresh(t *testing.T) {
	block := Annotation(ascend.AnnotationSuperPodBlock, "32")
	soft := Label(ascend.LabelSuperPodAffinity, "soft")
	multilevel := Annotation(ascend.AnnotationSchedulePolicy, ascend.PolicyMultilevel)
	fiveWorkers := Replica(func(spec *v1.ReplicaSpec) { spec.Replicas = new(int32(5)) }, "Worker")
	scale := func(w *world) { w.edit(fiveWorkers) }
	scaleWhileSuspended := func(w *world) {
		w.edit(Suspended(true))
		w.edit(fiveWorkers, Suspended(false))
	}
	for name, c := range map[string]struct {
		options []Option
		event   step
		afresh  bool
	}{
		"a new size":           {[]Option{block}, scale, true},
		"while suspended":      {[]Option{block}, scaleWhileSuspended, true},
		"by the node selector": {[]Option{Accelerator(ascend.AcceleratorA3SuperPod16)}, scale, true},
		"multilevel":           {[]Option{multilevel}, scale, true},
		"a soft job's restart": {[]Option{block, soft}, crashed(w0, 1, 0), true},
		"a hard job's restart": {[]Option{block}, crashed(w0, 1, 0), false},
		"no super pods":        {nil, scale, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, append([]Option{Size(1, 16), rules()}, c.options...)...)
			group := w.Volcano.PodGroup
			w.play(c.event)
			if !c.afresh {
				assert.Same(t, group, w.Volcano.PodGroup)
				return
			}
			w.wait(20 * time.Second)
			assert.Equal(t, "Service", w.objects(), "Volcano has had no round yet")
			require.NotNil(t, w.Volcano.Probe)
			assert.Nil(t, w.Volcano.Probe.Spec.MinResources)

			w.Volcano.Probe.Status.Phase = scheduling.PodGroupInqueue
			w.settle()
			assert.Nil(t, w.Volcano.Probe)
			w.setPhase(scheduling.PodGroupInqueue)
			assert.Equal(t, group.Name, w.Volcano.PodGroup.Name)
			assert.Len(t, w.pods, int(w.Volcano.PodGroup.Spec.MinMember))
		})
	}
}

func TestASilentVolcanoDoesNotKeepAJobWithoutItsPodGroup(t *testing.T) {
	w := running(t, Size(1, 16), Annotation(ascend.AnnotationSuperPodBlock, "32"))
	w.edit(Size(3, 16))
	w.wait(w.last.RequeueAt.Sub(w.Now))
	assert.Equal(t, "Service PodGroup", w.objects())
}

func (w *world) warnings(reason string) (messages []string) {
	for _, event := range w.events {
		if event.Type == corev1.EventTypeWarning && event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func TestASplitSuperPodIsReportedAndARestartFixesIt(t *testing.T) {
	w := newWorld(t, Size(1, 16), Annotation(ascend.AnnotationSuperPodBlock, "32"))
	w.setPhase(scheduling.PodGroupInqueue)
	for physical, name := range []string{"j-master-0", "j-worker-0"} {
		w.start(w.pods[name])
		report := Chips(physical, 16)
		report.SuperPodID = int64(physical)
		w.pods[name].Annotations[ascend.AnnotationDevices910] = Reported(report)[ascend.AnnotationDevices910]
	}
	w.settle()
	assert.Contains(t, w.job.Status.RankTable.SplitSuperPod, "j-worker-0")
	assert.Len(t, w.warnings("SuperPodSplit"), 1)
	w.edit(Annotation(v1.AnnotationRestart, RestartRequest(w.job)))
	assert.Nil(t, w.Volcano.PodGroup)
}

func TestAResizeWarnsOfClusterD(t *testing.T) {
	for warnings, option := range []Option{rules(), Annotation(ascend.AnnotationRecoverStrategy, "recover")} {
		w := running(t, option)
		w.edit(Size(4, 2))
		assert.Len(t, w.warnings("ClusterDSizeStale"), warnings)
	}
}

package kueue

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var (
	schedulers = layout.Schedulers{Gang: true, Volcano: []string{ascend.VolcanoScheduler}, Kueue: true}
	now        = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// scene starts as a job that Kueue and Volcano have admitted, and whose pods are ready.
type scene struct {
	State
	job  *v1.AscendJob
	pods []*corev1.Pod
}

func newScene(options ...fixture.Option) *scene {
	s := &scene{job: fixture.Job(append(options, fixture.Label(ascend.LabelKueueQueue, "team"))...)}
	s.job.Status.ReadyPods = 3
	s.pods = []*corev1.Pod{{}}
	s.Next = volcano.StateOf(&scheduling.PodGroup{Status: scheduling.PodGroupStatus{Phase: scheduling.PodGroupRunning}})
	s.Catalog.Flavors = []*kueueapi.ResourceFlavor{{
		ObjectMeta: metav1.ObjectMeta{Name: "a2"},
		Spec:       kueueapi.ResourceFlavorSpec{NodeLabels: map[string]string{"pool": "a2"}},
	}}
	s.Workload = newWorkload(layout.Of(s.job), schedulers, render.Agent{}, kueueapi.Priority{})
	s.Workload.Status.Admission = &kueueapi.Admission{PodSetAssignments: []kueueapi.PodSetAssignment{
		{Name: "master", Flavors: map[corev1.ResourceName]string{ascend.Resource910: "a2"}},
	}}
	for _, kind := range []string{kueueapi.QuotaReserved, kueueapi.Admitted, kueueapi.PodsReady} {
		condition(kind, true, kind)(s)
	}
	return s
}

type step func(*scene)

func condition(kind string, isTrue bool, reason string) step {
	return func(s *scene) {
		next := statusOf(s.Workload, now)
		next.set(kind, isTrue, reason, "so says Kueue")
		s.Workload.Status = next.WorkloadStatus
	}
}

func edit(option fixture.Option) step { return func(s *scene) { option(s.job) } }

func inState(state v1.JobConditionType) step { return func(s *scene) { s.job.Status.State = state } }

func noWorkload(s *scene)      { s.Workload = nil }
func noPods(s *scene)          { s.pods = nil }
func oldPods(s *scene)         { s.job.Status.GangGeneration++ }
func jobDeleted(s *scene)      { s.job.DeletionTimestamp = &metav1.Time{} }
func workloadDeleted(s *scene) { s.Workload.DeletionTimestamp = &metav1.Time{} }

func (s *scene) admit() gate.Result {
	gang := layout.Current(s.job)
	return s.Admit(gate.Request{
		Schedulers: schedulers, Gang: gang, Members: gang, HasPods: gate.HasPods(&s.job.Status, s.pods),
	})
}

func (s *scene) plan(at time.Time) Step {
	return s.Plan(Job{Gang: layout.Current(s.job), Schedulers: schedulers, Pods: s.pods}, at)
}

func TestQuotaIsHeldExactlyWhilePodsMayExist(t *testing.T) {
	preempted := condition(kueueapi.Evicted, true, "Preempted")
	unlabelled := func(s *scene) { delete(s.job.Labels, ascend.LabelKueueQueue) }
	unavailable := func(s *scene) { s.State = State{Next: s.Next, Unavailable: errors.New("no answer")} }
	const quota, blocked = v1.WaitingKueueQuota, v1.WaitingKueueBlocked
	for name, c := range map[string]struct {
		steps   []step
		wait    v1.WaitingReason
		evicted bool
		action  Action
	}{
		"runs":                        {},
		"is new":                      {[]step{noWorkload, noPods}, quota, false, Create},
		"is from before Kueue":        {[]step{noWorkload}, "", false, ""},
		"restarts, from before Kueue": {[]step{noWorkload, oldPods}, quota, false, Create},
		"restarts":                    {[]step{oldPods}, "", false, ""},
		"has an edit for later":       {[]step{edit(fixture.Label(ascend.LabelKueueMaxSeconds, "9"))}, "", false, ""},
		"has another time to live":    {[]step{noPods, edit(fixture.TTL(1))}, "", false, ""},
		"is resized":                  {[]step{oldPods, edit(fixture.Size(3, 2))}, quota, false, Delete},
		"has lost its label":          {[]step{noPods, unlabelled}, quota, false, Delete},
		"is suspended":                {[]step{oldPods, inState(v1.JobSuspended)}, "", false, Delete},
		"stays suspended":             {[]step{noWorkload, noPods, inState(v1.JobSuspended)}, quota, false, ""},
		"is preempted":                {[]step{preempted}, quota, true, ""},
		"has terminating pods":        {[]step{preempted, oldPods}, quota, true, ""},
		"has stopped":                 {[]step{preempted, noPods}, quota, true, Release},
		"has a deleted Workload":      {[]step{workloadDeleted, oldPods}, quota, true, ""},
		"has no pods for it":          {[]step{workloadDeleted, noPods}, quota, true, RemoveFinalizer},
		"has failed, with pods":       {[]step{inState(v1.JobFailed)}, "", false, ""},
		"has failed":                  {[]step{inState(v1.JobFailed), noPods}, "", false, Finish},
		"cannot reach Kueue":          {[]step{unavailable}, blocked, false, ""},
		"has lost its flavor":         {[]step{func(s *scene) { s.Catalog.Flavors = nil }}, blocked, false, ""},
		"has lost a pod":              {[]step{func(s *scene) { s.job.Status.ReadyPods-- }}, "", false, SetPodsReady},
		"is deleted, with pods":       {[]step{jobDeleted}, "", false, ""},
		"is deleted":                  {[]step{jobDeleted, noPods}, "", false, Delete},
		"waits for its flavor":        {[]step{noPods, func(s *scene) { s.Catalog.Flavors = nil }}, blocked, false, ""},
		"has only reserved quota": {
			[]step{noPods, condition(kueueapi.Admitted, false, "Checks")}, v1.WaitingKueueCheck, true, "",
		},
		"has a Workload that another has finished": {
			[]step{oldPods, condition(kueueapi.Finished, true, "Failed")}, quota, true, Delete,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			for _, change := range c.steps {
				change(s)
			}
			assert.Equal(t, c.wait, s.admit().Wait.Reason)
			assert.Equal(t, c.evicted, s.Quota().Eviction != nil)
			assert.Equal(t, c.action, s.plan(now).Action)
		})
	}
}

func TestOnlyAPreemptedWorkloadIsRequeuedAtOnce(t *testing.T) {
	for reason, want := range map[string]metav1.ConditionStatus{"Preempted": "True", "PodsReadyTimeout": "False"} {
		s := newScene()
		noPods(s)
		condition(kueueapi.Evicted, true, reason)(s)
		s.Workload.Status.PastSeconds = 5
		after := &kueueapi.Workload{Status: s.plan(now.Add(time.Minute)).Status}
		assert.Equal(t, want, findCondition(after, kueueapi.Requeued).Status)
		assert.False(t, holdsQuota(after))
		assert.EqualValues(t, 65, after.Status.PastSeconds)
	}
}

func TestAnAdmissionThatContradictsTheJobCreatesNoPod(t *testing.T) {
	pool := fixture.Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"pool": "a3"} })
	assert.Contains(t, newScene(pool).admit().Wait.Message,
		`the flavor a2 sets the node selector pool to "a2", but it is "a3" already`)

	s := newScene(fixture.Size(1, 16), fixture.Annotation("sp-block", "32"))
	require.True(t, s.admit().Admitted())
	s.Workload.Status.Admission.PodSetAssignments[0].Topology = &kueueapi.TopologyAssignment{}
	assert.Contains(t, s.admit().Wait.Message, "cannot be used with the annotation sp-block")
	assert.Empty(t, s.plan(now).Action, "a job that has pods keeps them")
	noPods(s)
	assert.Equal(t, Deactivate, s.plan(now).Action)
}

func TestPriority(t *testing.T) {
	class := func(name string, value int32, isDefault bool) *schedulingv1.PriorityClass {
		return &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, GlobalDefault: isDefault,
		}
	}
	catalog := Catalog{
		PriorityClasses: []*schedulingv1.PriorityClass{
			class("higher-default", 2, true), class("default", 1, true),
			class("group", 3, false), class("pods", 4, false),
		},
		WorkloadPriorityClasses: []*kueueapi.WorkloadPriorityClass{
			{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Value: 5},
		},
	}
	job := fixture.Job()
	for i, option := range []fixture.Option{
		fixture.Named("j"),
		fixture.Scheduling(v1.SchedulingPolicy{PriorityClass: "group"}),
		fixture.Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "pods" }, "Worker"),
		fixture.Label(ascend.LabelKueuePriorityClass, "own"),
	} {
		option(job)
		got, err := priorityOf(layout.Of(job), catalog)
		require.NoError(t, err)
		assert.Equal(t, []int32{1, 3, 4, 5}[i], got.Value)
	}
}

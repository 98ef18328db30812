package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// site has the open queue default, and three PriorityClasses.
type site struct {
	objects []runtime.Object
	queue   *scheduling.Queue
	jobs    int
}

func newSite() *site {
	s := &site{queue: &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "default"}}}
	s.queue.Status.State = scheduling.QueueStateOpen
	s.add(s.queue)
	for value, name := range []string{"low", "usual", "high"} {
		s.add(&schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: int32(10 * value), GlobalDefault: name == "usual",
		})
	}
	return s
}

func (s *site) add(objects ...runtime.Object) { s.objects = append(s.objects, objects...) }

// job adds a job of two pods of 8 NPUs without a PodGroup. Each is a minute younger than the one before.
func (s *site) job(name string, state v1.JobConditionType, reason v1.WaitingReason) *v1.AscendJob {
	job := inventorytest.Job("team", name, state, 2, 8)
	job.CreationTimestamp.Time = job.CreationTimestamp.Add(time.Duration(s.jobs) * time.Minute)
	job.Spec.RunPolicy.SchedulingPolicy = &v1.SchedulingPolicy{}
	job.Status.WaitingReason = reason
	s.jobs++
	s.add(job)
	return job
}

func (s *site) group(job *v1.AscendJob, phase scheduling.PodGroupPhase) *scheduling.PodGroup {
	group := render.New(layout.Current(job), layout.DefaultSchedulers()).PodGroup()
	group.CreationTimestamp = job.CreationTimestamp
	group.Status.Phase = phase
	s.add(group)
	return group
}

func (s *site) pending(name, class string) *scheduling.PodGroup {
	job := s.job(name, v1.JobCreated, v1.WaitingAdmission)
	job.Spec.RunPolicy.SchedulingPolicy.PriorityClass = class
	return s.group(job, scheduling.PodGroupPending)
}

func (s *site) place(job *v1.AscendJob, replica string) {
	pod := inventorytest.Pod(job, replica, "node-0", 0, 1, 2, 3, 4, 5, 6, 7)
	pod.Annotations[ascend.AnnotationPodGroup] = layout.PodGroupName(job)
	s.add(pod)
}

func (s *site) view(forbidden ...inventory.Part) View {
	return Build(inventorytest.ClusterWithGaps(forbidden, s.objects...))
}

func each(entries []Entry, field func(Entry) any) (values []string) {
	for _, entry := range entries {
		values = append(values, fmt.Sprint(entry.Name, " ", field(entry)))
	}
	return values
}

func position(e Entry) any { return e.Position }
func reason(e Entry) any   { return e.Reason }

func textOf(view View) string {
	var page output.Page
	view.Describe(&page)
	return page.String()
}

func TestOrder(t *testing.T) {
	s := newSite()
	s.pending("dequeued", "high").Annotations = map[string]string{ascend.AnnotationDequeues: "1"}
	s.pending("low", "low")
	s.pending("older", "no-such-class")
	resumed := s.pending("resumed", "")
	resumed.CreationTimestamp.Time = inventorytest.Now
	tied := s.pending("newer-b", "")
	s.pending("newer-a", "").CreationTimestamp = tied.CreationTimestamp
	s.pending("high", "high")

	growing := s.job("has-its-minimum", v1.JobRunning, v1.WaitingUnschedulable)
	group := s.group(growing, scheduling.PodGroupRunning)
	group.Spec.MinMember, group.Spec.PriorityClassName = 1, "high"
	s.place(growing, "master-0")
	halved := s.job("lost-a-pod", v1.JobRunning, v1.WaitingUnschedulable)
	s.group(halved, scheduling.PodGroupInqueue)
	s.place(halved, "master-0")
	s.group(s.job("admitted", v1.JobCreated, v1.WaitingUnschedulable), scheduling.PodGroupInqueue)

	view := s.view()
	assert.Equal(t, []string{
		"admitted 10 (usual)", "lost-a-pod 10 (usual)", "has-its-minimum 20 (high)",
		"high 20 (high)", "older 10 (usual)", "newer-a 10 (usual)", "newer-b 10 (usual)", "resumed 10 (usual)",
		"low 0 (low)", "dequeued 20 (high)",
	}, each(view.Queues[0].Waiting, func(e Entry) any { return e.priority() }))
	assert.Contains(t, textOf(view), "as far as it can be known")
}

func TestOtherWorkloadsAndHiddenJobsKeepTheirPlaces(t *testing.T) {
	s := newSite()
	s.pending("first", "")
	mine := s.job("mine", v1.JobCreated, v1.WaitingAdmission)
	mine.Labels["sweep"] = "lr"
	s.group(mine, scheduling.PodGroupPending)
	theirs := &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "other", Name: "mpi-1", CreationTimestamp: metav1.NewTime(inventorytest.Now),
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "batch.volcano.sh/v1alpha1", Kind: "Job", Name: "mpi", Controller: new(true)},
			},
		},
		Spec: scheduling.PodGroupSpec{
			MinMember: 3, PriorityClassName: "high", MinResources: new(inventorytest.NPUs(6)),
		},
	}
	theirs.Status.Conditions = []scheduling.PodGroupCondition{
		{Type: scheduling.PodGroupUnschedulableType, Status: corev1.ConditionTrue, Message: "no\x1b[2J\troom"},
	}
	runs := theirs.DeepCopy()
	runs.Name, runs.Status.Phase = "runs", scheduling.PodGroupRunning
	s.add(theirs, runs)

	view := s.view()
	assert.Equal(t, []string{"mpi 1", "first 2", "mine 3"}, each(view.Queues[0].Waiting, position))
	assert.Regexp(t, `1 +VolcanoJob other/mpi +20 \(high\) +3 +6 +0s +no +Admission: Volcano: no\\x1b\[2J room\n`,
		textOf(view))

	cluster := inventorytest.Cluster(s.objects...)
	cluster.Scope.Selector = labels.Set{"sweep": "lr"}.AsSelector()
	view = Build(cluster)
	assert.Equal(t, []string{"mine 3"}, each(view.Queues[0].Waiting, position))
	assert.Contains(t, textOf(view), "3 waiting, 1 listed")
}

func TestJobsThatVolcanoCannotStartHaveNoPosition(t *testing.T) {
	s := newSite()
	s.job("suspended", v1.JobSuspended, "")
	s.job("elsewhere", v1.JobCreated, v1.WaitingUnschedulable).Spec.SchedulerName = corev1.DefaultSchedulerName
	s.group(s.job("quota", v1.JobCreated, v1.WaitingResourceQuota), scheduling.PodGroupInqueue)
	s.job("future", v1.JobCreated, "SomeNewReason")
	s.group(s.job("failed", v1.JobFailed, ""), scheduling.PodGroupPending)
	s.group(s.job("starts", v1.JobCreated, v1.WaitingPodStarting), scheduling.PodGroupInqueue)
	s.group(s.job("runs", v1.JobRunning, ""), scheduling.PodGroupRunning)
	s.job("new", v1.JobCreated, "")

	view := s.view()
	assert.Equal(t, []string{"new Admission"}, each(view.Queues[0].Waiting, reason))
	assert.Equal(t,
		[]string{"suspended Suspended", "elsewhere OtherScheduler", "quota ResourceQuota", "future SomeNewReason"},
		each(view.NotQueued, reason))
}

func TestStateAndUseOfQueues(t *testing.T) {
	s := newSite()
	s.queue.Spec.Capability = inventorytest.NPUs(24)
	s.queue.Spec.Capability[corev1.ResourceCPU] = resource.MustParse("100")
	runs := s.job("runs", v1.JobRunning, "")
	s.group(runs, scheduling.PodGroupRunning)
	s.place(runs, "master-0")
	s.place(runs, "worker-0")
	closed := &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Spec: scheduling.QueueSpec{Priority: 5}}
	closed.Status.State = scheduling.QueueStateClosed
	s.add(closed)
	s.pending("lost", "").Spec.Queue = "nowhere"

	view := s.view()
	var headlines []string
	for _, q := range view.Queues {
		headlines = append(headlines, q.headline())
	}
	require.Equal(t, []string{
		"Queue urgent: Closed, so nothing in it can start; priority 5; 0 waiting",
		"Queue default: Open; uses 16 of 24 huawei.com/Ascend910; uses an unknown part of 100 cpu; 0 waiting",
		"Queue nowhere: does not exist, so nothing in it can start; 1 waiting",
	}, headlines)
	assert.Equal(t, []string{"lost QueueNotOpen"}, each(view.Queues[2].Waiting, reason))

	assert.Contains(t, textOf(s.view(inventory.Pods)), "uses an unknown part of 24 huawei.com/Ascend910")
	s.queue.Status.Allocated = inventorytest.NPUs(20)
	assert.Contains(t, textOf(s.view(inventory.Pods)), "uses 20 of 24 huawei.com/Ascend910; uses 0 of 100 cpu")
}

func TestATenantWhoCanReadOnlyJobs(t *testing.T) {
	s := &site{}
	s.job("older", v1.JobCreated, v1.WaitingAdmission)
	s.job("newer", v1.JobCreated, v1.WaitingAdmission).Spec.RunPolicy.SchedulingPolicy.PriorityClass = "high"
	s.job("admitted", v1.JobCreated, v1.WaitingUnschedulable)

	view := s.view(inventory.Queues, inventory.PodGroups, inventory.PriorityClasses)
	assert.Equal(t, StateUnknown, view.Queues[0].State)
	assert.Equal(t, []string{"admitted ?", "older ?", "newer ? (high)"},
		each(view.Queues[0].Waiting, func(e Entry) any { return e.priority() }))
	assert.Len(t, view.Unknown, 3)
	assert.Contains(t, textOf(view), "The priorities are unknown")
	assert.Contains(t, textOf(view), "other workloads may be ahead")
}

func TestPositionsClaimToCountOtherJobsOnlyIfThoseWereRead(t *testing.T) {
	const note = "Positions and use also count what -n or -l leave out."
	s := newSite()
	s.pending("mine", "")
	notes := func(forbidden ...inventory.Part) []string {
		cluster := inventorytest.ClusterWithGaps(forbidden, s.objects...)
		cluster.Scope.Namespace = "team"
		return Build(cluster).Notes
	}
	assert.Contains(t, notes(), note)
	assert.NotContains(t, notes(inventory.Jobs, inventory.PodGroups), note)
}

func TestARowHasAnAgeAndTheNumberOfFreeNPUs(t *testing.T) {
	const message = "Volcano: resource in cluster is overused; require npu num is 16384, but cluster npu num is 12000"
	s := newSite()
	job := s.job("new", v1.JobCreated, v1.WaitingUnschedulable)
	job.Status.WaitingFor = message
	job.CreationTimestamp.Time = inventorytest.Now.Add(time.Minute)
	s.group(job, scheduling.PodGroupPending)
	assert.Regexp(t, " 0s +no +Unschedulable: "+message+"\n", textOf(s.view()))
}

func TestJobsThatWaitForKueueAreListedByLocalQueue(t *testing.T) {
	s := newSite()
	for _, c := range [][2]string{{"older", "b"}, {"other", "a"}, {"newer", "b"}} {
		job := s.job(c[0], v1.JobCreated, v1.WaitingKueueQuota)
		job.Labels = labels.Merge(job.Labels, map[string]string{ascend.LabelKueueQueue: c[1]})
		job.Status.WaitingFor = fmt.Sprintf("Kueue's queue %q: Pending: 8 more needed", c[1])
	}
	view := s.view()
	require.Len(t, view.Kueue, 2)
	assert.Equal(t, []string{"other KueueQuota"}, each(view.Kueue[0].Waiting, reason))
	assert.Equal(t, []string{"older 0", "newer 0"}, each(view.Kueue[1].Waiting, position))
	assert.Empty(t, view.NotQueued)
	assert.Contains(t, textOf(view), "Waiting for Kueue, in the LocalQueue team/b")
	assert.Contains(t, textOf(view), "KueueQuota: Pending: 8 more needed")
}

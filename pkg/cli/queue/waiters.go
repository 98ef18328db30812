package queue

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// These are the values of Entry.Reason that are not a v1.WaitingReason.
const (
	reasonSuspended      = "Suspended"
	reasonOtherScheduler = "OtherScheduler"
	reasonCapacityProbe  = "CapacityProbe"
)

// A job with a reason from neither list waits, but Volcano cannot start it now.
var (
	waitsForScheduler = []v1.WaitingReason{
		v1.WaitingAdmission, v1.WaitingQueueNotOpen, v1.WaitingQueueQuota, v1.WaitingUnschedulable,
	}
	hasItsNodes = []v1.WaitingReason{
		v1.WaitingPodStarting, v1.WaitingRankTable, v1.WaitingPodFailed, v1.WaitingNodeLost, v1.WaitingDeviceFault,
		v1.WaitingHung, v1.WaitingProcesses, v1.WaitingSidecar, v1.WaitingWorkers,
	}
)

func findWaiters(c *inventory.Cluster) (waiters []*waiter) {
	groups := make(map[cache.ObjectName]*scheduling.PodGroup, len(c.PodGroups))
	for _, group := range c.PodGroups {
		groups[cache.MetaObjectToName(group)] = group
	}
	for _, job := range c.Jobs {
		if stored.IsPlaceholder(job) {
			continue // Its PodGroup says more, and is listed like that of another workload.
		}
		name := cache.NewObjectName(job.Namespace, layout.PodGroupName(job))
		if group := groups[name]; jobWaits(job, group) {
			waiters = append(waiters, jobWaiter(c, job, group))
		}
		delete(groups, name)
	}
	for _, group := range groups {
		if groupWaits(group) {
			waiters = append(waiters, groupWaiter(c, group))
		}
	}
	return waiters
}

func jobWaits(job *v1.AscendJob, group *scheduling.PodGroup) bool {
	switch state := jobstatus.State(job); {
	case jobstatus.IsFinished(job):
		return false
	case state == v1.JobSuspended:
		return true
	case job.Status.WaitingReason != "":
		return !slices.Contains(hasItsNodes, job.Status.WaitingReason)
	default: // The job runs or is new, or its controller sets no reason.
		return state != v1.JobRunning && (group == nil || groupWaits(group))
	}
}

func groupWaits(group *scheduling.PodGroup) bool {
	return group.Status.Phase != scheduling.PodGroupRunning && group.Status.Phase != scheduling.PodGroupCompleted
}

func isAdmitted(group *scheduling.PodGroup) bool {
	return group.Status.Phase != "" && group.Status.Phase != scheduling.PodGroupPending
}

// jobWaiter takes a nil group if the job has no PodGroup, or if that could not be read.
func jobWaiter(c *inventory.Cluster, job *v1.AscendJob, group *scheduling.PodGroup) *waiter {
	gang := layout.Current(job)
	w := &waiter{inScope: c.Scope.Includes(job), Entry: Entry{
		Kind: inventory.KindJob, Namespace: job.Namespace, Name: job.Name, Queue: gang.Queue(),
		Pods: gang.Pods(), ScheduledPods: jobstatus.Summarize(job).StartedPods, CreationTime: job.CreationTimestamp,
		Reason: string(job.Status.WaitingReason), Message: job.Status.WaitingFor,
	}}
	for _, role := range gang.Roles {
		w.NPUs += int64(role.Replicas) * ascend.PodNPUs(&role.Template.Spec).Chips(gang.SoftShare())
	}
	if holder := c.HolderOf(job); holder != nil {
		w.heldNPUs = holder.NPUs
		w.ScheduledPods = max(w.ScheduledPods, len(holder.Pods))
	}
	w.setPriority(c, gang.SchedulingPolicy().PriorityClass)

	schedulers := layout.DefaultSchedulers()
	reason := job.Status.WaitingReason
	switch {
	case jobstatus.State(job) == v1.JobSuspended:
		w.Reason = reasonSuspended
	case jobstatus.WaitsForKueue(job):
		w.localQueue = gang.KueueQueue()
		w.Queue = ""
		w.Priority = nil
		w.PriorityClass = gang.KueuePriorityClass()
	case reason != "" && !slices.Contains(waitsForScheduler, reason):
	case group != nil:
		w.join(c, group)
	case len(schedulers.Grouped(gang)) == 0, c.Has(inventory.PodGroups) && hasPassedGate(job):
		w.Queue, w.Priority, w.PriorityClass = "", nil, ""
		w.Reason = reasonOtherScheduler
		w.Message = cmp.Or(w.Message, "the job has no PodGroup")
	default:
		expected := render.New(gang, schedulers).PodGroup()
		expected.CreationTimestamp = job.CreationTimestamp
		if hasPassedGate(job) {
			expected.Status.Phase = scheduling.PodGroupInqueue
		}
		w.join(c, expected)
	}
	return w
}

// hasPassedGate reports whether a job that waits for a scheduler has been allowed to create its pods.
func hasPassedGate(job *v1.AscendJob) bool {
	return job.Status.WaitingReason == v1.WaitingUnschedulable &&
		!slices.ContainsFunc(job.Status.Conditions, jobstatus.AwaitsAdmission)
}

func groupWaiter(c *inventory.Cluster, group *scheduling.PodGroup) *waiter {
	workload := inventory.Workload{Kind: "PodGroup", Namespace: group.Namespace, Name: group.Name}
	if owner := metav1.GetControllerOfNoCopy(group); owner != nil {
		workload = inventory.WorkloadOf(group.Namespace, owner)
	}
	w := &waiter{inScope: c.Scope.IncludesHolder(&inventory.Holder{Workload: workload}), Entry: Entry{
		Kind: workload.Kind, Namespace: workload.Namespace, Name: workload.Name,
		Pods: int(group.Spec.MinMember), ScheduledPods: int(group.Status.Running + group.Status.Succeeded),
		Message: latestComplaint(group),
	}}
	isSoftShare := ascend.Settings{Labels: group.Labels}.SoftShare()
	for name, amount := range ptr.Deref(group.Spec.MinResources, nil) {
		if ascend.KindOf(name) != ascend.NotNPU {
			w.NPUs += ascend.NPURequest{Resource: name, Count: amount.Value()}.Chips(isSoftShare)
		}
	}
	if _, isProbe := group.Annotations[ascend.AnnotationProbe]; isProbe && len(group.OwnerReferences) > 0 {
		w.Reason = reasonCapacityProbe
		w.Message = fmt.Sprintf("the job %s asks whether it has room", group.OwnerReferences[0].Name)
	}
	w.join(c, group)
	return w
}

// join gives a waiter its place. Volcano knows only the PodGroup, and a webhook may have changed that.
func (w *waiter) join(c *inventory.Cluster, group *scheduling.PodGroup) {
	w.group = group
	w.Queue = queueOf(group)
	w.CreationTime = group.CreationTimestamp
	w.Admitted = isAdmitted(group)
	w.setPriority(c, group.Spec.PriorityClassName)
	if w.Admitted {
		w.Reason = cmp.Or(w.Reason, string(v1.WaitingUnschedulable))
	}
	w.Reason = cmp.Or(w.Reason, string(v1.WaitingAdmission))
}

func queueOf(group *scheduling.PodGroup) string { return cmp.Or(group.Spec.Queue, ascend.DefaultQueue) }

func latestComplaint(group *scheduling.PodGroup) string {
	var latest scheduling.PodGroupCondition
	for _, condition := range group.Status.Conditions {
		isOlder := condition.LastTransitionTime.Before(&latest.LastTransitionTime)
		if condition.Status == corev1.ConditionTrue && !isOlder {
			latest = condition
		}
	}
	if latest.Type != scheduling.PodGroupUnschedulableType || latest.Message == "" {
		return ""
	}
	return "Volcano: " + latest.Message
}

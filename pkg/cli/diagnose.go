package cli

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// evidence is what `why` has read. Its methods do no I/O.
type evidence struct {
	job       *v1.AscendJob
	pods      []*corev1.Pod
	podsKnown bool
	// These are nil where they do not matter, or could not be read.
	table     *v1.RankTableStatus
	room      *room
	queue     *scheduling.Queue
	deadChips lifecycle.DeadChips
}

// diagnoses each return nil unless they know the cause. The first that knows it answers.
var diagnoses = []func(*evidence) *diagnosis{
	(*evidence).unreadable,
	(*evidence).succeeded,
	(*evidence).suspended,
	(*evidence).betweenAttempts,
	(*evidence).failed,
	(*evidence).refused,
	(*evidence).held,
	(*evidence).rejected,
	(*evidence).overQueueCapability,
	(*evidence).queued,
	(*evidence).unscheduled,
	(*evidence).stuckContainer,
	(*evidence).incompleteTable,
	(*evidence).splitSuperPod,
	(*evidence).heldByStatus,
	(*evidence).running,
}

func (e *evidence) explain() Explanation {
	answer := Explanation{Namespace: e.job.Namespace, Job: e.job.Name, State: stateOf(e.job), Restarts: e.job.Status.Restarts}
	answer.Attempts, answer.RecurringNodes = e.job.Status.Attempts, recurringNodes(e.job.Status.Attempts)
	answer.diagnosis = diagnosis{
		Cause: CauseStarting, Summary: "is not running yet", Details: e.waitingFor(),
		Advice: "Wait. If nothing changes, run `kubectl describe` on the job and its pods, and `kubectl acjob doctor`.",
	}
	for _, diagnose := range diagnoses {
		if found := diagnose(e); found != nil {
			answer.diagnosis = *found
			break
		}
	}
	if has, asked := layout.Current(e.job).Workers(), layout.Of(e.job).Workers(); has < asked && e.job.Spec.Elastic != nil {
		answer.Details = append(answer.Details, fmt.Sprintf("for want of room, it has %d of its %d Workers", has, asked))
	}
	if answer.Restarts > 0 {
		answer.Details = append(answer.Details, "the job has had "+counted(answer.Restarts, "restart"))
	}
	return answer
}

func (e *evidence) waitingFor() []string {
	if e.job.Status.WaitingFor == "" {
		return nil
	}
	return []string{e.job.Status.WaitingFor}
}

// obstacle is the condition Created, which says what keeps pods from being made.
func (e *evidence) obstacle() v1.JobCondition {
	if i := slices.IndexFunc(e.job.Status.Conditions, func(c v1.JobCondition) bool { return c.Type == v1.JobCreated }); i >= 0 && !isFinished(e.job) {
		return e.job.Status.Conditions[i]
	}
	return v1.JobCondition{}
}

func (e *evidence) awaitsAdmission() bool {
	return e.obstacle().Reason == ascend.ReasonPodGroupPending || e.obstacle().Reason == ascend.ReasonPodGroupNotInitialized
}

func (e *evidence) awaitsRoom() bool {
	return e.awaitsAdmission() || !isFinished(e.job) && slices.ContainsFunc(e.pods, lacksNode)
}

func (e *evidence) awaitsTable() bool {
	table := e.job.Status.RankTable
	return !isFinished(e.job) && table != nil && layout.Current(e.job).HasTable() && (table.State != v1.RankTableCompleted || table.DeliveryError != "")
}

func lacksNode(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil }

func (e *evidence) unreadable() *diagnosis {
	if !stored.IsPlaceholder(e.job) {
		return nil
	}
	return &diagnosis{
		Cause: CauseUnreadable, Summary: "cannot be read, so its pods are left as they are", Details: e.waitingFor(),
		Advice: "Delete the job and submit it again. With --cascade=orphan, its pods run on.",
	}
}

func (e *evidence) succeeded() *diagnosis {
	if stateOf(e.job) != v1.JobSucceeded {
		return nil
	}
	return &diagnosis{Cause: CauseNone, Summary: "has succeeded"}
}

func (e *evidence) running() *diagnosis {
	if standing := standingOf(e.job); standing.runs() {
		return &diagnosis{Cause: CauseNone, Summary: "is running, with " + counted(standing.TotalPods, "pod")}
	}
	return nil
}

func (e *evidence) refused() *diagnosis {
	obstacle := e.obstacle()
	switch {
	case !slices.Contains([]string{ascend.ReasonPodGroupFailed, ascend.ReasonServiceFailed, ascend.ReasonPodFailed}, obstacle.Reason):
		return nil
	case e.job.Status.WaitingReason == v1.WaitingResourceQuota:
		return &diagnosis{
			Cause: CauseQuota, Summary: "is held back by a quota of its namespace", Details: []string{obstacle.Message},
			Advice: fmt.Sprintf("See `kubectl -n %s describe resourcequota`. The job goes on by itself once it fits.", e.job.Namespace),
		}
	}
	return &diagnosis{
		Cause: CauseRefused, Summary: "cannot have all its objects made", Details: []string{obstacle.Message},
		Advice: "Remove that obstacle. The job is tried again by itself.",
	}
}

func (e *evidence) queued() *diagnosis {
	if !e.awaitsAdmission() {
		return nil
	}
	queue, words := layout.Current(e.job).Queue(), e.obstacle().Message
	switch e.job.Status.WaitingReason {
	case v1.WaitingQueueQuota:
		return &diagnosis{
			Cause: CauseQuota, Summary: fmt.Sprintf("does not fit in what is left of the queue %q", queue), Details: []string{words},
			Advice: fmt.Sprintf("Wait for other jobs, or raise the capability that `kubectl get queue %s -o yaml` shows.", queue),
		}
	case v1.WaitingQueueNotOpen:
		return &diagnosis{
			Cause: CauseQueue, Summary: "has no open queue", Details: []string{words},
			Advice: "Create or open the queue, or name another in spec.runPolicy.schedulingPolicy.queue.",
		}
	}
	if shortage := e.shortage(words); shortage != nil {
		return shortage
	}
	return &diagnosis{
		Cause: CauseQueue, Summary: fmt.Sprintf("waits in the queue %q", queue), Details: []string{words},
		Advice: "Wait for the jobs before it. If there are none, `kubectl acjob doctor` says whether Volcano runs.",
	}
}

func (e *evidence) unscheduled() *diagnosis {
	i := slices.IndexFunc(e.pods, lacksNode)
	if i < 0 {
		return nil
	}
	details := e.waitingFor()
	if shortage := e.shortage(details...); shortage != nil {
		return shortage
	}
	return &diagnosis{
		Cause: CauseUnschedulable, Summary: "has pods that the scheduler has given no node", Details: append(details, e.room.unmatchedSelectors(layout.Current(e.job))...),
		Pod:    &Suspect{Name: e.pods[i].Name},
		Advice: "Compare the pods' requests, selectors and tolerations with the nodes. Free chips of a node may also lie in different areas or super pods.",
	}
}

func (e *evidence) incompleteTable() *diagnosis {
	if summary := e.job.Status.RankTable; e.awaitsTable() && summary.State == v1.RankTableCompleted {
		return &diagnosis{
			Cause: CauseRankTable, Summary: "has a rank table that cannot be delivered", Details: []string{summary.DeliveryError},
			Advice: "Remove that obstacle, or have spec.rankTable put the table into the pods.",
		}
	}
	if e.table == nil {
		return nil
	}
	// These pass by themselves, or are another diagnosis's to explain.
	passing := []string{ranktable.ReasonPodMissing, ranktable.ReasonPodTerminating, ranktable.ReasonPodNotScheduled, ranktable.ReasonPodIPMissing, ranktable.ReasonPodFailed}
	awaited := slices.DeleteFunc(slices.Clone(e.table.WaitingFor), func(a v1.AwaitedPod) bool { return slices.Contains(passing, a.Reason) })
	if len(awaited) == 0 {
		return nil
	}
	found := &diagnosis{
		Cause: CauseRankTable, Summary: "has no rank table, because of what its pods report", Pod: &Suspect{Name: awaited[0].Pod, Reason: awaited[0].Reason},
		Advice: "Repair what is named, as with hccn_tool on the node, and delete the pod: its annotations are written only once.",
	}
	if awaited[0].Reason == ranktable.ReasonDevicesNotReported {
		found.Cause, found.Summary = CauseDeviceAnnotation, "has no rank table, because a pod lacks its device annotation"
		found.Advice = "The device plugin writes it within seconds. If it does not, read its log on that node."
	}
	if i := slices.IndexFunc(e.pods, func(pod *corev1.Pod) bool { return pod.Name == awaited[0].Pod }); i >= 0 {
		found.Pod.Node = e.pods[i].Spec.NodeName
	}
	for _, pod := range awaited {
		found.Details = append(found.Details, pod.Pod+": "+pod.Message)
	}
	return found
}

package cli

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// roomWith has a node of 8 NPUs for each number of free ones.
func roomWith(free ...int64) *room {
	r := &room{taken: map[nodeResource]int64{}}
	for i, count := range free {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}, Status: corev1.NodeStatus{
			Capacity:    fixture.NPUs(ascend.Resource910, 8).Requests,
			Allocatable: fixture.NPUs(ascend.Resource910, 8).Requests,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		r.nodes = append(r.nodes, node)
		r.take(&corev1.Pod{Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Resources: fixture.NPUs(ascend.Resource910, 8-count)}}}})
	}
	return r
}

func TestExplain(t *testing.T) {
	held := func(reason, message string, room *room) func(*evidence) {
		return func(e *evidence) {
			e.job.Status.Conditions, e.room = []v1.JobCondition{{Type: v1.JobCreated, Reason: reason, Message: message}}, room
		}
	}
	unplaced := func(room *room, more ...func(*evidence)) func(*evidence) {
		return func(e *evidence) {
			e.pods, e.room = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}}}, room
			for _, change := range more {
				change(e)
			}
		}
	}
	stuck := func(container, reason string, last *corev1.ContainerStateTerminated) func(*evidence) {
		return func(e *evidence) {
			e.table = &v1.RankTableStatus{WaitingFor: []v1.AwaitedPod{{Pod: "j-master-0", Reason: ranktable.ReasonDeviceIPUnreadable, Message: "the address -1"}}}
			e.pods = []*corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}, Spec: corev1.PodSpec{NodeName: "node-0"},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
					Name: container, Image: "train:1", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
					LastTerminationState: corev1.ContainerState{Terminated: last},
				}}},
			}}
		}
	}
	ended := func(state v1.JobConditionType, message string) func(*evidence) {
		return func(e *evidence) {
			e.job.Status.Conditions = []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue, Message: message}}
		}
	}
	withDeadChip := func(e *evidence) {
		e.room.nodes[0].Status.Allocatable = fixture.NPUs(ascend.Resource910, 7).Requests
		e.deadChips = lifecycle.DeadChips{"node-0": {{Name: "Ascend910-3", ID: 3}}}
	}
	inQueue := func(capability, allocated int64) func(*evidence) {
		return func(e *evidence) {
			e.queue = &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
			e.queue.Spec.Capability = fixture.NPUs(ascend.Resource910, capability).Requests
			e.queue.Status.Allocated = fixture.NPUs(ascend.Resource910, allocated).Requests
		}
	}
	restarting := func(reason, message string) func(*evidence) {
		return func(e *evidence) {
			e.job.Status.WaitingFor = message
			e.job.Status.Conditions = []v1.JobCondition{
				{Type: v1.JobCreated, Reason: reason, Message: message}, {Type: v1.JobRestarting, Status: corev1.ConditionTrue},
			}
		}
	}
	saying := func(words string) func(*evidence) { return func(e *evidence) { e.job.Status.WaitingFor = words } }
	runs := func(change func(*evidence)) func(*evidence) {
		return func(e *evidence) {
			ended(v1.JobRunning, "")(e)
			e.job.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{"Master": {Active: 1}, "Worker": {Active: 1}}
			for i, name := range []string{"j-master-0", "j-worker-0"} {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: e.job.Spec.ReplicaSpecs["Worker"].Template.Spec}
				fixture.Run(pod, i)
				e.pods = append(e.pods, pod)
			}
			change(e)
		}
	}
	because := func(reason v1.WaitingReason, arrange func(*evidence)) func(*evidence) {
		return func(e *evidence) {
			arrange(e)
			e.job.Status.WaitingReason = reason
		}
	}
	const pending = ascend.ReasonPodGroupPending

	for name, test := range map[string]struct {
		arrange func(*evidence)
		cause   Cause
		words   string
	}{
		"closed queue":    {because(v1.WaitingQueueNotOpen, held(pending, `the queue "default" is Closed`, roomWith(0))), CauseQueue, "is Closed"},
		"its turn":        {held(pending, "waiting", roomWith(8, 8)), CauseQueue, `waits in the queue "default"`},
		"queue quota":     {because(v1.WaitingQueueQuota, held(pending, "Volcano: queue resource quota insufficient", nil)), CauseQuota, "kubectl get queue default"},
		"namespace quota": {because(v1.WaitingResourceQuota, held(ascend.ReasonPodFailed, "forbidden: exceeded quota: q", nil)), CauseQuota, "describe resourcequota"},
		"webhook":         {held(ascend.ReasonPodFailed, "denied by policy", nil), CauseRefused, "denied by policy"},
		"busy cluster":    {held(pending, "overused", roomWith(8, 7)), CauseCapacity, "needs 16 more huawei.com/Ascend910; the nodes that it can use have 15 free, of 16"},
		"small cluster":   {held(pending, "overused", roomWith(8)), CauseCapacity, "Waiting will not do"},
		"fragmentation":   {unplaced(roomWith(8, 6, 6)), CauseFragmentation, "only 1 of its 2 waiting pods fit"},
		"cordoned node":   {unplaced(roomWith(8, 8), func(e *evidence) { e.room.nodes[0].Spec.Unschedulable = true }), CauseCapacity, "8 free, of 8"},
		"tainted node": {unplaced(roomWith(8, 8), func(e *evidence) {
			e.room.nodes[0].Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
		}), CauseCapacity, "8 free, of 8"},
		"enough NPUs":      {unplaced(roomWith(8, 8)), CauseUnschedulable, "given no node"},
		"nodes unreadable": {unplaced(nil), CauseUnschedulable, "given no node"},
		"wrong selector":   {unplaced(roomWith(8, 8), func(e *evidence) { fixture.Accelerator("half")(e.job) }), CauseUnschedulable, "{accelerator-type=half}"},
		"image":            {stuck("ascend", "ImagePullBackOff", nil), CauseImagePull, "cannot pull the image train:1"},
		"missing Secret":   {stuck("ascend", "CreateContainerConfigError", nil), CauseContainer, "cannot start"},
		"crash loop":       {stuck("ascend", "CrashLoopBackOff", &corev1.ContainerStateTerminated{ExitCode: 127}), CauseContainer, "could not be started"},
		"agent gave up":    {stuck(ascend.AgentContainer, "CrashLoopBackOff", &corev1.ContainerStateTerminated{ExitCode: 1}), CauseRankTable, "the address -1"},
		"deadline":         {ended(v1.JobFailed, "longer than its deadline"), CauseJobFailed, "its deadline"},
		"cleaned up": {func(e *evidence) {
			ended(v1.JobFailed, "pod j-worker-0 failed")(e)
			e.job.Status.Attempts = []v1.Attempt{{Cause: v1.Cause{Type: v1.CausePodFailed, Pod: "j-worker-0", Container: "ascend", ExitCode: 137, Reason: "OOMKilled"}}}
		}, CausePodFailed, "Raise its memory limit"},
		"a dead chip makes it too large":          {unplaced(roomWith(8, 8), withDeadChip), CauseDeviceFault, "1 dead chip: Ascend910-3 on node-0"},
		"a dead chip breaks up a node":            {unplaced(roomWith(8, 8, 4), withDeadChip), CauseDeviceFault, "but for dead chips"},
		"a restart finds no room for a dead chip": {unplaced(roomWith(8, 8), withDeadChip, restarting(pending, "overused")), CauseDeviceFault, "Ascend910-3"},
		"a restart waits for quota":               {because(v1.WaitingResourceQuota, restarting(ascend.ReasonPodFailed, "exceeded quota: q")), CauseQuota, "describe resourcequota"},
		"a dead chip is not enough":               {unplaced(roomWith(8), withDeadChip), CauseCapacity, "Ascend910-3 on node-0"},
		"outgrown its queue":                      {unplaced(roomWith(8, 8), inQueue(8, 0)), CauseQuota, `larger than the capability of the queue "team"`},
		"its queue is full":                       {unplaced(roomWith(8, 8), inQueue(16, 8)), CauseQuota, `what is left of the queue "team"`},
		"its queue has room":                      {unplaced(roomWith(8, 8), inQueue(24, 8)), CauseUnschedulable, "given no node"},
		"invalid":                                 {unplaced(roomWith(8, 0), because(v1.WaitingRejected, saying("Volcano: JobValidateFailed: bad sp-block"))), CauseInvalid, "JobValidateFailed: bad sp-block"},
		"runs on a dead chip": {runs(func(e *evidence) { e.deadChips = lifecycle.DeadChips{"node-1": {{Name: "Ascend910-3", ID: 3}}} }),
			CauseDeviceFault, "j-worker-0 lost a chip on node-1"},
		"the same, to a user who may not read reports": {runs(saying("pod j-worker-0 lost a chip")), CauseHeld, "lost a chip"},
		"the leader has finished":                      {runs(func(e *evidence) { fixture.Exit(e.pods[0], 0) }), CauseHeld, "delete the job"},
		"a lost node":                                  {runs(func(e *evidence) { fixture.Disrupt(e.pods[1], "DeletionByTaintManager", time.Time{}) }), CauseNodeLost, "--force"},
		"a split super pod": {runs(func(e *evidence) {
			e.job.Status.RankTable = &v1.RankTableSummary{State: v1.RankTableCompleted, SplitSuperPod: "super pod 1 spans two"}
		}), CauseSuperPodSplit, "super pod 1 spans two"},
		"failed for a chip": {func(e *evidence) {
			ended(v1.JobFailed, "pod j-worker-0 lost a chip")(e)
			e.job.Status.Attempts = []v1.Attempt{{Cause: v1.Cause{Type: v1.CauseDeviceFault, Pod: "j-worker-0", Node: "node-1"}}}
		}, CausePodFailed, "chip on node-1 repaired"},
		"just submitted": {func(*evidence) {}, CauseStarting, "is not running yet"},
	} {
		t.Run(name, func(t *testing.T) {
			e := evidence{job: fixture.Job(fixture.Size(1, 8)), podsKnown: true}
			test.arrange(&e)
			answer := e.explain()
			var text page
			answer.describe(&text)
			assert.Equal(t, test.cause, answer.Cause)
			assert.Contains(t, text.String(), test.words)
			assert.NotEmpty(t, answer.Advice)
		})
	}
}

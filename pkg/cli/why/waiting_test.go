package why

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

type step func(*scene)

// waitingScene has three empty nodes of 8 NPUs and 16 CPUs. Its job of two such pods waits for admission.
func waitingScene(steps ...step) *scene {
	s := newScene(fixture.Job(fixture.Size(1, 8)))
	s.job.Namespace = "team"
	s.job.Status.Conditions = []v1.JobCondition{{Type: v1.JobCreated, Reason: ascend.ReasonPodGroupPending}}
	s.objects = nodesWithFree(8, 8, 8)
	for i := range 3 {
		s.node(i).Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("16")
		s.node(i).Status.Allocatable[corev1.ResourceMemory] = resource.MustParse("64Gi")
	}
	for _, arrange := range steps {
		arrange(s)
	}
	return s
}

func with(options ...fixture.Option) step {
	return func(s *scene) {
		for _, option := range options {
			option(s.job)
		}
	}
}

func asksFor(name corev1.ResourceName, amount string) step {
	return with(fixture.Container(func(c *corev1.Container) {
		c.Resources.Requests[name] = resource.MustParse(amount)
	}))
}

func selects(key, value string, roles ...v1.ReplicaType) step {
	return with(fixture.Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{key: value} }, roles...))
}

const hungState v1.JobConditionType = "Hung"

// holds adds a job of the namespace team and the queue default, which fills some nodes.
func holds(name string, state v1.JobConditionType, nodes ...int) step {
	return func(s *scene) {
		job := inventorytest.Job("team", name, state, len(nodes), 8)
		if state == hungState {
			job = inventorytest.Job("team", name, v1.JobRunning, len(nodes), 8)
			job.Status.WaitingReason = v1.WaitingHung
		}
		s.add(job, &scheduling.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}})
		for i, node := range nodes {
			pod := inventorytest.Pod(job, fmt.Sprint("worker-", i), fmt.Sprint("node-", node), allChips...)
			pod.Annotations[ascend.AnnotationPodGroup] = name
			s.add(pod)
		}
	}
}

func lastPod(change func(*corev1.Pod)) step {
	return func(s *scene) { change(s.objects[len(s.objects)-1].(*corev1.Pod)) }
}

func capability(npus int) step {
	return func(s *scene) {
		s.queue = &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		s.queue.Spec.Capability = inventorytest.NPUs(npus)
	}
}

func refused(message string) step {
	return func(s *scene) {
		s.job.Status.Conditions = []v1.JobCondition{
			{Type: v1.JobCreated, Reason: ascend.ReasonPodFailed, Message: message},
		}
	}
}

func quota(name corev1.ResourceName, used, hard string) step {
	return func(s *scene) {
		s.quotas = append(s.quotas, corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "q"},
			Status: corev1.ResourceQuotaStatus{
				Used: corev1.ResourceList{name: resource.MustParse(used)},
				Hard: corev1.ResourceList{name: resource.MustParse(hard)},
			},
		})
	}
}

func forbid(parts ...inventory.Part) step { return func(s *scene) { s.forbidden = parts } }

const npuQuota = corev1.DefaultResourceRequestsPrefix + ascend.Resource910

var overQuota = refused("exceeded quota: q, requested: more")

type waitingCase struct {
	steps []step
	cause Cause
	text  string
}

func checkWaiting(t *testing.T, saysToWait bool, cases map[string]waitingCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			answer := waitingScene(test.steps...).explain()
			assert.Equal(t, test.cause, answer.Cause)
			assert.Contains(t, textOf(answer), test.text)
			assert.Equal(t, saysToWait, strings.Contains(answer.Advice, "Wait for"), answer.Advice)
			assert.Regexp(t, "^[A-Z`].*\\.$", answer.Advice)
		})
	}
}

func TestItDoesNotSayToWaitForWhatWillNeverFit(t *testing.T) {
	busy := holds("busy", v1.JobRunning, 0, 1, 2)
	cordonAll := func(s *scene) {
		for i := range 3 {
			s.node(i).Spec.Unschedulable = true
		}
	}
	cpuNode := func(s *scene) {
		node := inventorytest.Node("cpu-0", 0)
		node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("64")
		s.add(node)
	}
	deadChips := func(s *scene) {
		for i := range 2 {
			s.node(i).Status.Allocatable[ascend.Resource910] = resource.MustParse("7")
			s.add(inventorytest.Report(s.node(i).Name, 3))
		}
	}
	checkWaiting(t, false, map[string]waitingCase{
		"other chips": {
			[]step{with(fixture.Resource(ascend.Resource310P, 1))}, CauseCapacity, "Ascend310P, which no node has",
		},
		"misspelled": {
			[]step{busy, asksFor("huawei.com/ascend910", "8")}, CauseCapacity, "the nodes have huawei.com/Ascend910",
		},
		"CPUs of a pod":   {[]step{busy, asksFor("cpu", "17")}, CauseCapacity, "17 cpu; the largest node"},
		"memory of a pod": {[]step{busy, asksFor("memory", "1Ti")}, CauseCapacity, "that it can use has 64Gi"},
		"NPUs of a pod":   {[]step{with(fixture.Size(0, 16))}, CauseCapacity, "larger than any node"},
		"no node has both": {
			[]step{cpuNode, asksFor("cpu", "32")}, CauseCapacity, "no node has enough of all of them",
		},
		"CPUs of the job": {
			[]step{busy, with(fixture.Size(3, 1)), asksFor("cpu", "9")}, CauseCapacity, "hold 3 of its 4 waiting pods",
		},
		"NPUs of the job": {[]step{busy, with(fixture.Size(3, 8))}, CauseCapacity, "more NPUs than its nodes have"},
		"awkward pods":    {[]step{with(fixture.Size(3, 5))}, CauseFragmentation, "even on empty nodes"},
		"selector":        {[]step{busy, selects("pool", "x")}, CauseUnschedulable, "selects no node"},
		"cordons":         {[]step{cordonAll}, CauseCapacity, "it cannot use 3 nodes cordoned"},
		"cordons on the nodes with NPUs": {
			[]step{cordonAll, cpuNode}, CauseCapacity, "which only nodes that it cannot use have",
		},
		"dead chips": {[]step{deadChips, holds("busy", v1.JobRunning, 2)}, CauseDeviceFault, "Waiting will not help"},
		"capability": {[]step{busy, capability(8)}, CauseQuota, "larger than the capability"},
		"a full queue, and a pod that is too large": {
			[]step{busy, capability(24), asksFor("cpu", "17")}, CauseCapacity, "larger than any node",
		},
		"a full queue that is closed": {[]step{busy, capability(24), func(s *scene) {
			s.queue.Status.State = scheduling.QueueStateClosed
		}}, CauseQueue, "has no open queue"},
		"hard limit": {[]step{overQuota, quota(npuQuota, "8", "8")}, CauseQuota, "larger than a ResourceQuota"},
		"hard limit, before admission": {
			[]step{busy, asksFor("cpu", "2"), quota("cpu", "0", "3")}, CauseQuota, `of the quota "q" is 3`,
		},
		"a quota needs requests": {[]step{refused("failed quota: q: must specify cpu")}, CauseQuota, "LimitRange"},
		"an elastic job": {
			[]step{with(fixture.Size(3, 8), fixture.Elastic(1, 60))}, CauseCapacity,
			"shrinks by itself, down to 1 Worker",
		},
		"only the nodes can be read": {
			[]step{forbid(inventory.Pods, inventory.Jobs), with(fixture.Size(3, 8))}, CauseCapacity, "at most 24 free",
		},
	})
}

func TestItDoesNotSayToWaitForHoldersThatStay(t *testing.T) {
	const remove, suspend = "Run `kubectl acjob delete -n team old`.", "Run `kubectl acjob suspend -n team stuck`."
	failed, busy := holds("old", v1.JobFailed, 0, 1), holds("busy", v1.JobRunning, 2)
	service := lastPod(func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "StatefulSet" })
	static := lastPod(func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Node" })
	checkWaiting(t, false, map[string]waitingCase{
		"finished": {[]step{failed, busy}, CauseCapacity, "finished or hung jobs hold what it needs. " + remove + "\n"},
		"hung":     {[]step{holds("stuck", hungState, 0, 1)}, CauseCapacity, suspend},
		"finished and running": {
			[]step{failed, busy, with(fixture.Size(2, 8))}, CauseCapacity, "also needs a part of what other",
		},
		"either would do": {
			[]step{holds("old", v1.JobSucceeded, 0), busy}, CauseCapacity, "hung jobs are gone. " + remove,
		},
		"services": {
			[]step{holds("a", v1.JobRunning, 0), service, holds("b", v1.JobRunning, 1), service}, CauseCapacity,
			"`kubectl -n team scale statefulset a --replicas=0`",
		},
		"static pods": {
			[]step{holds("a", v1.JobRunning, 0), static, holds("b", v1.JobRunning, 1), static}, CauseCapacity,
			"StaticPod team/a-worker-0 holds 8 NPUs\n",
		},
		"in its queue": {[]step{holds("stuck", hungState, 0), capability(16)}, CauseQuota, suspend},
		"in its quota": {
			[]step{holds("old", v1.JobFailed, 0), overQuota, quota(npuQuota, "8", "16")}, CauseQuota,
			"hold what it needs. " + remove,
		},
		"in a quota of pods": {
			[]step{holds("old", v1.JobFailed, 0), overQuota, quota("pods", "1", "2")}, CauseQuota, remove,
		},
		"a full queue, and finished jobs on the nodes": {[]step{failed, func(s *scene) {
			s.objects[4].(*scheduling.PodGroup).Spec.Queue = "another"
		}, busy, capability(16)}, CauseCapacity, remove},
		"the nodes cannot be read": {[]step{failed, forbid(inventory.Nodes)}, CauseQueue, "may need. " + remove},
		"the jobs cannot be read": {
			[]step{holds("busy", v1.JobRunning, 0, 1), forbid(inventory.Jobs)}, CauseCapacity,
			"It is not known whether",
		},
	})
}

func TestItSaysToStopNoMoreJobsThanNeeded(t *testing.T) {
	const remove, suspend = "`kubectl acjob delete -n team old`", "`kubectl acjob suspend -n team stuck`"
	failed, hung := holds("old", v1.JobFailed, 0), holds("stuck", hungState, 1)
	busy := holds("busy", v1.JobRunning, 2)
	checkWaiting(t, false, map[string]waitingCase{
		"one is enough": {[]step{failed, hung}, CauseCapacity, "Run " + remove + ".\n"},
		"one is enough, and so is waiting": {
			[]step{failed, hung, busy, with(fixture.Size(0, 8))}, CauseCapacity, "Run " + remove + ".\n",
		},
		"both are needed": {[]step{failed, hung, busy}, CauseCapacity, "Run " + remove + ", " + suspend + ".\n"},
		"both are too few": {
			[]step{failed, hung, busy, with(fixture.Size(2, 8))}, CauseCapacity, suspend + ". It also needs",
		},
		"in its quota": {
			[]step{failed, hung, with(fixture.Size(0, 8)), overQuota, quota(npuQuota, "16", "16")}, CauseQuota,
			"Run " + remove + ".\n",
		},
	})
}

func TestItSaysToWaitForRunningJobs(t *testing.T) {
	busy := holds("busy", v1.JobRunning, 0, 1)
	const named = "team/busy holds 16 NPUs: `kubectl acjob suspend -n team busy`"
	terminating := lastPod(func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} })
	checkWaiting(t, true, map[string]waitingCase{
		"on its nodes": {[]step{busy}, CauseCapacity, named},
		"in its queue": {[]step{busy, capability(24)}, CauseQuota, named},
		"in its quota": {[]step{busy, overQuota, quota(npuQuota, "16", "24")}, CauseQuota, named},
		"a finished job is being removed": {
			[]step{holds("old", v1.JobFailed, 0), terminating, with(fixture.Size(2, 8))}, CauseCapacity,
			"team/old (terminating) holds 8 NPUs\n",
		},
		"it can start with fewer pods": {[]step{busy, with(fixture.Size(9, 8),
			fixture.Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)}))}, CauseCapacity, "needs 16 more"},
		"its Workers have the narrower selector": {
			[]step{busy, selects(corev1.LabelHostname, "node-0", v1.ReplicaTypeWorker)}, CauseCapacity, named,
		},
		"the sandbox assumes hardware labels": {[]step{busy, selects("host-arch", "huawei-arm"), func(s *scene) {
			for i := range 3 {
				s.node(i).Labels[ascend.LabelSimulatedHardware] = "generic"
			}
		}}, CauseCapacity, named},
	})
}

func TestHoldersAreThoseOnItsNodesWithTheIdleOnesFirst(t *testing.T) {
	answer := waitingScene(func(s *scene) {
		s.add(inventorytest.Node("node-3", 8), inventorytest.Node("node-4", 8), inventorytest.Node("node-5", 8))
		s.node(5).Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
	},
		holds("a-busy", v1.JobRunning, 0, 1), holds("b-stuck", hungState, 2), holds("c-old", v1.JobFailed, 3, 5),
		holds("d-small", v1.JobRunning, 4),
	).explain()
	var holders []string
	for _, h := range answer.Holders {
		holders = append(holders, fmt.Sprint(h.Name, ":", h.Mark, ":", h.NPUs))
	}
	assert.Equal(t, []string{"c-old:failed:8", "b-stuck:hung:8", "a-busy::16", "d-small::8"}, holders)
	assert.Contains(t, answer.Details, "it cannot use 1 node with the taint theirs")
}

func TestItNamesTheNodesWhoseChipsAreUnknown(t *testing.T) {
	const line = "it is not known whether it can use the NPUs of node-2; `kubectl acjob nodes` says why"
	garbled := func(s *scene) {
		report := inventorytest.Report("node-2")
		report.Data[ascend.DeviceReportKey] = "{"
		s.add(report)
	}
	busy := holds("busy", v1.JobRunning, 0, 1)
	assert.Contains(t, waitingScene(garbled).explain().Details, line)
	assert.Contains(t, waitingScene(busy, garbled).explain().Details, line)
	assert.NotContains(t, waitingScene(busy).explain().Details, line)
	assert.NotContains(t, waitingScene(garbled, selects(corev1.LabelHostname, "node-0")).explain().Details, line)
}

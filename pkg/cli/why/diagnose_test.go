package why

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestSucceededPodsDoNotCountAsRunning(t *testing.T) {
	s := newScene(fixture.Job(fixture.Size(2, 8)))
	s.job.Status.Conditions = []v1.JobCondition{{Type: v1.JobRunning, Status: corev1.ConditionTrue}}
	s.job.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{
		"Master": {Active: 1},
		"Worker": {Active: 1, Succeeded: 1},
	}
	answer := s.explain()
	assert.Equal(t, CauseNone, answer.Cause)
	assert.Equal(t, "is running, with 2 pods", answer.Summary)
	assert.Equal(t, []string{"1 of its 3 pods succeeded"}, answer.Details)
}

func TestPodsThatAreCleanedUpAreNotCalledLeftRunning(t *testing.T) {
	for policy, want := range map[v1.CleanPodPolicy]string{
		v1.CleanPodPolicyNone:    "pods that it has left running still hold 8 NPUs",
		v1.CleanPodPolicyRunning: "pods that are being stopped still hold 8 NPUs",
	} {
		s := newScene(fixture.Job())
		s.job.Spec.RunPolicy.CleanPodPolicy = policy
		s.job.Status.Conditions = []v1.JobCondition{{Type: v1.JobFailed, Status: corev1.ConditionTrue}}
		s.job.Status.HeldNPUs = 8
		assert.Contains(t, s.explain().Details, want)
	}
}

func TestExplain(t *testing.T) {
	blockedBy := func(reason, message string, capacity []runtime.Object) func(*scene) {
		return func(s *scene) {
			s.job.Status.Conditions = []v1.JobCondition{{Type: v1.JobCreated, Reason: reason, Message: message}}
			s.objects = capacity
		}
	}
	withUnscheduledPod := func(capacity []runtime.Object, more ...func(*scene)) func(*scene) {
		return func(s *scene) {
			s.pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}}}
			s.objects = capacity
			for _, change := range more {
				change(s)
			}
		}
	}
	stuck := func(container, reason string, last *corev1.ContainerStateTerminated) func(*scene) {
		return func(s *scene) {
			s.table = &v1.RankTableStatus{
				WaitingFor: []v1.AwaitedPod{{
					Pod:     "j-master-0",
					Reason:  ranktable.ReasonDeviceIPUnreadable,
					Message: "the address -1",
				}},
			}
			s.pods = []*corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}, Spec: corev1.PodSpec{NodeName: "node-0"},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
					Name:                 container,
					Image:                "train:1",
					State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
					LastTerminationState: corev1.ContainerState{Terminated: last},
				}}},
			}}
		}
	}
	ended := func(state v1.JobConditionType, message string) func(*scene) {
		return func(s *scene) {
			s.job.Status.Conditions = []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue, Message: message}}
		}
	}
	withDeadChip := func(s *scene) {
		s.node(0).Status.Allocatable = fixture.NPUs(ascend.Resource910, 7).Requests
		s.add(inventorytest.Report("node-0", 3))
	}
	inQueue := func(capability, allocated int64) func(*scene) {
		return func(s *scene) {
			fixture.Scheduling(v1.SchedulingPolicy{Queue: "team"})(s.job)
			s.forbidden = []inventory.Part{inventory.PodGroups} // So the use comes from the queue's status.
			s.queue = &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
			s.queue.Spec.Capability = fixture.NPUs(ascend.Resource910, capability).Requests
			s.queue.Status.Allocated = fixture.NPUs(ascend.Resource910, allocated).Requests
		}
	}
	restarting := func(reason, message string) func(*scene) {
		return func(s *scene) {
			s.job.Status.WaitingFor = message
			s.job.Status.Conditions = []v1.JobCondition{
				{Type: v1.JobCreated, Reason: reason, Message: message},
				{Type: v1.JobRestarting, Status: corev1.ConditionTrue},
			}
		}
	}
	waitingFor := func(message string) func(*scene) {
		return func(s *scene) { s.job.Status.WaitingFor = message }
	}
	runs := func(change func(*scene)) func(*scene) {
		return func(s *scene) {
			ended(v1.JobRunning, "")(s)
			s.job.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{
				"Master": {Active: 1},
				"Worker": {Active: 1},
			}
			for i, name := range []string{"j-master-0", "j-worker-0"} {
				pod := &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Name: name},
					Spec:       s.job.Spec.ReplicaSpecs["Worker"].Template.Spec,
				}
				fixture.Run(pod, i)
				s.pods = append(s.pods, pod)
			}
			change(s)
		}
	}
	because := func(reason v1.WaitingReason, arrange func(*scene)) func(*scene) {
		return func(s *scene) {
			arrange(s)
			s.job.Status.WaitingReason = reason
		}
	}
	const pending = ascend.ReasonPodGroupPending

	for name, test := range map[string]struct {
		arrange  func(*scene)
		cause    Cause
		fragment string
	}{
		"closed queue": {
			because(v1.WaitingQueueNotOpen, blockedBy(pending, `the queue "default" is Closed`, nodesWithFree(0))),
			CauseQueue, "is Closed",
		},
		"its turn": {
			blockedBy(pending, "waiting", nodesWithFree(8, 8)), CauseQueue, `waits in the queue "default"`,
		},
		"queue quota": {
			because(v1.WaitingQueueQuota, blockedBy(pending, "Volcano: queue resource quota insufficient", nil)),
			CauseQuota, "kubectl get queue default",
		},
		"namespace quota": {
			because(v1.WaitingResourceQuota, blockedBy(ascend.ReasonPodFailed, "forbidden: exceeded quota: q", nil)),
			CauseQuota, "describe resourcequota",
		},
		"webhook": {
			blockedBy(ascend.ReasonPodFailed, "denied by policy", nil), CauseRefused, "denied by policy",
		},
		"busy cluster": {
			blockedBy(pending, "overused", nodesWithFree(8, 7)), CauseCapacity,
			"needs 16 more huawei.com/Ascend910; the nodes that it can use have 15 free, of 16",
		},
		"small cluster": {blockedBy(pending, "overused", nodesWithFree(8)), CauseCapacity, "Waiting will not help"},
		"fragmentation": {
			withUnscheduledPod(nodesWithFree(8, 6, 6)), CauseFragmentation, "only 1 of its 2 waiting pods fit",
		},
		"cordoned node": {
			withUnscheduledPod(nodesWithFree(8, 8), func(s *scene) {
				s.node(0).Spec.Unschedulable = true
			}),
			CauseCapacity, "8 free, of 8",
		},
		"tainted node": {withUnscheduledPod(nodesWithFree(8, 8), func(s *scene) {
			s.node(0).Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
		}), CauseCapacity, "8 free, of 8"},
		"enough NPUs":      {withUnscheduledPod(nodesWithFree(8, 8)), CauseUnschedulable, "given no node"},
		"nodes unreadable": {withUnscheduledPod(nil), CauseUnschedulable, "given no node"},
		"wrong selector": {
			withUnscheduledPod(nodesWithFree(8, 8), func(s *scene) { fixture.Accelerator("half")(s.job) }),
			CauseUnschedulable, "{accelerator-type=half}",
		},
		"image":          {stuck("ascend", "ImagePullBackOff", nil), CauseImagePull, "cannot pull the image train:1"},
		"missing Secret": {stuck("ascend", "CreateContainerConfigError", nil), CauseContainer, "cannot start"},
		"crash loop": {
			stuck("ascend", "CrashLoopBackOff", &corev1.ContainerStateTerminated{ExitCode: 127}), CauseContainer,
			"could not be started",
		},
		"agent gave up": {
			stuck(ascend.AgentContainer, "CrashLoopBackOff", &corev1.ContainerStateTerminated{ExitCode: 1}),
			CauseRankTable, "the address -1",
		},
		"deadline": {ended(v1.JobFailed, "longer than its deadline"), CauseJobFailed, "its deadline"},
		"cleaned up": {func(s *scene) {
			ended(v1.JobFailed, "pod j-worker-0 failed")(s)
			s.job.Status.Attempts = []v1.Attempt{{
				Cause: v1.Cause{
					Type:      v1.CausePodFailed,
					Pod:       "j-worker-0",
					Container: "ascend",
					ExitCode:  137,
					Reason:    "OOMKilled",
				},
			}}
		}, CausePodFailed, "Raise its memory limit"},
		"a dead chip makes it too large": {
			withUnscheduledPod(nodesWithFree(8, 8), withDeadChip), CauseDeviceFault,
			"1 dead chip: Ascend910-3 on node-0",
		},
		"a dead chip breaks up a node": {
			withUnscheduledPod(nodesWithFree(8, 8, 4), withDeadChip), CauseDeviceFault, "only because of dead chips",
		},
		"a restart finds no room for a dead chip": {
			withUnscheduledPod(nodesWithFree(8, 8), withDeadChip, restarting(pending, "overused")), CauseDeviceFault,
			"Ascend910-3",
		},
		"a restart waits for quota": {
			because(v1.WaitingResourceQuota, restarting(ascend.ReasonPodFailed, "exceeded quota: q")), CauseQuota,
			"describe resourcequota",
		},
		"a dead chip is not enough": {
			withUnscheduledPod(nodesWithFree(8), withDeadChip), CauseCapacity, "Ascend910-3 on node-0",
		},
		"outgrown its queue": {
			withUnscheduledPod(nodesWithFree(8, 8), inQueue(8, 0)), CauseQuota,
			`larger than the capability of the queue "team"`,
		},
		"its queue is full": {
			withUnscheduledPod(nodesWithFree(8, 8), inQueue(16, 8)), CauseQuota, `what is left of the queue "team"`,
		},
		"its queue has room": {
			withUnscheduledPod(nodesWithFree(8, 8), inQueue(24, 8)), CauseUnschedulable, "given no node",
		},
		"invalid": {
			withUnscheduledPod(nodesWithFree(8, 0),
				because(v1.WaitingRejected, waitingFor("Volcano: JobValidateFailed: bad sp-block"))),
			CauseInvalid, "JobValidateFailed: bad sp-block",
		},
		"runs on a dead chip": {runs(func(s *scene) {
			s.add(inventorytest.Report("node-1", 3))
		}), CauseDeviceFault, "j-worker-0 lost a chip on node-1"},
		"the same, to a user who may not read reports": {
			runs(waitingFor("pod j-worker-0 lost a chip")), CauseHeld, "lost a chip",
		},
		"the leader has finished": {
			runs(func(s *scene) { fixture.Exit(s.pods[0], 0) }), CauseHeld, "delete the job",
		},
		"a lost node": {
			runs(func(s *scene) { fixture.Disrupt(s.pods[1], "DeletionByTaintManager", time.Time{}) }),
			CauseNodeLost, "--force",
		},
		"a split super pod": {runs(func(s *scene) {
			s.job.Status.RankTable = &v1.RankTableSummary{
				State:         v1.RankTableCompleted,
				SplitSuperPod: "super pod 1 spans two",
			}
		}), CauseSuperPodSplit, "super pod 1 spans two"},
		"failed for a chip": {func(s *scene) {
			ended(v1.JobFailed, "pod j-worker-0 lost a chip")(s)
			s.job.Status.Attempts = []v1.Attempt{{
				Cause: v1.Cause{Type: v1.CauseDeviceFault, Pod: "j-worker-0", Node: "node-1"},
			}}
		}, CausePodFailed, "chip on node-1 repaired"},
		"a back-off while the PodGroup is pending": {func(s *scene) {
			because(v1.WaitingBackOff, restarting(ascend.ReasonPodGroupPending, "waiting"))(s)
			s.job.Status.WaitingFor = "a back-off of 1m0s"
		}, CauseRestarting, "a back-off of 1m0s"},
		"an older server, and a missing queue": {func(s *scene) {
			blockedBy(pending, "in other words", nodesWithFree(0))(s)
			s.queueMissing = true
		}, CauseQueue, "has no open queue"},
		"an older server, and a closed queue": {func(s *scene) {
			blockedBy(pending, "in other words", nodesWithFree(0))(s)
			s.queue = &scheduling.Queue{Status: scheduling.QueueStatus{State: scheduling.QueueStateClosed}}
		}, CauseQueue, "has no open queue"},
		"an older server, and a restart that waits for quota": {
			restarting(ascend.ReasonPodFailed, "exceeded quota: q"), CauseQuota, "exceeded quota: q",
		},
		"an older server, and a restart that waits for an old pod": {func(s *scene) {
			restarting(pending, "pod j-master-0 is terminating")(s)
			s.pods = []*corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Name: "j-master-0", DeletionTimestamp: &metav1.Time{}},
			}}
		}, CauseRestarting, "j-master-0 is terminating"},
		"just submitted": {func(*scene) {}, CauseStarting, "is not running yet"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(fixture.Job(fixture.Size(1, 8)))
			test.arrange(s)
			answer := s.explain()
			var text output.Page
			answer.Describe(&text)
			assert.Equal(t, test.cause, answer.Cause)
			assert.Contains(t, text.String(), test.fragment)
			assert.NotEmpty(t, answer.Advice)
		})
	}
}

package neighbours

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func testSuspend(t *testing.T, s *site) {
	former := s.run(2)
	s.patchJob(`{"spec": {"runPolicy": {"suspend": true}}}`)
	s.AwaitState("j", v1.JobSuspended)

	t.Log("Another job gets every one of its chips.")
	s.Create(s.job(2, 8, Named("other"), PodAnnotation(simulator.AnnotationExitCode, "0")))
	s.AwaitState("other", v1.JobSucceeded)

	s.patchJob(`{"spec": {"runPolicy": {"suspend": false}}}`)
	job, _ := s.awaitRunning(3, former)
	assert.Zero(t, job.Status.Restarts)
}

func testScale(t *testing.T, s *site) {
	pods := s.run(1)
	s.scale(2)
	_, pods = s.awaitRunning(3, pods)
	s.scale(1)
	job, _ := s.awaitRunning(2, pods)
	assert.Zero(t, job.Status.Restarts)
}

func testScaleSuperPods(t *testing.T, s *site) {
	pods := s.run(1, twoNodeSuperPods)
	s.scale(5)
	s.awaitRunning(6, pods)
	assert.Len(t, s.table(t).SuperPods, 3)
}

// awaitProbe waits until a probe other than the last has a pod, and returns the UID of that pod.
func (s *site) awaitProbe(last types.UID) (uid types.UID) {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		pods := s.ListPods(t)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
			return strings.HasPrefix(pod.Name, "j-probe-") && pod.UID != last
		})
		require.GreaterOrEqual(t, i, 0, "there is no new probe")
		uid = pods[i].UID
	})
	return uid
}

func testElastic(t *testing.T, s *site) {
	pods := s.run(2, Elastic(1, 1), noCountedRestart)
	node := pods[2].Spec.NodeName
	s.annotateNode(node, simulator.AnnotationChipFault, "3")
	job, pods := s.awaitRunning(2, pods)
	assert.Equal(t, ptr.To[int32](1), job.Status.Workers)

	s.awaitProbe("")
	s.heal(node)
	job, _ = s.awaitRunning(3, pods)
	assert.Zero(t, job.Status.Restarts)
}

func testElasticSuperPods(t *testing.T, s *site) {
	// With one node out of each super pod, the loss of another costs a whole logical super pod.
	s.reserve(true, s.nodes[0], s.nodes[superPodSize])
	pods := s.run(3, twoNodeSuperPods, Elastic(1, 1), noCountedRestart)
	node := pods[3].Spec.NodeName
	s.annotateNode(node, simulator.AnnotationFault, "shutdown")
	_, pods = s.awaitRunning(2, pods)

	s.heal(node)
	s.awaitRunning(4, pods)
	assert.Len(t, s.table(t).SuperPods, 2)
}

func testProbeEvictsNobody(t *testing.T, s *site) {
	// Volcano 1.9 would wait for victims on any node that Ascend's plugin rejects, as it does those of other hardware.
	var ownNodes []string
	for _, node := range s.nodes {
		ownNodes = append(ownNodes, "--node-selector="+corev1.LabelHostname+":"+node.Name)
	}
	s.real.restartScheduler(t, "enqueue, allocate, preempt, reclaim, backfill", ownNodes...)
	t.Cleanup(func() { s.real.restartScheduler(t, shippedActions) })
	s.Kubectl("create", "priorityclass", s.Name, "--value=1000000")
	urgent := []Option{
		on(s.nodes[:superPodSize]),
		Scheduling(v1.SchedulingPolicy{PriorityClass: s.Name}),
		Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = s.Name }),
	}
	pods := s.run(2, append(urgent, Elastic(1, 1), noCountedRestart)...)
	contested := s.node(pods[2].Spec.NodeName)
	s.reserve(true, contested)
	s.DeletePod(pods[2].Name)
	_, pods = s.awaitRunning(2, pods)

	t.Log("A job of low priority takes the node. Volcano may evict one of its two pods.")
	s.Create(s.job(1, 8, Named("victim"),
		on(s.nodes[superPodSize:], "Master"),
		on([]*corev1.Node{contested}, "Worker"),
		Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](1)}),
		Pod(func(pod *corev1.PodSpec) {
			pod.Tolerations = []corev1.Toleration{{Key: "reserved", Operator: corev1.TolerationOpExists}}
		})))
	s.AwaitReady("victim", 2)
	victim := s.AwaitPod("victim-worker-0", nil)
	pods = append(pods, *victim, *s.AwaitPod("victim-master-0", nil))
	s.reserve(false, contested)

	t.Log("One probe lives its whole life beside it.")
	s.awaitProbe(s.awaitProbe(s.awaitProbe("")))
	for _, pod := range pods {
		require.Equal(t, pod.UID, s.AwaitPod(pod.Name, nil).UID, "a probe has evicted %s", pod.Name)
	}

	t.Log("A real job of that priority does evict it, so a probe could have.")
	s.Create(s.job(0, 8, append(urgent, Named("urgent"), on([]*corev1.Node{contested}))...))
	s.AwaitPod(victim.Name, func(t *assert.CollectT, pod *corev1.Pod) { assert.NotEqual(t, victim.UID, pod.UID) })
}

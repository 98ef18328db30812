package neighbours

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// noCountedRestart fails the job if a fault is wrongly counted as the job's own failure.
var noCountedRestart = Policy(v1.FailurePolicy{
	MaxRestarts:               ptr.To[int32](0),
	TerminationTimeoutSeconds: ptr.To[int32](1),
})

var defaultPolicy = Policy(v1.FailurePolicy{})

// faultScheduling sets that label, unless mode is empty.
func faultScheduling(mode string) Option {
	if mode == "" {
		return func(*v1.AscendJob) {}
	}
	return Label(ascend.LabelFaultScheduling, mode)
}

// awaitRecovery waits until the gang runs again without the faulty pod's node. The first attempt must have ended
// uncounted, for that cause on that node.
func (s *site) awaitRecovery(former []corev1.Pod, faulty corev1.Pod, cause v1.CauseType) {
	s.t.Helper()
	// A scheduler that has not yet heard of the fault may use the node once more.
	var job *v1.AscendJob
	for onFaultyNode := true; onFaultyNode; {
		job, former = s.awaitRunning(int32(len(former)), former)
		onFaultyNode = slices.Contains(nodeNames(former), faulty.Spec.NodeName)
		require.Less(s.t, len(job.Status.Attempts), 4, "the gang keeps returning to the faulty node")
	}
	assert.Zero(s.t, job.Status.Restarts)
	require.NotEmpty(s.t, job.Status.Attempts)
	for _, attempt := range job.Status.Attempts {
		assert.Equal(s.t, v1.ActionRestartUncounted, attempt.Action)
		assert.Equal(s.t, cause, attempt.Cause.Type, "%+v", attempt.Cause)
		assert.Equal(s.t, faulty.Spec.NodeName, attempt.Cause.Node, "%+v", attempt.Cause)
	}
	assert.Equal(s.t, faulty.Name, job.Status.Attempts[0].Cause.Pod)
}

// awaitRescheduleRecord waits until the plugin says that it deleted the gang for that pod's chip.
func (s *site) awaitRescheduleRecord(faulty corev1.Pod) {
	s.t.Helper()
	type reason struct{ RescheduleReason, PodName, NodeName string }
	eventually(s.t, func(t *assert.CollectT) {
		configMaps := s.Kube.CoreV1().ConfigMaps("mindx-dl")
		configMap, err := configMaps.Get(s.t.Context(), "job-reschedule-reason", metav1.GetOptions{})
		require.NoError(t, err)
		var records map[string]struct {
			RescheduleRecords []struct{ ReasonOfTask []reason }
		}
		require.NoError(t, json.Unmarshal([]byte(configMap.Data["recent-reschedule-records"]), &records))
		jobRecords := records[s.Name+"/"+faulty.Annotations[ascend.AnnotationPodGroup]].RescheduleRecords
		require.Len(t, jobRecords, 1)
		assert.Equal(t, []reason{{"CardUnhealthy", faulty.Name, faulty.Spec.NodeName}}, jobRecords[0].ReasonOfTask)
	})
}

// awaitEviction returns the message with which Volcano evicts the first of the pods. After one pod is gone, the
// controller may delete the others before Volcano does.
func (s *site) awaitEviction(pods []corev1.Pod) (message string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Timeout)
	defer cancel()
	changes, err := s.Pods.Watch(ctx, metav1.ListOptions{ResourceVersion: pods[0].ResourceVersion})
	require.NoError(s.t, err)
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return false, apierrors.FromObject(event.Object)
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionFalse &&
				condition.Reason == "Evict" {
				message = condition.Message
			}
		}
		return message != "", nil
	})
	require.NoError(s.t, err, "no pod was evicted")
	return message
}

func testChipFault(mode string) func(*testing.T, *site) {
	return func(t *testing.T, s *site) {
		pods := s.run(1, noCountedRestart, faultScheduling(mode))
		s.annotateNode(pods[1].Spec.NodeName, simulator.AnnotationChipFault, "3")
		if mode == "grace" {
			assert.Contains(t, s.awaitEviction(pods), `"npu_name":"Ascend910-3"`)
		}
		s.awaitRecovery(pods, pods[1], v1.CauseDeviceFault)
		if mode != "" {
			s.awaitRescheduleRecord(pods[1])
		}
	}
}

// A peer notices a dead chip at once. The device plugin reports it some seconds later.
func testChipFaultAndPeerCrash(policy Option) func(*testing.T, *site) {
	return func(t *testing.T, s *site) {
		pods := s.run(1, policy)
		s.crash(pods[0])
		eventually(t, func(t *assert.CollectT) {
			pod, err := s.Pods.Get(s.t.Context(), pods[0].Name, metav1.GetOptions{})
			assert.True(t, err != nil || pod.UID != pods[0].UID || pod.Status.Phase == corev1.PodFailed,
				"the Master still runs")
		})
		s.annotateNode(pods[1].Spec.NodeName, simulator.AnnotationChipFault, "3")
		s.awaitRecovery(pods, pods[1], v1.CauseDeviceFault)
	}
}

// A job written for Ascend Operator recovers like this: the plugin deletes its pods, and the controller creates them
// again.
func testChipFaultWithoutPolicy(t *testing.T, s *site) {
	former := s.run(1, faultScheduling("force"))
	s.annotateNode(former[1].Spec.NodeName, simulator.AnnotationChipFault, "0,7")
	_, pods := s.awaitRunning(2, former)
	assert.NotContains(t, nodeNames(pods), former[1].Spec.NodeName)
	s.awaitRescheduleRecord(former[1])
}

func testChipFaultInSuperPod(_ *testing.T, s *site) {
	pods := s.run(3, twoNodeSuperPods, noCountedRestart)
	s.annotateNode(pods[2].Spec.NodeName, simulator.AnnotationChipFault, "15")
	s.awaitRecovery(pods, pods[2], v1.CauseDeviceFault)
}

func testLostNode(mode string) func(*testing.T, *site) {
	return func(_ *testing.T, s *site) {
		pods := s.run(1, noCountedRestart, faultScheduling(mode))
		s.annotateNode(pods[1].Spec.NodeName, simulator.AnnotationFault, simulator.FaultLost)
		s.awaitRecovery(pods, pods[1], v1.CauseNodeLost)
	}
}

func testGangRestart(t *testing.T, s *site) {
	// The first node becomes free later, so a scheduler that forgot the earlier placement would move a rank to it.
	s.reserve(true, s.nodes[0])
	former := s.run(1, defaultPolicy)
	s.reserve(false, s.nodes[0])

	s.crash(former[1])
	job, pods := s.awaitRunning(2, former)
	assert.EqualValues(t, 1, job.Status.Restarts)
	require.Len(t, job.Status.Attempts, 1)
	assert.Equal(t, v1.CausePodFailed, job.Status.Attempts[0].Cause.Type)
	assert.Equal(t, former[1].Spec.NodeName, job.Status.Attempts[0].Cause.Node)
	assert.Equal(t, nodeNames(former), nodeNames(pods), "each rank returns to its last node")
}

func testGangRestartSoftSuperPods(t *testing.T, s *site) {
	former := s.run(3, twoNodeSuperPods, Label(ascend.LabelSuperPodAffinity, "soft"), defaultPolicy)
	s.crash(former[1])
	job, _ := s.awaitRunning(4, former)
	assert.EqualValues(t, 1, job.Status.Restarts)
	assert.Len(t, s.table(t).SuperPods, 2)
}

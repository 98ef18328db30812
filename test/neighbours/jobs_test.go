package neighbours

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// twoNodeSuperPods asks for logical super pods of two A3 nodes.
var twoNodeSuperPods = Annotation(ascend.AnnotationSuperPodBlock, "32")

func testA2(t *testing.T, s *site) {
	pods := s.run(2)
	assert.Equal(t, "1.0", s.AwaitTable("j", "").Status.Format)
	for _, pod := range pods {
		assert.NotEmpty(t, variable(&pod, "ASCEND_VISIBLE_DEVICES"), pod.Name)
		s.Annotate(pod.Name, map[string]string{simulator.AnnotationExitCode: "0"})
	}
	s.AwaitState("j", v1.JobSucceeded)
}

func testA3(t *testing.T, s *site) {
	s.run(3, twoNodeSuperPods)
	assert.Equal(t, "1.2", s.AwaitTable("j", "").Status.Format)
	assert.Len(t, s.table(t).SuperPods, 2)
}

func testA5(t *testing.T, s *site) {
	s.Create(s.job(1, 8, Resource(ascend.ResourceA5, 8),
		Annotation(ascend.AnnotationSchedulePolicy, "chip8-node8-sp"),
		Annotation(ascend.AnnotationSuperPodBlock, "16")))
	s.AwaitReady("j", 2)
	status := s.AwaitTable("j", "").Status
	assert.Equal(t, "2.0", status.Format)
	assert.EqualValues(t, 16, status.Ranks)
	assert.Empty(t, status.Warnings)
}

func test310P(_ *testing.T, s *site) {
	s.Create(s.job(1, 2, Resource(ascend.Resource310P, 2)))
	s.awaitRunning(2, nil)
}

func testMultilevel(t *testing.T, s *site) {
	pods := s.run(3,
		Annotation(ascend.AnnotationSchedulePolicy, ascend.PolicyMultilevel),
		Annotation(ascend.AnnotationAffinityConfig, "level1=2"))
	assert.Len(t, s.table(t).SuperPods, 2)

	s.scale(5)
	s.awaitRunning(6, pods)
	assert.Len(t, s.table(t).SuperPods, 3)
}

func testStaticVNPU(t *testing.T, s *site) {
	s.Create(s.job(1, 1, Resource(ascend.Resource910+"-4c", 1)))
	s.awaitRunning(2, nil)
	for _, rank := range s.table(t).ranks() {
		assert.Equal(t, "127.0.0.1", rank.ip)
	}
}

func testStaleConditions(t *testing.T, s *site) {
	hasCondition := func(t require.TestingT, reason string) bool {
		groups := s.PodGroups(t)
		require.Len(t, groups, 1)
		return slices.ContainsFunc(groups[0].Status.Conditions, func(c scheduling.PodGroupCondition) bool {
			return c.Type == scheduling.PodGroupUnschedulableType && c.Status == corev1.ConditionTrue &&
				c.Reason == reason
		})
	}
	s.reserve(true, s.nodes...)
	s.Create(s.job(1, 16, twoNodeSuperPods))
	s.AwaitWaitingFor("j", "taint")

	t.Log("There are two nodes now, but in different super pods.")
	apart := []*corev1.Node{s.nodes[0], s.nodes[superPodSize]}
	s.reserve(false, apart...)
	s.AwaitWaitingFor("j", "select super pod failed")

	s.reserve(true, apart...)
	s.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Contains(t, status.WaitingFor, "taint")
		assert.NotContains(t, status.WaitingFor, "select super pod failed")
	})

	s.reserve(false, s.nodes...)
	s.awaitRunning(2, nil)
	eventually(t, func(t *assert.CollectT) {
		assert.True(t, hasCondition(t, "BatchOrderFailed"), "the scheduler removes no condition")
	})
}

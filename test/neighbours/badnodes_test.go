package neighbours

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// The plugin sends a rank back to its node, so the first restart shows the preference that the second overrides.
func testBadNode(options ...Option) func(*testing.T, *site) {
	return func(t *testing.T, s *site) {
		pods := s.run(1, append(options, defaultPolicy)...)
		first := nodeNames(pods)
		bad := first[1]
		s.crash(pods[1])
		job, pods := s.awaitRunning(2, pods)
		require.Equal(t, first, nodeNames(pods))
		assert.Empty(t, job.Status.AvoidedNodes)

		s.crash(pods[1])
		job, pods = s.awaitRunning(2, pods)
		assert.Equal(t, []string{bad}, job.Status.AvoidedNodes)
		assert.NotContains(t, nodeNames(pods), bad)

		t.Log("The failure follows the rank.")
		s.crash(pods[1])
		job, _ = s.awaitRunning(2, pods)
		assert.Empty(t, job.Status.AvoidedNodes)
	}
}

func testBadNodeWithoutSpare(t *testing.T, s *site) {
	pods := s.run(superPodSize-1, Policy(v1.FailurePolicy{AvoidNodeAfter: new(int32(1))}))
	bad := pods[1].Spec.NodeName
	s.crash(pods[1])
	s.AwaitWaitingFor("j", "the job avoids "+bad)
	job, pods := s.awaitRunning(superPodSize, pods)
	assert.Contains(t, nodeNames(pods), bad)
	assert.Empty(t, job.Status.AvoidedNodes)
	assert.EqualValues(t, 1, job.Status.Restarts)
	assert.Len(t, job.Status.Attempts, 1)

	t.Log("The next restart does not wait for another node.")
	s.crash(pods[1])
	job, _ = s.awaitRunning(superPodSize, pods)
	assert.EqualValues(t, 1, job.Status.NodeAvoidance.Pauses)
}

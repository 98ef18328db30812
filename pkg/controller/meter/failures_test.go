package meter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

type nodes = map[string]metrics.NodeFailures

// failed ends a job's attempt now.
func (r *rig) failed(node string, cause v1.CauseType) fixture.Option {
	return func(job *v1.AscendJob) {
		job.Status.Attempts = append(job.Status.Attempts, v1.Attempt{
			Number: job.Status.Attempt, EndTime: metav1.NewTime(r.clock.Now()),
			Cause: v1.Cause{Type: cause, Node: node},
		})
		job.Status.Attempt++
	}
}

func (r *rig) nodesAfter(passed time.Duration) nodes {
	r.clock.Step(passed)
	return r.read().Nodes
}

func TestTheFirstFailureIsAnIncrease(t *testing.T) {
	r := leading()
	r.write("j", r.failed("node-1", v1.CausePodFailed))
	r.delete("j")
	assert.Equal(t, nodes{"node-1": {FailedJobs: 1}}, r.nodesAfter(lifecycle.CorrectionPeriod-time.Second))
	assert.Equal(t, nodes{"node-1": {FirstFailures: 1, FailedJobs: 1}}, r.nodesAfter(time.Second))
	assert.Equal(t, nodes{"node-1": {FirstFailures: 1, FailedJobs: 1}}, r.nodesAfter(23*time.Hour))
	assert.Empty(t, r.nodesAfter(time.Hour))
}

func TestEachFailureAndEachJobCountsOnce(t *testing.T) {
	r := leading()
	for range 3 {
		r.write("looping", r.failed("node-1", v1.CausePodFailed))
		r.nodesAfter(time.Hour)
		r.write("looping", holds(8, v1.UsageRunning))
	}
	r.write("hung", r.failed("node-1", v1.CauseHung))
	r.write("deleted", r.failed("node-2", v1.CausePodDeleted))
	r.write("preempted", r.failed("node-2", v1.CausePodDisrupted))
	r.write("lost-1", r.failed("node-3", v1.CauseNodeLost))
	r.write("lost-2", r.failed("node-3", v1.CauseNodeLost))
	assert.Equal(t, nodes{"node-1": {FirstFailures: 4, FailedJobs: 2}, "node-3": {FirstFailures: 2}},
		r.nodesAfter(time.Hour))
}

func TestACorrectedCauseCountsOnlyForTheRightNode(t *testing.T) {
	r := leading()
	r.write("j", r.failed("node-1", v1.CausePodFailed))
	r.nodesAfter(lifecycle.CorrectionPeriod - time.Second)
	r.write("j", func(job *v1.AscendJob) {
		job.Status.Attempts[0].Cause = v1.Cause{Type: v1.CauseDeviceFault, Node: "node-2"}
	})
	assert.Equal(t, nodes{"node-2": {FailedJobs: 1}}, r.nodesAfter(time.Second))
	assert.Equal(t, nodes{"node-2": {FirstFailures: 1, FailedJobs: 1}}, r.nodesAfter(lifecycle.CorrectionPeriod))
}

func TestANewLeaderCountsOnlyWhatTheLastOneHasNot(t *testing.T) {
	r := newRig()
	r.write("expired", r.failed("node-1", v1.CausePodFailed))
	r.clock.Step(failureRetention)
	r.write("counted", r.failed("node-1", v1.CausePodFailed))
	r.clock.Step(time.Hour)
	r.write("fresh", r.failed("node-1", v1.CausePodFailed))
	r.start()
	assert.Equal(t, nodes{"node-1": {FirstFailures: 1, FailedJobs: 2}}, r.nodesAfter(time.Hour))
}

func TestAnInventedNodeGetsNoSeries(t *testing.T) {
	r := leading()
	r.PodChanged(nil, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "invented"}})
	r.PodChanged(nil, &corev1.Pod{
		Spec: corev1.PodSpec{NodeName: "cpu-only"}, Status: corev1.PodStatus{StartTime: &metav1.Time{}},
	})
	r.write("j", r.failed("invented", v1.CauseStartTimeout), r.failed("cpu-only", v1.CausePodFailed))
	assert.Equal(t, nodes{"cpu-only": {FirstFailures: 1, FailedJobs: 1}}, r.nodesAfter(time.Hour))
}

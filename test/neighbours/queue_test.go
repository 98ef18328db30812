package neighbours

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// testQueueOrder lets jobs wait for one node. Whenever that node is freed, the job that `kubectl acjob queue` has
// listed first must get it.
func testQueueOrder(t *testing.T, s *site) {
	contested, spare := s.nodes[:1], s.nodes[1:2]
	// The plugin admits a job if the nodes that it sees have enough free NPUs, whichever nodes the job selects.
	seen := "--node-selector=" + corev1.LabelHostname + ":"
	s.real.restartScheduler(t, shippedActions, seen+contested[0].Name, seen+spare[0].Name)
	t.Cleanup(func() { s.real.restartScheduler(t, shippedActions) })
	s.Kubectl("create", "priorityclass", "order-low", "--value=1")
	s.Kubectl("create", "priorityclass", "order-usual", "--value=2", "--global-default")
	s.Kubectl("create", "priorityclass", "order-high", "--value=3")
	t.Cleanup(func() {
		remove := s.Cluster.Kubectl(context.Background(), "", "delete", "priorityclass", "order-usual")
		assert.NoError(t, remove.Err)
	})
	submit := func(name, class string, options ...Option) {
		all := []Option{Named(name), on(contested), Scheduling(v1.SchedulingPolicy{PriorityClass: class})}
		s.Create(s.job(0, s.chips(), append(all, options...)...))
	}

	submit("holder", "")
	s.AwaitReady("holder", 1)
	submit("dequeued", "order-high", Annotation(ascend.AnnotationDequeues, "1"))
	submit("low", "order-low")
	submit("usual-1", "")
	s.AwaitPod("usual-1-master-0", nil) // So its PodGroup is not the younger one.
	submit("usual-2", "no-such-class")
	submit("high", "order-high")
	s.AwaitPods(6)

	t.Log("No NPU is free now, so the next job is not admitted. Its priority counts only once it is.")
	submit("filler", "", on(spare))
	s.AwaitReady("filler", 1)
	submit("late", "order-high")
	s.AwaitWaitingFor("late", "npu num")

	running := "holder"
	for _, want := range [][]string{
		{"high", "usual-1", "usual-2", "low", "dequeued", "late"},
		{"late", "usual-1", "usual-2", "low", "dequeued"},
		{"usual-1", "usual-2", "low", "dequeued"},
		{"usual-2", "low", "dequeued"},
		{"low", "dequeued"},
	} {
		s.AwaitPod(want[0]+"-master-0", nil)
		eventually(t, func(t *assert.CollectT) { require.Equal(t, want, s.waitingJobs()) })
		s.Kubectl("delete", "acjob", running)
		running = want[0]
		s.AwaitReady(running, 1)
	}
}

func (s *site) waitingJobs() (names []string) {
	view := harness.Result[queue.View](s.Plugin("queue", "-o=json").Exits(0))
	for _, q := range view.Queues {
		for _, entry := range q.Waiting {
			names = append(names, entry.Name)
		}
	}
	return names
}

package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestKillingTheServerLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--nodes", "100")
	steady := cluster.NewNamespace(t)
	busy := cluster.NewNamespace(t)
	steady.Create(Job(Size(7, 8), Backoff(1)))
	steady.AwaitReady("j", 8)
	table := steady.AwaitTable("j", "").HCCL.Raw

	// Throughout, one client stores jobs and another reads a table.
	var acknowledged []*v1.AscendJob
	tries := 0
	stopWriting := harness.Repeatedly(t, func(ctx context.Context) {
		tries++
		job := Job(Named(fmt.Sprint("written-", tries)), Scheduling(v1.SchedulingPolicy{Queue: "absent"}))
		if job, err := steady.Jobs.Create(ctx, job, metav1.CreateOptions{}); err == nil {
			acknowledged = append(acknowledged, job)
		}
	})
	stopReading := harness.Repeatedly(t, func(context.Context) {
		if file, err := steady.HCCL("ascendjobs", "j"); err == nil {
			assert.Equal(t, string(table), string(file), "a table is whole, or is not served")
		}
	})

	const pods = 300
	busy.WatchCreation(Job(Size(pods-1, 2), Backoff(1)), pods, func(created int) {
		if created == 10 || created == pods/2 {
			cluster.KillServer(t)()
		}
	})
	assert.Zero(t, busy.AwaitReady("j", pods).Status.Restarts)
	stopWriting()
	stopReading()

	require.NotEmpty(t, acknowledged)
	for _, job := range acknowledged {
		stored, err := steady.Jobs.Get(t.Context(), job.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, job.UID, stored.UID)
	}
	assert.Zero(t, steady.AwaitReady("j", 8).Status.Restarts)

	// A loss that the server did not see is counted once, and the count outlasts the next crash.
	awaitReturn := cluster.KillServer(t)
	steady.DeletePod("j-worker-0")
	steady.DeletePod("j-worker-1")
	awaitReturn()
	steady.AwaitPod("j-worker-1", hasVersion("1"))
	steady.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.EqualValues(t, 2, status.CurrentPods)
	})
	cluster.KillServer(t)()
	assert.EqualValues(t, 1, steady.AwaitReady("j", 8).Status.Restarts)
	steady.DeletePod("j-worker-1")
	steady.AwaitState("j", v1.JobFailed)
}

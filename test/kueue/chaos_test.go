//go:build kueue && linux

package kueue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const chaosTeams, preemptionsPerTeam = 10, 10

func testChaos(t *testing.T, cluster *harness.Cluster, history *history) {
	// This is a measurement, and not a check: a busy machine may take longer.
	delays := history.check(t)
	t.Logf("Before any kill, %d evicted jobs gave their quota back %v after their last pod, and %v at most.",
		len(delays), delays[len(delays)/2], delays[len(delays)-1])

	var teams []team
	for range chaosTeams {
		m := newTeam(t, cluster, 16)
		m.Create(queued("victim", 2, Policy(v1.FailurePolicy{MaxRestarts: new(int32(0))})))
		m.Create(queued("urgent", 2, Label(ascend.LabelKueuePriorityClass, "urgent"), Suspended(true)))
		teams = append(teams, m)
	}
	var running sync.WaitGroup
	for _, m := range teams {
		running.Go(func() { assert.NoError(t, m.preemptRepeatedly(t.Context())) })
	}
	finished, finish := context.WithCancel(t.Context())
	go func() {
		running.Wait()
		finish()
	}()
	kills := 0
	for {
		// The server dies after a random number of changes, so at any step of some preemption.
		next := history.length() + 50 + rand.IntN(400)
		isDue := func(context.Context) (bool, error) { return history.length() >= next, nil }
		if wait.PollUntilContextCancel(finished, time.Millisecond, true, isDue) != nil {
			break
		}
		cluster.KillServer(t)()
		kills++
	}
	t.Logf("The server was killed %d times.", kills)
	require.GreaterOrEqual(t, kills, 3)

	for _, m := range teams {
		status := m.AwaitReady("victim", 2).Status
		assert.Zero(t, status.Restarts)
		require.Len(t, status.Attempts, preemptionsPerTeam)
		for _, attempt := range status.Attempts {
			assert.Equal(t, "Evicted Preempted", fmt.Sprint(attempt.Cause.Type, " ", attempt.Cause.Reason))
		}
		m.awaitUse(16)
		assert.Len(t, m.workloads(t, ""), 1)
		assert.Len(t, m.ListPods(t), 2)
		m.patch("acjob", "victim", suspension(true))
	}
	for _, m := range teams {
		harness.Eventually(t, func(t *assert.CollectT) {
			assert.Empty(t, m.workloads(t, ""))
			assert.Empty(t, m.ListPods(t))
			assert.Empty(t, m.PodGroups(t))
		})
		m.awaitUse(0)
	}
}

func suspension(suspend bool) string {
	return fmt.Sprintf(`{"spec": {"runPolicy": {"suspend": %t}}}`, suspend)
}

// preemptRepeatedly retries every request, because the server is often away. It suspends the urgent job and does not
// delete it, because the garbage collector backs off for up to a minute after each kill.
func (m team) preemptRepeatedly(ctx context.Context) error {
	retry := func(what string, try func() error) error {
		var last error
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, harness.Timeout, true,
			func(context.Context) (bool, error) {
				last = try()
				return last == nil, nil
			})
		if err != nil {
			return fmt.Errorf("%s: %s: %w", m.Name, what, last)
		}
		return nil
	}
	runs := func(name string, attempt int) func() error {
		return func() error {
			job, err := m.Jobs.Get(ctx, name, metav1.GetOptions{})
			if err == nil && (job.Status.ReadyPods < 2 || int(job.Status.Attempt) != attempt) {
				return fmt.Errorf("it is %s in attempt %d, and waits for %q",
					job.Status.State, job.Status.Attempt, job.Status.WaitingFor)
			}
			return err
		}
	}
	suspendUrgent := func(suspend bool) func() error {
		return func() error {
			patch := []byte(suspension(suspend))
			_, err := m.Jobs.Patch(ctx, "urgent", types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
	}
	for round := range preemptionsPerTeam {
		for _, step := range []struct {
			what string
			try  func() error
		}{
			{"the victim runs", runs("victim", round)},
			{"resume", suspendUrgent(false)},
			{"the urgent job runs", runs("urgent", round)},
			{"suspend", suspendUrgent(true)},
		} {
			if err := retry(step.what, step.try); err != nil {
				return err
			}
		}
	}
	return nil
}

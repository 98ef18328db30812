package meter

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/component-base/metrics/testutil"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

type seconds = map[v1.UsageCategory]float64

// rig is a Meter in a cluster with the queue default, and the nodes whose names start with node-.
type rig struct {
	*Meter
	clock *clocktesting.FakeClock
	known map[string]*v1.AscendJob
}

func newRig() *rig {
	clock := clocktesting.NewFakeClock(time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC))
	return &rig{clock: clock, known: map[string]*v1.AscendJob{}, Meter: New(Config{
		QueueExists:     func(name string) bool { return name == "default" },
		HasDeviceReport: func(node string) bool { return strings.HasPrefix(node, "node-") },
		Clock:           clock,
	})}
}

func leading() *rig {
	r := newRig()
	r.start()
	return r
}

// write creates or changes a job in the namespace a.
func (r *rig) write(name string, options ...fixture.Option) {
	old := r.known[name]
	job := old.DeepCopy()
	if job == nil {
		job = fixture.Job(fixture.Named(name))
		job.Namespace = "a"
		job.UID = types.UID(name)
		job.Status.NPUSeconds = &v1.NPUSeconds{}
	}
	for _, option := range options {
		option(job)
	}
	r.known[name] = job
	r.JobChanged(old, job)
}

func (r *rig) delete(name string) {
	r.JobChanged(r.known[name], nil)
	delete(r.known, name)
}

// after returns the default account after some time.
func (r *rig) after(passed time.Duration) metrics.AccountUsage {
	r.clock.Step(passed)
	return r.read().Accounts[metrics.Account{Namespace: "a", Queue: "default"}]
}

func holds(npus int64, category v1.UsageCategory) fixture.Option {
	return func(job *v1.AscendJob) { job.Status.UsageInterval = &v1.UsageInterval{Category: category, NPUs: npus} }
}

func hasUsed(used v1.NPUSeconds) fixture.Option {
	return func(job *v1.AscendJob) { job.Status.NPUSeconds = &used }
}

func TestSecondsGrowWithoutWritesAndOutliveTheJob(t *testing.T) {
	r := leading()
	r.write("j", holds(8, v1.UsageStarting))
	r.clock.Step(5 * time.Second)
	r.write("j", holds(16, v1.UsageRunning))
	assert.Equal(t, seconds{"starting": 40, "running": 160}, r.after(10*time.Second).NPUSeconds)
	used := r.after(10 * time.Second)
	assert.Equal(t, seconds{"starting": 40, "running": 320}, used.NPUSeconds)
	assert.Equal(t, map[v1.UsageCategory]int64{"running": 16}, used.NPUs)

	r.clock.Step(time.Second)
	r.delete("j")
	used = r.after(accountRetention)
	assert.Equal(t, seconds{"starting": 40, "running": 336}, used.NPUSeconds)
	assert.Empty(t, used.NPUs)

	r.after(time.Second)
	assert.Empty(t, r.read().Accounts, "a namespace without jobs has no series")
}

func TestALeaderCountsOnlyItsOwnTime(t *testing.T) {
	r := newRig()
	r.write("j", holds(8, v1.UsageRunning), hasUsed(v1.NPUSeconds{Running: 1e9, Hung: 1e6}))
	for range 2 {
		r.clock.Step(time.Hour)
		assert.Zero(t, r.read())
		r.start()
		used := r.after(time.Second)
		assert.Equal(t, seconds{"running": 8}, used.NPUSeconds)
		assert.Zero(t, used.UndetectedHangNPUSeconds)
		r.stop()
	}
}

func TestAHangLowersNoCounter(t *testing.T) {
	r := leading()
	r.write("j", holds(8, v1.UsageRunning))
	r.after(1000 * time.Second)
	r.write("j", holds(8, v1.UsageHung), hasUsed(v1.NPUSeconds{Running: 3200, Hung: 4800}))
	r.after(10 * time.Second)
	r.write("j", holds(8, v1.UsageRunning), hasUsed(v1.NPUSeconds{Running: 3200, Hung: 4880}))
	used := r.after(time.Second)
	assert.Equal(t, seconds{"running": 8008, "hung": 80}, used.NPUSeconds)
	assert.Equal(t, 4800.0, used.UndetectedHangNPUSeconds)

	// A rule restarts the job at once, so its phase is never hung. The hang began before this replica led.
	r.stop()
	r.start()
	r.after(100 * time.Second)
	r.write("j", holds(8, v1.UsageRestarting), hasUsed(v1.NPUSeconds{Hung: 4880 + 4800}))
	used = r.after(time.Second)
	assert.Equal(t, seconds{"running": 800, "restarting": 8}, used.NPUSeconds)
	assert.Equal(t, 800.0, used.UndetectedHangNPUSeconds)
}

func TestAJobWhoseStatusStandsStillIsNotCounted(t *testing.T) {
	r := leading()
	finished := func(job *v1.AscendJob) { job.Status.HeldNPUs = 24 }
	r.write("deleted", holds(24, v1.UsageUnknown), finished)
	r.write("unreadable", holds(8, v1.UsageRunning))
	assert.EqualValues(t, 24, r.after(time.Second).FinishedJobNPUs)

	r.write("deleted", func(job *v1.AscendJob) { job.DeletionTimestamp = &metav1.Time{} })
	placeholder, _ := stored.Read("a/unreadable", nil)
	placeholder.UID = "unreadable"
	r.JobChanged(r.known["unreadable"], placeholder)
	used := r.after(time.Minute)
	assert.Equal(t, seconds{"unknown": 24, "running": 8}, used.NPUSeconds)
	assert.Zero(t, used.FinishedJobNPUs)
}

func TestInventedQueuesShareOneAccount(t *testing.T) {
	r := leading()
	for i := range 100 {
		name := fmt.Sprint("j", i)
		r.write(name, fixture.Scheduling(v1.SchedulingPolicy{Queue: name}), holds(1, v1.UsageCategory(name)))
	}
	accounts := r.read().Accounts
	require.Len(t, accounts, 1)
	assert.Equal(t, map[v1.UsageCategory]int64{"unknown": 100},
		accounts[metrics.Account{Namespace: "a", Queue: noQueue}].NPUs)

	r.write("j0", fixture.Scheduling(v1.SchedulingPolicy{}), func(job *v1.AscendJob) { job.Generation++ })
	assert.Equal(t, seconds{"unknown": 1}, r.after(time.Second).NPUSeconds, "the job has moved to a real queue")
}

func TestTheSeriesExistOnlyWhileTheMeterRuns(t *testing.T) {
	r := newRig()
	r.write("j", holds(8, v1.UsageRunning), r.failed("node-1", v1.CausePodFailed))
	compare := func(want string) error {
		return testutil.GatherAndCompare(legacyregistry.DefaultGatherer, strings.NewReader(want), "ascendjob_npus")
	}
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		r.Run(ctx)
		close(stopped)
	}()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.NoError(t, compare(`# HELP ascendjob_npus [ALPHA] NPUs that the pods of jobs hold now.
# TYPE ascendjob_npus gauge
ascendjob_npus{job_namespace="a",phase="hung",queue="default"} 0
ascendjob_npus{job_namespace="a",phase="restarting",queue="default"} 0
ascendjob_npus{job_namespace="a",phase="running",queue="default"} 8
ascendjob_npus{job_namespace="a",phase="starting",queue="default"} 0
ascendjob_npus{job_namespace="a",phase="unknown",queue="default"} 0
`))
	}, time.Minute, time.Millisecond)

	cancel()
	<-stopped
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		assert.NotRegexp(t, "^ascendjob_.*(npu|node)", family.GetName())
	}
}

package integration

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/usage"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestUsageAndMetricsFollowAJobsNPUs(t *testing.T) {
	ns := manual(t)
	server := ns.Server(t)
	metric := func(t require.TestingT, name, phase string) float64 {
		if phase != "" {
			phase = fmt.Sprintf("phase=%q,", phase)
		}
		return server.Metric(t, fmt.Sprintf(`ascendjob_%s{job_namespace=%q,%squeue="default"}`, name, ns.Name, phase))
	}
	read := func(flags string) usage.View {
		return harness.Result[usage.View](plugin(ns, "usage -o json "+flags).Exits(exit.Yes))
	}
	ns.Create(Job(Named("mar-1"), Label("team", "nlp"), Suspended(true), Scheduling(v1.SchedulingPolicy{Queue: "1e5"})))
	ns.Admit(Job(Size(2, 8)))
	ns.RunPods(3)
	ns.AwaitReady("j", 3)

	var counted float64
	harness.Eventually(t, func(ct *assert.CollectT) {
		assert.EqualValues(ct, 24, metric(ct, "npus", "running"))
		counted = metric(ct, "npu_seconds_total", "running")
	})
	before := read("").Total.NPUSeconds.Running
	harness.Eventually(t, func(ct *assert.CollectT) {
		assert.Greater(ct, metric(ct, "npu_seconds_total", "running"), counted)
		assert.Greater(ct, read("").Total.NPUSeconds.Running, before)
	})
	assert.Zero(t, server.Metric(t, `ascendjob_finished_job_npus{job_namespace="`+ns.Name+`",queue="<none>"}`))

	file := plugin(ns, "usage -l team=nlp -o csv").Exits(exit.Yes)
	records, err := csv.NewReader(strings.NewReader(file.Stdout.String())).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, 2)
	assert.Equal(t, []string{ns.Name, "'mar-1", "'1e5"}, records[1][:3])
	assert.Contains(t, file.Stderr.String(), "only the jobs that still exist")

	// A user who may read only this namespace gets its figures, and learns that the others are missing.
	ns.Kubectl("create", "role", "reader", "--verb=list", "--resource=ascendjobs."+v1.GroupName)
	ns.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Eventually(t, func(ct *assert.CollectT) {
		assert.NoError(ct, ns.Try("", "get", "acjob", "--as=reader").Err)
	})
	partial := harness.Result[usage.View](plugin(ns, "usage -A -o json --as reader").Exits(exit.Undecided))
	require.Len(t, partial.Gaps, 1)
	assert.Equal(t, 2, partial.Total.Jobs)
	assert.Contains(t, plugin(ns, "usage --as nobody").Exits(exit.Error).Stderr.String(), "forbidden")

	// The procedure for a finished job that holds chips.
	ns.Exit("j-worker-0", 1)
	harness.Eventually(t, func(ct *assert.CollectT) { assert.EqualValues(ct, 16, metric(ct, "finished_job_npus", "")) })
	ns.Kubectl("patch", "acjob", "j", "--type", "merge", "-p", `{"spec":{"runPolicy":{"cleanPodPolicy":"Running"}}}`)
	ns.AwaitPod("j-master-0", func(t *assert.CollectT, pod *corev1.Pod) { assert.NotNil(t, pod.DeletionTimestamp) })

	counted = metric(t, "npu_seconds_total", "running")
	ns.Kubectl("delete", "acjob", "j")
	harness.Eventually(t, func(ct *assert.CollectT) { assert.Zero(ct, metric(ct, "finished_job_npus", "")) })
	assert.Equal(t, counted, metric(t, "npu_seconds_total", "running"), "the metric keeps a deleted job's time")
	assert.Zero(t, read("").Total.NPUSeconds)
}

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestMetricsFollowAJob(t *testing.T) {
	t.Parallel()
	flags := append(snapshotsIn(t.TempDir()), "--ranktable-dir=/dev/null")
	cluster := harness.Start(t, append(harness.ServerArgs(flags...), "--simulate", "none")...)
	ns := cluster.NewNamespace(t)
	server := cluster.Server(t)
	await := func(want map[string]float64) {
		t.Helper()
		harness.Eventually(t, func(t *assert.CollectT) {
			for series, value := range want {
				assert.Equal(t, value, server.Metric(t, series), series)
			}
		})
	}
	await(map[string]float64{
		`ascendjob_jobs{state="Running"}`:             0,
		`ascendjob_restarts_total{cause="PodFailed"}`: 0,
		"ascendjob_leader":                            1,
	})

	refreshed := Delivered(v1.RankTableDelivery{Refresh: true})
	ns.Admit(Job(Named("secret-project"), Restart(v1.RestartPolicyExitCode), refreshed))
	ns.RunPods(3)
	startAgent(t, ns, "secret-project-master-0", ascend.RefreshContainer)
	await(map[string]float64{
		`ascendjob_jobs{state="Created"}`: 0, `ascendjob_jobs{state="Running"}`: 1, "ascendjob_agent_waiters": 1,
		"ascendjob_queue_duration_seconds_count":                        1,
		"ascendjob_pods_created_duration_seconds_count":                 1,
		"ascendjob_ranktable_duration_seconds_count":                    1,
		`ascendjob_delivery_errors_total{destination="shared-storage"}`: 0, `workqueue_depth{name="ascendjob"}`: 0,
	})
	ns.Exit("secret-project-worker-0", 137)
	ns.AwaitPod("secret-project-worker-0", hasVersion("1"))
	await(map[string]float64{
		`ascendjob_restarts_total{cause="PodFailed"}`:  1,
		`ascendjob_restarts_total{cause="PodDeleted"}`: 0,
	})

	ns.Kubectl("apply", "-f", harness.Path("artifacts", "examples", "shared-storage.yaml"))
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Positive(t, server.Metric(t, `ascendjob_delivery_errors_total{destination="shared-storage"}`))
	})
	assert.Positive(t, server.Metric(t, "ascendjob_store_size_bytes"))
	assert.Greater(t, server.Metric(t, "ascendjob_store_quota_bytes"), server.Metric(t, "ascendjob_store_size_bytes"))
	const day = 24 * 60 * 60
	assert.InDelta(t, time.Now().Unix(), server.Metric(t, "ascendjob_snapshot_timestamp_seconds"), day)
	expiry := server.Metric(t, `ascendjob_certificate_expiry_timestamp_seconds{certificate="agent"}`)
	assert.InDelta(t, time.Now().Unix()+30*day, expiry, day)

	all, err := server.Get(t.Context(), "/metrics")
	require.NoError(t, err)
	all = strings.ReplaceAll(all, `job_namespace="`+ns.Name+`"`, "")
	assert.NotRegexp(t, "secret-project|"+ns.Name, all, "no label names a job, and only one names its namespace")
}

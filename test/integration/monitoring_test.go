package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var metricName = regexp.MustCompile(`\b(ascendjob|workqueue|apiserver)_\w+`)

func TestTheRunbookHasEveryAlert(t *testing.T) {
	rules, err := os.ReadFile(filepath.Join(harness.Chart, "monitoring", "alerts.yaml"))
	require.NoError(t, err)
	runbook, err := os.ReadFile(harness.Path("docs", "guides", "on-call.md"))
	require.NoError(t, err)
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(rules), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, string(runbook), "`"+alert[1]+"`")
	}
}

func TestAlertsAndDashboardUseMetricsThatExist(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job())
	ns.AwaitTable("j", "")
	ns.AwaitReady("j", 3)
	ns.Exit("j-worker-0", 1) // A node has series only after a failure.
	server := ns.Server(t)

	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(filepath.Join(harness.Chart, "monitoring", file))
		require.NoError(t, err)
		assert.True(t, filepath.Ext(file) != ".json" || json.Valid(text), "%s is not JSON", file)
		names := metricName.FindAllString(string(text), -1)
		require.NotEmpty(t, names)
		harness.Eventually(t, func(ct *assert.CollectT) {
			exported, err := server.Get(t.Context(), "/metrics")
			require.NoError(ct, err)
			for _, name := range names {
				// Cluster storage takes no snapshots by default. With a time, the alert on their age would fire.
				want := !ns.UsesEnvelopes() || name != "ascendjob_snapshot_timestamp_seconds"
				exists := regexp.MustCompile(`(?m)^` + name + `[{ ]`).MatchString(exported)
				assert.Equal(ct, want, exists, "%s uses %s", file, name)
			}
		})
	}
}

package integration

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--nodes", "12", "--hardware", strings.Join(simulator.ModelNames()[1:], ","))
	files, err := filepath.Glob(harness.Path("artifacts", "examples", "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	formats := map[string]string{"a3-super-pod": "1.2", "a5-super-pod": "2.0"}

	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		t.Run(name, func(t *testing.T) {
			ns := cluster.NewNamespace(t)
			applied := ns.Try("", "apply", "-f", file)
			require.NoError(t, applied.Err, applied.Stderr)
			assert.Empty(t, applied.Stderr, "an example gets no warning")
			if name == "dynamic-vnpu" {
				assert.Equal(t, v1.JobRunning, ns.AwaitReady(name, 1).Status.State)
				return
			}
			harness.Eventually(t, func(ct *assert.CollectT) {
				tables, err := ns.Tables.List(t.Context(), metav1.ListOptions{})
				require.NoError(ct, err)
				require.Len(ct, tables.Items, 1)
				status := tables.Items[0].Status
				assert.Equal(ct, v1.RankTableCompleted, status.State, "%+v", status)
				assert.Equal(ct, cmp.Or(formats[name], "1.0"), status.Format)
				assert.Empty(ct, status.Warnings)
				assert.Empty(ct, status.DeliveryError)
			})
			for _, pod := range ns.ListPods(t) {
				if slices.Contains(simulator.ModelNames(), name) {
					node := ns.Kubectl("get", "node", pod.Spec.NodeName, "--show-labels")
					assert.Contains(t, node, "/hardware="+name+",")
				}
			}
		})
	}
}

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestUninstallOutlastsTheGarbageCollectorsMemory(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--simulate", "none")
	ns := cluster.NewNamespace(t)
	ns.Admit(Job(Size(1, 2)))
	ns.RunPods(2)
	pods := ns.LivePods()
	// This ends only when the collector knows where to ask for jobs.
	ns.Create(Job(Named("known"), Suspended(true)))
	ns.Kubectl("delete", "ascendjob", "known", "--cascade=orphan", "--timeout=3m")

	harness.Eventually(t, func(ct *assert.CollectT) {
		gate, err := cluster.Kube.RbacV1().ClusterRoles().Get(t.Context(), names.UninstallGate, metav1.GetOptions{})
		require.NoError(ct, err)
		assert.NotEmpty(ct, gate.Finalizers)
	})
	ns.Kubectl("delete", "clusterrole", names.UninstallGate, "--timeout=3m")
	ns.Kubectl("delete", "apiservice", names.APIService)
	ns.AwaitCollector(pods)

	ns.Kubectl("create", "namespace", "passing")
	ns.Kubectl("delete", "namespace", "passing", "--timeout=3m")
	assert.Equal(t, pods, ns.LivePods())
	require.NoError(t, cluster.Stop())
}

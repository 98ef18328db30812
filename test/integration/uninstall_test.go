package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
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

	getRole := func() (*rbacv1.ClusterRole, error) {
		return cluster.Kube.RbacV1().ClusterRoles().Get(t.Context(), names.UninstallRole, metav1.GetOptions{})
	}
	harness.Eventually(t, func(t *assert.CollectT) {
		role, err := getRole()
		require.NoError(t, err)
		assert.NotEmpty(t, role.Finalizers)
	})
	ns.Kubectl("delete", "clusterrole", names.UninstallRole, "--wait=false")
	harness.Eventually(t, func(t *assert.CollectT) {
		_, _, err := cluster.Kube.Discovery().ServerGroupsAndResources()
		assert.ErrorContains(t, err, v1.GroupName)
	})
	ns.AwaitCollectorRediscovery()
	deleting, err := getRole()
	require.NoError(t, err, "the uninstall is blocked for longer than the collector remembers the API")
	require.NotNil(t, deleting.DeletionTimestamp)

	// The rest of the server's wait is a safety margin, which the test skips.
	ns.Kubectl("delete", "apiservice", names.APIService)
	ns.AwaitCollector(pods)
	ns.Kubectl("create", "namespace", "passing")
	ns.Kubectl("delete", "namespace", "passing", "--timeout=3m")
	assert.Equal(t, pods, ns.LivePods())

	// A server that finds no APIService removes the finalizer at once.
	cluster.KillServer(t)
	harness.Eventually(t, func(t *assert.CollectT) {
		role, err := getRole()
		assert.True(t, apierrors.IsNotFound(err) || err == nil && role.UID != deleting.UID, "%v", err)
	})
	require.NoError(t, cluster.Stop())
}

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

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
	awaitCollectorRediscovery(t, ns)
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

const markerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: markers.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Marker, plural: markers}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`

// awaitCollectorRediscovery returns once the garbage collector has read discovery again, which it does every 30
// seconds. It shows that by deleting an object whose missing owner is of a kind that did not exist before this call.
func awaitCollectorRediscovery(t *testing.T, ns *harness.Namespace) {
	ns.Try(markerCRD, "create", "-f", "-").Succeeded(t)
	configMaps := ns.Kube.CoreV1().ConfigMaps(ns.Name)
	// The collector retries an owner with exponential back-off, but looks up a new one at once.
	createCanary := func() {
		owner := metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Marker", Name: "m", UID: uuid.NewUUID()}
		meta := metav1.ObjectMeta{Name: "canary", OwnerReferences: []metav1.OwnerReference{owner}}
		_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		assert.NoError(t, err)
	}
	createCanary()
	require.EventuallyWithT(t, func(ct *assert.CollectT) {
		err := configMaps.Delete(t.Context(), "canary", metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return
		}
		assert.NoError(t, err)
		createCanary()
		ct.Errorf("the collector has not deleted the ConfigMap")
	}, harness.Timeout, time.Second)
}

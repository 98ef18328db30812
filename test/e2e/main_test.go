//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestOnARealKubelet(t *testing.T) {
	cluster := startCluster(t)
	// The other tests use the archives for one architecture.
	importImages(t, released("images", names.Server+".oci.tar"), released("images", "ranktable-agent.oci.tar"))

	t.Run("install", func(t *testing.T) {
		system := prepareNamespace(t, cluster, names.DefaultNamespace)
		system.Helm("install", release, chart, "--wait")
		awaitServer(t, cluster)
		etcd := harness.StartEtcdAt(t, nodeIP, 1)
		for _, c := range []struct {
			name string
			test func(*testing.T, *harness.Namespace)
		}{
			{"the table is there when the container starts", tableIsThereAtOnce},
			{"a restricted pod reads a private table", restrictedPod},
			{"the supervisor is invisible, and evidence is kept", supervisedPods},
			{"the status repeats a timeout", timeoutIsReported},
			{"Workers reach a Master that is not ready", workersReachAnUnreadyMaster},
			{"a pod that saves when it is stopped has not succeeded", aPodThatSavesHasNotSucceeded},
			{"a pod that the kubelet rejects is not counted", aRejectedPodIsNotCounted},
			{"an overfilled volume is the pod's own fault", anOverfilledVolumeIsThePodsOwnFault},
			{"the agent works by hand", agentByHand},
			{"survivors' files follow a replacement and a restart of the server", filesAreRefreshed},
			{"both CAs are rotated", rotation},
			{"upgrade and rollback", upgradeAndRollback},
			{"a broken upgrade is rolled back", brokenUpgrade},
			{"the certificate can be the administrator's", givenCertificate},
			{"uninstall and reinstall", uninstallAndReinstall},
			{"a backup moves the jobs to an external etcd", func(t *testing.T, ns *harness.Namespace) {
				moveToExternalEtcd(t, ns, etcd)
			}},
		} {
			t.Run(c.name, func(t *testing.T) { c.test(t, cluster.NewNamespace(t)) })
		}
		system.Helm("uninstall", release, "--wait")
	})
	require.False(t, t.Failed(), "the migration needs a cluster from which the server is uninstalled")

	t.Run("migration", func(t *testing.T) {
		migration(t, cluster)
		t.Run("the jobs move to cluster storage", func(t *testing.T) {
			moveToClusterStorage(t, cluster.NewNamespace(t), cluster.Namespace(t, migratedNamespace))
		})
	})
}

//go:build resilience

package clusterstore

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/informers/externalversions"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestTheControlPlaneRestartsAndIsRestored(t *testing.T) {
	t.Parallel()
	cluster, plane := harness.StartWithControlPlane(t, harness.OnCluster, "--simulate", "none")
	ns := cluster.Namespace(t, "default")
	job := running{Namespace: ns, uid: ns.Admit(Job()).UID}
	ns.RunPods(3)
	ns.AwaitReady("j", 3)
	job.pods = ns.LivePods()
	job.neverNotFound(t)

	informers := externalversions.NewSharedInformerFactory(cluster.Ascend, 0)
	watched := informers.Mindxdl().V1().AscendJobs().Lister()
	informers.Start(t.Context().Done())
	awaitWatched := func(want map[string]string) {
		t.Helper()
		harness.Eventually(t, func(t *assert.CollectT) {
			jobs, err := watched.List(labels.Everything())
			require.NoError(t, err)
			notes := map[string]string{}
			for _, job := range jobs {
				notes[job.Name] = job.Annotations["note"]
			}
			assert.Equal(t, want, notes)
		})
	}
	note := func(text string) {
		t.Helper()
		harness.Eventually(t, func(ct *assert.CollectT) {
			patch := []byte(`{"metadata":{"annotations":{"note":"` + text + `"}}}`)
			_, err := ns.Jobs.Patch(t.Context(), "j", types.MergePatchType, patch, metav1.PatchOptions{})
			assert.NoError(ct, err)
		})
	}
	awaitWatched(map[string]string{"j": ""})

	server := cluster.ServerPID(t)
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	plane.Stop()
	require.NoError(t, os.CopyFS(snapshot, os.DirFS(plane.DataDir)))
	plane.Start()
	note("after the restart")
	awaitWatched(map[string]string{"j": "after the restart"})
	job.assertIntact(t)
	assert.Equal(t, server, cluster.ServerPID(t), "the server outlives kube-apiserver")

	// This raises the sequence number, so the restored store is older than the one that the server knows.
	ns.Admit(Job(Named("lost")))
	ns.AwaitPods(6)
	awaitWatched(map[string]string{"j": "after the restart", "lost": ""})

	plane.Stop()
	require.NoError(t, os.RemoveAll(plane.DataDir))
	require.NoError(t, os.Rename(snapshot, plane.DataDir))
	plane.Start()
	awaitWatched(map[string]string{"j": ""})
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Get(t.Context(), "lost", metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), "%v", err)
	})
	assert.Equal(t, job.pods, ns.LivePods())

	// The controller works from the restored pods too.
	for name := range job.pods {
		ns.Exit(name, 0)
	}
	finished := ns.AwaitState("j", v1.JobSucceeded)
	assert.Equal(t, job.uid, finished.UID)
	assert.Zero(t, finished.Status.Restarts)
}

//go:build resilience

// Package clusterstore tests what is particular to --storage cluster, on a real control plane: replicas without state,
// faults of the control plane, and the deletion of the store. Run it with `make test-resilience`.
package clusterstore

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// running is the job j with three running pods. Nothing that a test does may cost them.
type running struct {
	*harness.Namespace
	uid  types.UID
	pods map[string]types.UID
}

func startJob(t *testing.T, cluster *harness.Cluster, namespace string) running {
	ns := cluster.Namespace(t, namespace)
	uid := ns.Create(Job()).UID
	ns.AwaitReady("j", 3)
	return running{Namespace: ns, uid: uid, pods: ns.LivePods()}
}

// assertIntact waits until the job is served, and then has the garbage collector look it up.
func (r running) assertIntact(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func(ct *assert.CollectT) {
		job, err := r.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
		assert.False(t, apierrors.IsNotFound(err), "a 404 costs the pods")
		require.NoError(ct, err)
		assert.Equal(t, r.uid, job.UID)
	})
	r.assertPodsLive(t)
}

func (r running) assertPodsLive(t *testing.T) {
	t.Helper()
	r.AwaitCollector(r.pods)
	assert.Equal(t, r.pods, r.LivePods())
}

// neverNotFound asks the server for the job again and again, until the test ends.
func (r running) neverNotFound(t *testing.T) {
	jobs := r.Server(t).MindxdlV1().AscendJobs(r.Name)
	harness.Repeatedly(t, func(ctx context.Context) {
		_, err := jobs.Get(ctx, "j", metav1.GetOptions{})
		assert.False(t, apierrors.IsNotFound(err), "%v", err)
		if list, err := jobs.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=j"}); err == nil {
			assert.Len(t, list.Items, 1)
		}
	})
}

func (r running) tool(t *testing.T, args ...string) harness.Output {
	return harness.Run(r.Tool(t.Context(), args...), "")
}

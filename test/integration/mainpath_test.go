package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestMainPathOnBothBackEnds(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { followMainPath(t, simulated(t)) })
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		ns := harness.Start(t, harness.OnCluster).NewNamespace(t)
		followMainPath(t, ns)
		assert.Contains(t, ns.Kubectl("get", names.EnvelopeCRD, "-o", "name"), names.Anchor)
		assert.NotContains(t, ns.Kubectl("get", names.EnvelopeCRD, "-o", "name"), ns.Name)
	})
}

// followMainPath takes one job from its creation to its success and deletion.
func followMainPath(t *testing.T, ns *harness.Namespace) {
	before, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Empty(t, before.Items)
	watcher, err := ns.Jobs.Watch(t.Context(), watching(metav1.ListOptions{ResourceVersion: before.ResourceVersion}))
	require.NoError(t, err)
	defer watcher.Stop()
	next := func(kind watch.EventType) *v1.AscendJob { return nextEvent(t, watcher, kind).Object.(*v1.AscendJob) }
	watchUntil := func(state v1.JobConditionType) *v1.AscendJob {
		for {
			if job := next(watch.Modified); job.Status.State == state {
				return job
			}
		}
	}

	created := ns.Create(Job(Size(1, 8)))
	list, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1, "a list has every write that was answered before it")
	assert.Equal(t, created.UID, list.Items[0].UID)
	assert.Equal(t, created.ResourceVersion, next(watch.Added).ResourceVersion)

	watchUntil(v1.JobRunning)
	ns.AwaitReady("j", 2)
	table := ns.AwaitTable("j", "")
	file, err := ns.HCCL("ascendjobs", "j")
	require.NoError(t, err)
	assert.JSONEq(t, string(table.HCCL.Raw), string(file))
	assert.Equal(t, 16, strings.Count(string(file), "rank_id"))
	assert.Equal(t, []string{"j", "Running", "2/2", "16"}, rows(ns.Kubectl("get", "ascendjobs"))[1][:4])

	for pod := range ns.LivePods() {
		ns.Annotate(pod, map[string]string{simulator.AnnotationExitCode: "0"})
	}
	assert.NotNil(t, watchUntil(v1.JobSucceeded).Status.CompletionTime)

	require.NoError(t, ns.Jobs.Delete(t.Context(), "j", metav1.DeleteOptions{}))
	_, err = ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
	list, err = ns.Jobs.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, list.Items)
	deleted := next(watch.Deleted)
	assert.Equal(t, created.UID, deleted.UID)
	assert.Equal(t, v1.JobSucceeded, deleted.Status.State)
	ns.AwaitPods(0)
}

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// test/kueue has the tests with Kueue itself.
func TestKueuesLabelOnlyWarnsWhileKueueIsOff(t *testing.T) {
	ns := simulated(t)
	run := plugin(ns, "run j --kueue-queue team --image none --npus 2 --detach -- torchrun train.py").Exits(exitYes)
	assert.Contains(t, run.Stderr.String(), "the server runs without --enable-kueue")
	assert.Equal(t, "team", ns.AwaitReady("j", 1).Labels["kueue.x-k8s.io/queue-name"])
	ns.Kubectl("label", "acjob", "j", "kueue.x-k8s.io/queue-name-")
}

func TestSuspensionAndPlacementInOneWrite(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Size(0, 2)))
	ns.AwaitReady("j", 1)
	// The controller may or may not see the job between these two writes.
	for _, patch := range []string{
		`{"spec": {"runPolicy": {"suspend": true},
			"replicaSpecs": {"Master": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}}}}`,
		`{"spec": {"runPolicy": {"suspend": false}}}`,
	} {
		_, err := ns.Jobs.Patch(t.Context(), "j", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	ns.AwaitPod("j-master-0", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "linux", pod.Spec.NodeSelector["kubernetes.io/os"])
	})
	status := ns.AwaitReady("j", 1).Status
	require.Len(t, status.Attempts, 1)
	assert.Equal(t, v1.CauseSuspended, status.Attempts[0].Cause.Type)
	assert.False(t, status.SuspensionPending)
}

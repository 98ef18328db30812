package harness

import (
	"encoding/json"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// These methods do the work of Volcano, a kubelet and the device plugin, in a sandbox that simulates nothing.

// SetPhase waits for a job's PodGroup and puts it in a phase.
func (n *Namespace) SetPhase(job *v1.AscendJob, phase scheduling.PodGroupPhase) {
	n.t.Helper()
	patch := []byte(`{"status":{"phase":"` + phase + `"}}`)
	Eventually(n.t, func(t *assert.CollectT) {
		podGroups := n.Volcano.SchedulingV1beta1().PodGroups(n.Name)
		name := job.Name + "-" + string(job.UID)
		_, err := podGroups.Patch(n.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		assert.NoError(t, err)
	})
}

// Admit creates a job and admits its PodGroup, as Volcano would.
func (n *Namespace) Admit(job *v1.AscendJob) *v1.AscendJob {
	n.t.Helper()
	job = n.Create(job)
	n.SetPhase(job, scheduling.PodGroupInqueue)
	return job
}

// RunPod waits for a pod, then binds, annotates and starts it.
func (n *Namespace) RunPod(name string, place fixture.Placement) {
	n.t.Helper()
	n.AwaitPod(name, func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, pod.Spec.NodeName) })
	require.NoError(n.t, n.Pods.Bind(n.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: place.Annotations},
		Target:     corev1.ObjectReference{Kind: "Node", Name: place.Node},
	}, metav1.CreateOptions{}))
	n.setStatus(name, func(pod *corev1.Pod) { fixture.Start(pod, place.PodIP) })
}

// RunPods waits for a number of pods, and runs each on its own node.
func (n *Namespace) RunPods(count int) {
	n.t.Helper()
	for node, pod := range n.AwaitPods(count) {
		n.RunPod(pod.Name, fixture.Place(&pod, node))
	}
}

// Exit ends a pod's container.
func (n *Namespace) Exit(name string, code int32) {
	n.t.Helper()
	n.setStatus(name, func(pod *corev1.Pod) { fixture.Exit(pod, code) })
}

// ExitAt is like Exit, with a given time of exit.
func (n *Namespace) ExitAt(name string, code int32, at time.Time) {
	n.t.Helper()
	n.setStatus(name, func(pod *corev1.Pod) { fixture.ExitAt(pod, code, at) })
}

// Annotate sets annotations of a pod.
func (n *Namespace) Annotate(name string, annotations map[string]string) {
	n.t.Helper()
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	require.NoError(n.t, err)
	_, err = n.Pods.Patch(n.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(n.t, err)
}

func (n *Namespace) setStatus(name string, change func(*corev1.Pod)) {
	n.t.Helper()
	require.NoError(n.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := n.Pods.Get(n.ctx, name, metav1.GetOptions{})
		if err == nil {
			change(pod)
			_, err = n.Pods.UpdateStatus(n.ctx, pod, metav1.UpdateOptions{})
		}
		return err
	}))
}

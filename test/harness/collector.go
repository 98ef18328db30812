package harness

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// LivePods returns the UID of each pod that is not being deleted.
func (n *Namespace) LivePods() map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range n.ListPods(n.t) {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

// CreatePodOf creates a pod with an owner reference. The owner does not have to exist.
func (n *Namespace) CreatePodOf(owner metav1.OwnerReference, name string) {
	owner.Controller = ptr.To(true)
	_, err := n.Pods.Create(n.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}, metav1.CreateOptions{})
	require.NoError(n.t, err)
}

// AwaitGone waits until there is no such pod.
func (n *Namespace) AwaitGone(pod string) {
	n.t.Helper()
	Eventually(n.t, func(t *assert.CollectT) {
		_, err := n.Pods.Get(n.ctx, pod, metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err), "%s is still there", pod)
	})
}

// AwaitCollector makes the garbage collector get the job of each pod. It returns when the garbage collector has
// processed an item that was queued after those.
func (n *Namespace) AwaitCollector(pods map[string]types.UID) {
	n.t.Helper()
	changeOwners := func(change string) {
		for name := range pods {
			patch := `{"metadata":{"ownerReferences":[{"uid":"` + n.Name + `",` + change + `}]}}`
			_, err := n.Pods.Patch(n.ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
			require.NoError(n.t, err)
		}
	}
	// The garbage collector looks up every owner of a pod that has an absent one.
	changeOwners(`"apiVersion":"v1","kind":"ConfigMap","name":"absent"`)
	defer changeOwners(`"$patch":"delete"`)
	absentOwner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: types.UID(n.Name)}
	n.CreatePodOf(absentOwner, "canary")
	n.AwaitGone("canary")
}

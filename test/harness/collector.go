package harness

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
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

// AwaitCollectorRediscovery returns once the garbage collector has read discovery again, which it does every 30
// seconds. It shows that by deleting an object whose missing owner is of a kind that did not exist before this call.
func (n *Namespace) AwaitCollectorRediscovery() {
	t := n.t
	n.Try(markerCRD, "create", "-f", "-").Succeeded(t)
	configMaps := n.Kube.CoreV1().ConfigMaps(n.Name)
	// The collector retries an owner with exponential back-off, but looks up a new one at once.
	createCanary := func() {
		owner := metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Marker", Name: "m", UID: uuid.NewUUID()}
		meta := metav1.ObjectMeta{Name: "canary", OwnerReferences: []metav1.OwnerReference{owner}}
		_, err := configMaps.Create(n.ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		assert.NoError(t, err)
	}
	createCanary()
	require.EventuallyWithT(t, func(ct *assert.CollectT) {
		err := configMaps.Delete(n.ctx, "canary", metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return
		}
		assert.NoError(t, err)
		createCanary()
		ct.Errorf("the collector has not deleted the ConfigMap")
	}, Timeout, time.Second)
}

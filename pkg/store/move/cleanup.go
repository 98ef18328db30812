package move

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// cleanUp forgets the move last, so that a run after a kill still knows what to do.
func (c *command) cleanUp(ctx context.Context, move state.Move, serving store.Kind) error {
	if err := errors.Join(c.deleteOtherWorkload(ctx, serving), c.deleteParts(ctx)); err != nil {
		return err
	}
	return state.UpdateRecord(ctx, c.configMaps, func(record *state.Record) error {
		if record.Move.ID == move.ID && !record.Moving() {
			record.Move = state.Move{}
		}
		return nil
	})
}

// deleteParts deletes every export, except that of a move that another command has begun meanwhile.
func (c *command) deleteParts(ctx context.Context) error {
	configMaps := c.clients.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	parts, err := configMaps.Namespace(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: PartLabel})
	if err != nil {
		return err
	}
	record, err := state.ReadRecord(ctx, c.configMaps)
	if err != nil {
		return err
	}
	for _, part := range parts.Items {
		if record.Moving() && part.Labels[PartLabel] == record.Move.ID {
			continue
		}
		if err := c.configMaps.Delete(ctx, part.Name, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
			return err
		}
	}
	return nil
}

// deleteOtherWorkload deletes what `kubectl apply` leaves behind. The embedded etcd runs in a StatefulSet, and the
// other back ends run in a Deployment. If only one of the two exists, it is the server, whatever its kind.
func (c *command) deleteOtherWorkload(ctx context.Context, serving store.Kind) error {
	statefulSets := c.clients.Kube.AppsV1().StatefulSets(c.Namespace)
	deployments := c.clients.Kube.AppsV1().Deployments(c.Namespace)
	statefulSet, statefulSetErr := statefulSets.Get(ctx, names.Server, metav1.GetOptions{})
	_, deploymentErr := deployments.Get(ctx, names.Server, metav1.GetOptions{})
	if apierrors.IsNotFound(statefulSetErr) || apierrors.IsNotFound(deploymentErr) {
		return nil
	}
	if err := errors.Join(statefulSetErr, deploymentErr); err != nil {
		return err
	}

	if serving == store.Embedded {
		c.printf("      Deleting the Deployment %s.", names.Server)
		return kube.IgnoreStale(deployments.Delete(ctx, names.Server, metav1.DeleteOptions{}))
	}
	policy := statefulSet.Spec.PersistentVolumeClaimRetentionPolicy
	if policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		c.printf("      Delete the StatefulSet %s yourself. Its PersistentVolumeClaim will go with it.", names.Server)
		return nil
	}
	c.printf("      Deleting the StatefulSet %s. Its PersistentVolumeClaim stays.", names.Server)
	return kube.IgnoreStale(statefulSets.Delete(ctx, names.Server, metav1.DeleteOptions{}))
}

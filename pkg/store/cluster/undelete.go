package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

const (
	// spareName holds the identity while the anchor is replaced.
	spareName       = "anchor-spare"
	crdPollInterval = 100 * time.Millisecond
	crdTimeout      = time.Minute
)

// IsBeingDeleted reports whether there is a deletion for Undelete to undo.
func (s *Store) IsBeingDeleted(ctx context.Context) (bool, error) {
	_, err := s.readAnchor(ctx)
	if errors.Is(err, errBeingDeleted) {
		return true, nil
	}
	return false, err
}

// UndeleteIfReinstalled undoes a deletion if the APIService is newer than it. So the server does not fight an
// administrator who is removing it, but a new installation has the same jobs.
func (s *Store) UndeleteIfReinstalled(ctx context.Context) error {
	anchor, err := s.envelopes.get(ctx, names.Anchor)
	switch {
	case err != nil:
		return err
	case anchor == nil || anchor.DeletionTimestamp == nil:
		return s.replaceAnchor(ctx)
	}
	installation, err := s.clients.Metadata.Resource(names.APIServices).Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil || !installation.CreationTimestamp.After(anchor.DeletionTimestamp.Time) {
		return kube.IgnoreStale(err)
	}
	klog.FromContext(ctx).Info("The server has been installed again, so the deletion of its store is undone")
	return s.Undelete(ctx)
}

// Undelete undoes the deletion of the CRD or its objects, if there is one. It can be repeated after any failure.
// The envelopes of jobs stay terminating, which does them no harm.
func (s *Store) Undelete(ctx context.Context) error {
	if err := s.replaceCRD(ctx); err != nil {
		return fmt.Errorf("recreating the CRD %s: %w", names.EnvelopeCRD, err)
	}
	return s.replaceAnchor(ctx)
}

// replaceCRD is needed because a terminating CRD takes no new objects. Without its finalizer the CRD goes at once, and
// leaves its objects in etcd. A new CRD of the same name finds them there.
func (s *Store) replaceCRD(ctx context.Context) error {
	crds := s.clients.Dynamic.Resource(names.CRDs)
	old, err := crds.Get(ctx, names.EnvelopeCRD, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errNoCRD
	}
	if err != nil || old.GetDeletionTimestamp() == nil {
		return err
	}
	release := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, old.GetUID())
	_, err = crds.Patch(ctx, names.EnvelopeCRD, types.MergePatchType, release, metav1.PatchOptions{})
	if kube.IgnoreStale(err) != nil {
		return err
	}

	next := &unstructured.Unstructured{Object: map[string]any{"spec": old.Object["spec"]}}
	next.SetGroupVersionKind(old.GroupVersionKind())
	next.SetName(old.GetName())
	next.SetLabels(old.GetLabels())
	next.SetAnnotations(old.GetAnnotations())
	// RBAC can limit an apply to one name, but not a create. Under another manager, Helm could not change the CRD.
	options := metav1.ApplyOptions{FieldManager: names.Server, Force: true}
	for _, entry := range old.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply {
			options.FieldManager = entry.Manager
		}
	}
	if _, err := crds.Apply(ctx, names.EnvelopeCRD, next, options); err != nil {
		return err
	}
	// kube-apiserver learns of both changes from a watch, so it serves the old CRD for a moment.
	takesObjects := func(ctx context.Context) (bool, error) {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := s.envelopes.typed.Create(ctx, newEnvelope(spareName, ""), dryRun)
		return err == nil || apierrors.IsAlreadyExists(err), nil
	}
	return wait.PollUntilContextTimeout(ctx, crdPollInterval, crdTimeout, true, takesObjects)
}

// replaceAnchor gives the store an anchor that is not terminating, so that the next deletion is noticed too.
func (s *Store) replaceAnchor(ctx context.Context) error {
	for {
		anchor, anchorErr := s.envelopes.get(ctx, names.Anchor)
		spare, spareErr := s.envelopes.get(ctx, spareName)
		err := errors.Join(anchorErr, spareErr)
		terminating := anchor != nil && anchor.DeletionTimestamp != nil
		switch {
		case err != nil:
		case spare == nil && !terminating:
			return nil
		case spare == nil:
			_, err = s.envelopes.create(ctx, newEnvelope(spareName, anchor.Data))
		case spare.isTombstone():
			err = s.envelopes.sweep(ctx, spareName, spare.ResourceVersion)
		case anchor == nil:
			_, err = s.envelopes.create(ctx, newEnvelope(names.Anchor, spare.Data))
		case terminating && spare.Data == anchor.Data:
			_, err = s.remove(ctx, names.Anchor, anchor.revision())
		default:
			_, err = s.remove(ctx, spareName, spare.revision())
		}
		if err != nil && !errors.Is(err, errChanged) {
			return fmt.Errorf("replacing the store's anchor: %w", err)
		}
	}
}

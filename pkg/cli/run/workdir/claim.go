package workdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// peerTimeout limits the wait for the garbage collector, or for another job's upload. It is far longer than the
	// collector takes from reading an object to deleting it.
	peerTimeout  = 10 * time.Second
	pollInterval = 50 * time.Millisecond
)

// claim asks for a Secret to exist, and to have a certain owner among others.
type claim struct {
	// secret has that one owner.
	secret *corev1.Secret
	// mustExist is true if the content is not at hand.
	mustExist bool
	// awaitUpload is true if another job is probably creating the Secret. A create that loses to it would still send
	// the content, and would still be charged to a quota.
	awaitUpload bool
	// isAlive reports whether another owner keeps the Secret from the garbage collector. If it is nil, none does.
	isAlive func(context.Context, metav1.OwnerReference) (bool, error)
}

// transientError is an error that another client or the garbage collector is likely to resolve.
type transientError struct{ error }

// ensure creates a Secret or adds an owner to it, and returns once the garbage collector will keep it.
//
// The collector reads an object, finds that its owners are gone, and deletes it. An older collector does so even if the
// object has gained an owner in between. Owners are only appended, so that cannot happen while the first owner is
// alive. Otherwise ensure waits for the collector to remove the dead owners, or to delete the Secret. If it does
// neither in time, it had not read the Secret yet, and will see the new owner.
func (s *storage) ensure(ctx context.Context, c claim) (metav1.Object, error) {
	var secret metav1.Object
	deadline := time.Now().Add(peerTimeout)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (done bool, err error) {
		late := time.Now().After(deadline)
		c.awaitUpload = c.awaitUpload && !late
		secret, err = s.createOrJoin(ctx, c)
		if _, transient := errors.AsType[transientError](err); transient && time.Since(deadline) < peerTimeout {
			return false, nil
		} else if err != nil {
			return false, err
		}
		first := secret.GetOwnerReferences()[0]
		switch {
		case late || first.UID == c.secret.OwnerReferences[0].UID:
			return true, nil
		case c.isAlive == nil:
			return false, nil
		}
		return c.isAlive(ctx, first)
	})
	return secret, err
}

func (s *storage) createOrJoin(ctx context.Context, c claim) (metav1.Object, error) {
	name := c.secret.Name
	owner := c.secret.OwnerReferences[0]
	isOwner := func(other metav1.OwnerReference) bool { return other.UID == owner.UID }
	found, err := s.metadata.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && c.awaitUpload:
		return nil, transientError{err}
	case apierrors.IsNotFound(err) && c.mustExist:
		return nil, fmt.Errorf("the Secret %q is gone; send the directory again with --workdir", name)
	case apierrors.IsNotFound(err):
		return s.create(ctx, c.secret)
	case err != nil:
		return nil, err
	case found.Annotations[keyChecksum] != c.secret.Annotations[keyChecksum]:
		return nil, fmt.Errorf("the Secret %q exists, but has other content; delete it, or change any file", name)
	case found.DeletionTimestamp != nil:
		return nil, transientError{fmt.Errorf("the Secret %q is being deleted; try again when it is gone", name)}
	case slices.ContainsFunc(found.OwnerReferences, isOwner):
		return found, nil
	}
	return s.appendOwner(ctx, found, owner)
}

func (s *storage) create(ctx context.Context, secret *corev1.Secret) (metav1.Object, error) {
	created, err := s.secrets.Create(ctx, secret, metav1.CreateOptions{})
	// Concurrent creates can conflict over the status of a ResourceQuota.
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil, transientError{err}
	}
	return created, err
}

func (s *storage) appendOwner(
	ctx context.Context, secret metav1.Object, owner metav1.OwnerReference,
) (metav1.Object, error) {
	patch, err := appendOwnerPatch(secret, owner)
	if err != nil {
		return nil, err
	}
	patched, err := s.metadata.Patch(ctx, secret.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	// A JSON patch that no longer applies is reported as invalid.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
		return nil, transientError{err}
	}
	return patched, err
}

// appendOwnerPatch returns a patch that does not conflict with those of concurrent jobs.
func appendOwnerPatch(secret metav1.Object, owner metav1.OwnerReference) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	if len(secret.GetOwnerReferences()) > 0 {
		return json.Marshal([]operation{{"add", "/metadata/ownerReferences/-", owner}})
	}
	// This replaces the list, so it must not apply if another job has just created one.
	return json.Marshal([]operation{
		{"replace", "/metadata/resourceVersion", secret.GetResourceVersion()},
		{"add", "/metadata/ownerReferences", []metav1.OwnerReference{owner}},
	})
}

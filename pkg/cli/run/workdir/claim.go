package workdir

import (
	"context"
	"encoding/json"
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
	// collectorTimeout is far longer than the garbage collector takes from reading an object to deleting it.
	collectorTimeout = 10 * time.Second
	pollInterval     = 50 * time.Millisecond
)

// claim asks for a Secret to exist, and to have a certain owner among others.
type claim struct {
	// secret has that one owner.
	secret *corev1.Secret
	// create is false if the content is not at hand.
	create bool
	// isAlive reports whether another owner keeps the Secret from the garbage collector.
	isAlive func(context.Context, metav1.OwnerReference) (bool, error)
}

// ensure creates a Secret or adds an owner to it, and returns once the garbage collector will keep it.
//
// The collector reads an object, finds that its owners are gone, and deletes it. An older collector does so even if the
// object has gained an owner in between. Owners are only appended, so that cannot happen while the first owner is
// alive. Otherwise ensure waits for the collector to remove the dead owners, or to delete the Secret. If it does
// neither in time, it had not read the Secret yet, and will see the new owner.
func (s *storage) ensure(ctx context.Context, c claim) (metav1.Object, error) {
	var secret metav1.Object
	deadline := time.Now().Add(s.collectorTimeout)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (done bool, err error) {
		late := time.Now().After(deadline)
		secret, err = s.createOrJoin(ctx, c)
		switch {
		case isRace(err) && !late:
			return false, nil
		case err != nil:
			return false, err
		case secret.GetDeletionTimestamp() != nil && late:
			return false, fmt.Errorf("the Secret %q is still being deleted; try again when it is gone", c.secret.Name)
		case secret.GetDeletionTimestamp() != nil:
			return false, nil
		}
		first := secret.GetOwnerReferences()[0]
		if late || first.UID == c.secret.OwnerReferences[0].UID {
			return true, nil
		}
		return c.isAlive(ctx, first)
	})
	return secret, err
}

// isRace reports whether another client or the garbage collector changed a Secret after it was read. A JSON patch that
// no longer applies is reported as invalid.
func isRace(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) ||
		apierrors.IsInvalid(err)
}

func (s *storage) createOrJoin(ctx context.Context, c claim) (metav1.Object, error) {
	name := c.secret.Name
	owner := c.secret.OwnerReferences[0]
	isOwner := func(other metav1.OwnerReference) bool { return other.UID == owner.UID }
	found, err := s.metadata.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && c.create:
		return s.secrets.Create(ctx, c.secret, metav1.CreateOptions{})
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the Secret %q is gone; send the directory again with --workdir", name)
	case err != nil:
		return nil, err
	case found.Annotations[keyChecksum] != c.secret.Annotations[keyChecksum]:
		return nil, fmt.Errorf("the Secret %q exists, but has other content; delete it, or change any file", name)
	case found.DeletionTimestamp != nil || slices.ContainsFunc(found.OwnerReferences, isOwner):
		return found, nil
	}
	patch, err := appendOwnerPatch(found, owner)
	if err != nil {
		return nil, err
	}
	return s.metadata.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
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

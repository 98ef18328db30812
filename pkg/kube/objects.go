package kube

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Object is a pointer to an API type.
type Object interface {
	comparable
	metav1.Object
	runtime.Object
}

// JobProbing returns the reference to the AscendJob whose capacity probe a PodGroup is, or nil.
func JobProbing(group *scheduling.PodGroup) *metav1.OwnerReference {
	if _, ok := group.Annotations[ascend.AnnotationProbe]; !ok || len(group.OwnerReferences) == 0 {
		return nil
	}
	return &group.OwnerReferences[0]
}

// JobOwning returns the reference to the AscendJob that controls an object, or nil.
func JobOwning(object metav1.Object) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != "AscendJob" || owner.APIVersion != v1.SchemeGroupVersion.String() {
		return nil
	}
	return owner
}

// IgnoreStale drops the errors that only mean that a cache is behind. The cache triggers another sync when it
// catches up.
func IgnoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// IsDenial reports whether the cluster has rejected an object, so that the same request would fail again.
func IsDenial(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

package ascend

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// PlainOwnerRef refers to an owner that is not the controller. It sets the field controller to
// false, because Ascend's Volcano plugin and older releases of ClusterD crash if the field is absent.
func PlainOwnerRef(owner metav1.Object, kind schema.GroupVersionKind) metav1.OwnerReference {
	ref := metav1.NewControllerRef(owner, kind)
	ref.Controller = ptr.To(false)
	ref.BlockOwnerDeletion = nil
	return *ref
}

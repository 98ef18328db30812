package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group. It is the same as Ascend Operator's, so that manifests need no change.
const GroupName = "mindxdl.gitee.com"

// SchemeGroupVersion is the group and version of the types in this package.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1"}

var (
	schemeBuilder      = runtime.NewSchemeBuilder(addKnownTypes, RegisterDefaults)
	localSchemeBuilder = &schemeBuilder

	// AddToScheme registers the types, with their defaults and conversions.
	AddToScheme = localSchemeBuilder.AddToScheme
)

// Resource qualifies a resource name with this API's group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &AscendJob{}, &AscendJobList{}, &RankTable{}, &RankTableList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

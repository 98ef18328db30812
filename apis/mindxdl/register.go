package mindxdl

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of the hub types.
var SchemeGroupVersion = schema.GroupVersion{Group: "mindxdl.gitee.com", Version: runtime.APIVersionInternal}

// AddToScheme registers the hub types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &AscendJob{}, &AscendJobList{}, &RankTable{}, &RankTableList{})
	return nil
}

// Package install registers every version of the API with a scheme. It is not for use outside
// this module.
package install

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Install registers the types, defaults, conversions and field selectors of the API.
func Install(scheme *runtime.Scheme) {
	utilruntime.Must(mindxdl.AddToScheme(scheme))
	utilruntime.Must(v1.AddToScheme(scheme))
	utilruntime.Must(scheme.SetVersionPriority(v1.SchemeGroupVersion))
	for _, kind := range []string{"AscendJob", "RankTable"} {
		utilruntime.Must(scheme.AddFieldLabelConversionFunc(v1.SchemeGroupVersion.WithKind(kind), selectableField))
	}
}

func selectableField(label, value string) (string, string, error) {
	if label == "status.state" {
		return label, value, nil
	}
	return runtime.DefaultMetaV1FieldSelectorConversion(label, value)
}

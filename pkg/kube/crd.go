package kube

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// CRDState is the state of Ascend Operator's CRD. A migration leaves it there, but not served.
type CRDState struct {
	Exists, Served bool
	// Version is the position of v1 among the CRD's versions.
	Version int
}

// ReadCRD looks for Ascend Operator's CRD.
func ReadCRD(ctx context.Context, client dynamic.Interface) (CRDState, error) {
	object, err := client.Resource(names.CRDs).Get(ctx, names.CRD, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return CRDState{}, nil
	} else if err != nil {
		return CRDState{}, err
	}
	type version struct {
		Name   string `json:"name"`
		Served bool   `json:"served"`
	}
	var crd struct {
		Spec struct {
			Versions []version `json:"versions"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return CRDState{}, err
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(v version) bool { return v.Name == v1.SchemeGroupVersion.Version })
	if i < 0 {
		return CRDState{}, fmt.Errorf("the CRD %s has no version %s", names.CRD, v1.SchemeGroupVersion.Version)
	}
	return CRDState{Exists: true, Served: crd.Spec.Versions[i].Served, Version: i}, nil
}

package kueue

import (
	"cmp"
	"fmt"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Catalog has the objects that all jobs share.
type Catalog struct {
	Flavors                 []*kueueapi.ResourceFlavor
	WorkloadPriorityClasses []*kueueapi.WorkloadPriorityClass
	PriorityClasses         []*schedulingv1.PriorityClass
}

func named[T interface{ GetName() string }](objects []T, kind, name string) (found T, err error) {
	i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name })
	if i < 0 {
		return found, fmt.Errorf("the %s %q does not exist", kind, name)
	}
	return objects[i], nil
}

const (
	kindWorkloadPriorityClass = "WorkloadPriorityClass"
	kindPriorityClass         = "PriorityClass"
)

// priorityOf fails if the job names a class that does not exist.
func priorityOf(gang *layout.Gang, catalog Catalog) (kueueapi.Priority, error) {
	if name := gang.Labels[ascend.LabelKueuePriorityClass]; name != "" {
		class, err := named(catalog.WorkloadPriorityClasses, kindWorkloadPriorityClass, name)
		if err != nil {
			return kueueapi.Priority{}, err
		}
		return priority(class.Value, kueueapi.GroupVersion.Group, kindWorkloadPriorityClass, name), nil
	}
	name := cmp.Or(gang.KueuePriorityClass(), defaultClass(catalog))
	if name == "" {
		return kueueapi.Priority{}, nil
	}
	class, err := named(catalog.PriorityClasses, kindPriorityClass, name)
	if err != nil {
		return kueueapi.Priority{}, err
	}
	return priority(class.Value, schedulingv1.GroupName, kindPriorityClass, name), nil
}

func priority(value int32, group, kind, name string) kueueapi.Priority {
	return kueueapi.Priority{Value: value, Class: &kueueapi.PriorityClassRef{Group: group, Kind: kind, Name: name}}
}

// defaultClass takes the lowest of several default classes, as Kubernetes does.
func defaultClass(catalog Catalog) string {
	found := &schedulingv1.PriorityClass{}
	for _, class := range catalog.PriorityClasses {
		if class.GlobalDefault && (found.Name == "" || class.Value < found.Value) {
			found = class
		}
	}
	return found.Name
}

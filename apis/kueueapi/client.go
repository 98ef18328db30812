package kueueapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Client has a typed client for each resource.
//
// +k8s:deepcopy-gen=false
type Client struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

// NewForConfig needs a configuration that uses JSON.
func NewForConfig(config *rest.Config) (Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(GroupVersion, &Workload{}, &WorkloadList{}, &ResourceFlavor{}, &ResourceFlavorList{},
		&WorkloadPriorityClass{}, &WorkloadPriorityClassList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if err := rest.SetKubernetesDefaults(config); err != nil {
		return Client{}, err
	}
	client, err := rest.RESTClientFor(config)
	return Client{rest: client, parameters: runtime.NewParameterCodec(scheme)}, err
}

func empty[T any]() *T { return new(T) }

// Workloads returns the client for one namespace, or for all.
func (c Client) Workloads(namespace string) *gentype.ClientWithList[*Workload, *WorkloadList] {
	return gentype.NewClientWithList(Workloads.Resource, c.rest, c.parameters, namespace,
		empty[Workload], empty[WorkloadList])
}

// ResourceFlavors returns the client for them.
func (c Client) ResourceFlavors() *gentype.ClientWithList[*ResourceFlavor, *ResourceFlavorList] {
	return gentype.NewClientWithList("resourceflavors", c.rest, c.parameters, metav1.NamespaceNone,
		empty[ResourceFlavor], empty[ResourceFlavorList])
}

// PriorityClasses returns the client for WorkloadPriorityClasses.
func (c Client) PriorityClasses() *gentype.ClientWithList[*WorkloadPriorityClass, *WorkloadPriorityClassList] {
	return gentype.NewClientWithList("workloadpriorityclasses", c.rest, c.parameters, metav1.NamespaceNone,
		empty[WorkloadPriorityClass], empty[WorkloadPriorityClassList])
}

// Package kube connects to the cluster. Its subpackages have the informers, work queues and events that the server's
// controllers share. It is not for use outside this module.
package kube

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
)

// Clients reach the cluster, and the AscendJob API.
type Clients struct {
	Kube     kubernetes.Interface
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	Volcano  volcano.Interface
	Kueue    kueueapi.Client
	Jobs     versioned.Interface
	// Config is for a resource that has no client here. It uses JSON.
	Config *rest.Config
}

// Connect returns clients for the cluster in a kubeconfig. Without one, it uses the in-cluster configuration.
func Connect(kubeconfig string) (Clients, error) {
	config, err := rest.InClusterConfig()
	if kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	if err != nil {
		return Clients{}, fmt.Errorf("finding the cluster (outside a pod, give --kubeconfig): %w", err)
	}
	return NewClients(config)
}

// ConnectAsUser finds the cluster as kubectl does. Either argument may be empty.
func ConnectAsUser(kubeconfig, context string) (Clients, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return Clients{}, fmt.Errorf("finding the cluster: %w", err)
	}
	return NewClients(config)
}

// NewClients creates clients without a rate limit of their own: callers bound how many requests
// they have in flight, and the cluster's priority and fairness does the rest.
func NewClients(config *rest.Config) (Clients, error) {
	clients := Clients{Config: withContentType(config, runtime.ContentTypeJSON)}
	var errs [6]error
	clients.Kube, errs[0] = kubernetes.NewForConfig(withContentType(config, runtime.ContentTypeProtobuf))
	clients.Metadata, errs[1] = metadata.NewForConfig(withContentType(config, ""))
	clients.Dynamic, errs[2] = dynamic.NewForConfig(withContentType(config, ""))
	clients.Volcano, errs[3] = volcano.NewForConfig(withContentType(config, runtime.ContentTypeJSON))
	clients.Kueue, errs[4] = kueueapi.NewForConfig(clients.Config)
	clients, errs[5] = clients.WithJobsAt(config)
	return clients, errors.Join(errs[:]...)
}

// WithJobsAt returns clients that reach jobs by another way, such as the server's own loopback.
func (c Clients) WithJobsAt(config *rest.Config) (_ Clients, err error) {
	c.Jobs, err = versioned.NewForConfig(withContentType(config, runtime.ContentTypeJSON))
	return c, err
}

func withContentType(config *rest.Config, contentType string) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.ContentType = contentType
	config.AcceptContentTypes = ""
	config.WarningHandler = rest.NoWarnings{} // The same warnings would be logged for each pod.
	return config
}

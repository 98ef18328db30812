package server

import (
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	quota "k8s.io/apiserver/pkg/quota/v1/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// config turns the options into the generic server's configuration. It opens the listener.
func (o *Options) config() (*genericserver.RecommendedConfig, error) {
	if err := errors.Join(o.generic.Validate()...); err != nil {
		return nil, err
	}
	cluster, err := o.clusterDiscovery()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster (outside a pod, give --kubeconfig): %w", err)
	}
	if err := adaptToCluster(o.generic, cluster); err != nil {
		return nil, err
	}
	if err := o.generic.SecureServing.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return nil, fmt.Errorf("making a serving certificate: %w", err)
	}
	o.generic.ExtraAdmissionInitializers = func(*genericserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
		return []admission.PluginInitializer{objectCountQuota{}}, nil
	}

	config := genericserver.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	// Without this, open watches hold a shutdown up for a minute, and with it every namespace's deletion.
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.ShutdownSendRetryAfter = true
	configureOpenAPI(&config.Config)
	return config, o.generic.ApplyTo(config)
}

func (o *Options) clusterDiscovery() (*discovery.DiscoveryClient, error) {
	var config *rest.Config
	var err error
	if path := o.generic.CoreAPI.CoreAPIKubeconfigPath; path != "" {
		config, err = clientcmd.BuildConfigFromFlags("", path)
	} else {
		config, err = rest.InClusterConfig()
	}
	if err != nil {
		return nil, err
	}
	return discovery.NewDiscoveryClientForConfig(config)
}

// objectCountQuota gives the quota plugin no evaluators, which leaves it the one that counts objects.
type objectCountQuota struct{}

func (objectCountQuota) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(quota.NewConfiguration(nil, nil))
	}
}

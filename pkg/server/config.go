package server

import (
	"errors"
	"time"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	quota "k8s.io/apiserver/pkg/quota/v1/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/discovery"

	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// config turns the options into the generic server's configuration. It opens the listener.
func (o *Options) config(cluster discovery.DiscoveryInterface) (*genericserver.RecommendedConfig, error) {
	if err := errors.Join(o.generic.Validate()...); err != nil {
		return nil, err
	}
	if err := adaptToCluster(o.generic, cluster); err != nil {
		return nil, err
	}
	o.generic.ExtraAdmissionInitializers = func(*genericserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
		return []admission.PluginInitializer{objectCountQuota{}}, nil
	}

	config := genericserver.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	// Without this, open watches hold a shutdown up for a minute, and with it every namespace's deletion.
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.ShutdownSendRetryAfter = true
	config.ShutdownDelayDuration = o.shutdownDelay
	config.JSONPatchMaxCopyBytes = ascendjob.MaxCopiedBytes
	configureOpenAPI(&config.Config)
	return config, o.generic.ApplyTo(config)
}

// objectCountQuota gives the quota plugin no evaluators, which leaves it the one that counts objects.
type objectCountQuota struct{}

func (objectCountQuota) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(quota.NewConfiguration(nil, nil))
	}
}

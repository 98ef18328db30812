package server

import (
	"context"
	"errors"
	"time"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	quota "k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/apiserver/pkg/registry/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/uninstall"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// dependencies are the parts that run before the API server is built, and that it uses.
type dependencies struct {
	clients      kube.Clients
	backend      store.Interface
	guard        *guard.Guard
	served       servedStore
	snapshots    *backup.Snapshots
	certificates *certificates
	blocker      *uninstall.Blocker
}

// Config is all that New needs to build a Server.
type Config struct {
	dependencies
	generic *genericserver.RecommendedConfig
	storage generic.RESTOptionsGetter
	rules   ascendjob.Rules
	agents  agentConfig

	namespace        string
	rankTableDir     string
	enableController bool
	keepEvidence     bool
	// fairQueuing is set if the cluster has API Priority and Fairness.
	fairQueuing bool
	// lookUpClientCA is set if the client CA may come from the cluster.
	lookUpClientCA bool
}

// config combines the options with what the cluster supports. It opens the API's listener.
func (o *Options) config(ctx context.Context, deps dependencies) (*Config, error) {
	if err := adaptToCluster(ctx, o.generic, deps.clients.Kube.Discovery()); err != nil {
		return nil, err
	}
	if o.shutdownDelay > 0 {
		o.generic.SecureServing.DisableHTTP2Serving = true // See withDrain.
	}
	config := o.newGenericConfig()
	storage, err := deps.served.applyTo(config, o.generic)
	if err != nil {
		return nil, err
	}
	features, err := discoverFeatures(deps.clients.Kube.Discovery())
	if err != nil {
		return nil, err
	}
	return &Config{
		dependencies: deps,
		generic:      config,
		storage:      storage,
		rules: ascendjob.Rules{
			Schedulers:     o.schedulers,
			Templates:      ascendjob.NewTemplateChecker(deps.clients.Kube.CoreV1().PodTemplates(o.namespace)),
			Lenient:        o.lenient,
			NativeSidecars: features.nativeSidecars,
			NoPodTokens:    !features.podTokens,
		},
		agents: agentConfig{
			agentOptions:   o.agents,
			listenAddress:  o.listenAddress(int(o.agents.port)),
			ownAddress:     o.ownAddress(int(o.agents.port)),
			namespace:      o.namespace,
			rootOnlyTokens: features.rootOnlyTokens,
		},
		namespace:        o.namespace,
		rankTableDir:     o.rankTableDir,
		enableController: o.enableController,
		keepEvidence:     o.keepEvidence,
		fairQueuing:      features.fairQueuing,
		lookUpClientCA:   !o.generic.Authentication.SkipInClusterLookup,
	}, nil
}

func (o *Options) newGenericConfig() *genericserver.RecommendedConfig {
	config := genericserver.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	// Without this, open watches delay a shutdown for a minute, and with it every namespace's deletion.
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.ShutdownSendRetryAfter = true
	config.ShutdownDelayDuration = o.shutdownDelay
	config.JSONPatchMaxCopyBytes = ascendjob.MaxCopiedBytes
	configureOpenAPI(&config.Config)
	return config
}

func applyOptions(config *genericserver.RecommendedConfig, options *genericoptions.RecommendedOptions) error {
	if err := errors.Join(options.Validate()...); err != nil {
		return err
	}
	options.ExtraAdmissionInitializers = admissionInitializers
	return options.ApplyTo(config)
}

func admissionInitializers(*genericserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
	return []admission.PluginInitializer{objectCountQuota{}}, nil
}

// objectCountQuota gives the quota plugin no evaluators, which leaves it the one that counts objects.
type objectCountQuota struct{}

func (objectCountQuota) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(quota.NewConfiguration(nil, nil))
	}
}

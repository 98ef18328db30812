// Package server wires the options, storage, registry, table cache and controller into one
// aggregated API server. It is not for use outside this module.
package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

// Options is everything that can be set from the command line.
type Options struct {
	generic *genericoptions.RecommendedOptions

	dataDir       string
	namespace     string
	rankTableDir  string
	schedulers    layout.Schedulers
	lenient       bool
	shutdownDelay time.Duration
	agents        agentOptions
	certificates  certificateOptions
	snapshots     snapshotOptions
	spaceLimits   spaceOptions
	logging       *logsapi.LoggingConfiguration

	enableController bool
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	generic := genericoptions.NewRecommendedOptions(storage.DefaultPrefix, codecs.LegacyCodec(v1.SchemeGroupVersion))
	generic.Etcd.DefaultStorageMediaType = runtime.ContentTypeJSON
	generic.Etcd.StorageConfig.EncodeVersioner = v1.SchemeGroupVersion
	generic.SecureServing.BindPort = 8443
	generic.SecureServing.ServerCert.CertDirectory = ""
	generic.Features.EnableProfiling = false

	// The cluster counts "count/" quota for us, but leaves enforcing it to whoever serves the resource.
	resourcequota.Register(generic.Admission.Plugins)
	generic.Admission.RecommendedPluginOrder = append(generic.Admission.RecommendedPluginOrder, resourcequota.PluginName)

	return &Options{
		generic: generic, namespace: names.DefaultNamespace, rankTableDir: "/user/mindx-dl/ranktable",
		schedulers: layout.DefaultSchedulers(), logging: logsapi.NewLoggingConfiguration(), enableController: true,
	}
}

// Flags returns the flags, grouped for --help.
func (o *Options) Flags() cliflag.NamedFlagSets {
	var sets cliflag.NamedFlagSets
	o.addOwnFlags(sets.FlagSet("ascendjob"))
	o.spaceLimits.addFlags(sets.FlagSet("ascendjob"))
	o.snapshots.addFlags(sets.FlagSet("snapshots"))
	o.certificates.addFlags(sets.FlagSet("certificates"))
	o.agents.addFlags(sets.FlagSet("ranktable-agent"))
	o.generic.AddFlags(sets.FlagSet("API server"))
	logsapi.AddFlags(o.logging, sets.FlagSet("logging"))
	return sets
}

func (o *Options) addOwnFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dataDir, "data-dir", o.dataDir,
		"Folder of the embedded etcd. It must be on a persistent volume. Give this or --etcd-servers.")
	flags.StringVar(&o.namespace, "namespace", o.namespace,
		"The server's own namespace, with its Service, authorities, Lease and the record of its store. Pod templates are checked there too.")
	flags.StringVar(&o.rankTableDir, "ranktable-dir", o.rankTableDir,
		"Where the shared storage is mounted, for workloads with a volume named ranktable. Each gets the folder NAMESPACE.NAME in it.")
	flags.BoolVar(&o.enableController, "enable-controller", o.enableController,
		"Run the controller. If false, the server only serves jobs and rank tables: it creates and deletes no pod, and updates no status.")
	flags.BoolVar(&o.schedulers.Gang, "enable-gang-scheduling", o.schedulers.Gang,
		"Give jobs a Volcano PodGroup, and make their pods only once it is admitted. If false, spec.schedulerName is ignored.")
	flags.StringSliceVar(&o.schedulers.Volcano, "volcano-scheduler-names", o.schedulers.Volcano,
		"The scheduler names under which Volcano runs. Pods for any other scheduler get no PodGroup.")
	flags.BoolVar(&o.lenient, "lenient-validation", o.lenient,
		"Only warn of NPU counts and pod templates that would be refused: for hardware newer than this server, or webhooks that complete a pod.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", o.shutdownDelay,
		"How long to go on serving, unready, after being told to stop, while a Service turns to other replicas. The controller stops at once.")
}

// complete fills in what follows from other options, and checks them all.
func (o *Options) complete() error {
	// One kubeconfig serves all three purposes, unless told otherwise.
	for _, path := range []*string{&o.generic.Authentication.RemoteKubeConfigFile, &o.generic.Authorization.RemoteKubeConfigFile} {
		if *path == "" {
			*path = o.generic.CoreAPI.CoreAPIKubeconfigPath
		}
	}

	if files := o.generic.SecureServing.ServerCert.CertKey; o.certificates.manage && files.CertFile+files.KeyFile != "" {
		return errors.New("give either --manage-certificates or --tls-cert-file, not both")
	}
	if media := o.generic.Etcd.DefaultStorageMediaType; media != runtime.ContentTypeJSON {
		return fmt.Errorf("--storage-media-type is %q, but jobs are stored as %s only", media, runtime.ContentTypeJSON)
	}
	return errors.Join(o.certificates.check(), o.spaceLimits.check(), o.snapshots.complete(o.dataDir), logsapi.ValidateAndApply(o.logging, nil))
}

func (o *Options) location() storage.Location {
	etcd := o.generic.Etcd.StorageConfig
	return storage.Location{DataDir: o.dataDir, External: etcd.Transport, Prefix: etcd.Prefix, Quota: o.spaceLimits.quota.Value()}
}

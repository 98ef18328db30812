// Package server wires the options, storage, registry, table cache and controller into one
// aggregated API server. It is not for use outside this module.
package server

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	// DefaultNamespace is where the shipped manifests put the server.
	DefaultNamespace = "ascendjob-system"

	// etcdPrefix and JSON as the encoding are the storage format. Changing either needs a migration.
	etcdPrefix = "/registry/" + v1.GroupName
)

// Options is everything that can be set from the command line.
type Options struct {
	generic *genericoptions.RecommendedOptions

	dataDir      string
	namespace    string
	rankTableDir string
	schedulers   layout.Schedulers
	lenient      bool
	agents       agentOptions
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	generic := genericoptions.NewRecommendedOptions(etcdPrefix, codecs.LegacyCodec(v1.SchemeGroupVersion))
	generic.Etcd.DefaultStorageMediaType = runtime.ContentTypeJSON
	generic.Etcd.StorageConfig.EncodeVersioner = v1.SchemeGroupVersion
	generic.SecureServing.BindPort = 8443
	generic.SecureServing.ServerCert.CertDirectory = ""
	generic.Features.EnableProfiling = false

	// The cluster counts "count/" quota for us, but leaves enforcing it to whoever serves the resource.
	resourcequota.Register(generic.Admission.Plugins)
	generic.Admission.RecommendedPluginOrder = append(generic.Admission.RecommendedPluginOrder, resourcequota.PluginName)

	return &Options{generic: generic, namespace: DefaultNamespace, rankTableDir: "/user/mindx-dl/ranktable", schedulers: layout.DefaultSchedulers()}
}

// Flags returns the flags, grouped for --help.
func (o *Options) Flags() cliflag.NamedFlagSets {
	var sets cliflag.NamedFlagSets
	o.addOwnFlags(sets.FlagSet("ascendjob"))
	o.agents.addFlags(sets.FlagSet("ranktable-agent"))
	o.generic.AddFlags(sets.FlagSet("API server"))
	logs.AddFlags(sets.FlagSet("logging"))
	return sets
}

func (o *Options) addOwnFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dataDir, "data-dir", o.dataDir,
		"Folder of the embedded etcd. It must be on a persistent volume. Give this or --etcd-servers.")
	flags.StringVar(&o.namespace, "namespace", o.namespace,
		"The server's own namespace, with its Service and the authority that agents trust. Pod templates are checked there too.")
	flags.StringVar(&o.rankTableDir, "ranktable-dir", o.rankTableDir,
		"Where the shared storage is mounted, for workloads with a volume named ranktable. Each gets the folder NAMESPACE.NAME in it.")
	flags.BoolVar(&o.schedulers.Gang, "enable-gang-scheduling", o.schedulers.Gang,
		"Give jobs a Volcano PodGroup, and make their pods only once it is admitted. If false, spec.schedulerName is ignored.")
	flags.StringSliceVar(&o.schedulers.Volcano, "volcano-scheduler-names", o.schedulers.Volcano,
		"The scheduler names under which Volcano runs. Pods for any other scheduler get no PodGroup.")
	flags.BoolVar(&o.lenient, "lenient-validation", o.lenient,
		"Only warn of NPU counts and pod templates that would be refused: for hardware newer than this server, or webhooks that complete a pod.")
}

// complete fills in what follows from other options, and checks them all.
func (o *Options) complete() error {
	// One kubeconfig serves all three purposes, unless told otherwise.
	for _, path := range []*string{&o.generic.Authentication.RemoteKubeConfigFile, &o.generic.Authorization.RemoteKubeConfigFile} {
		if *path == "" {
			*path = o.generic.CoreAPI.CoreAPIKubeconfigPath
		}
	}

	switch external := len(o.generic.Etcd.StorageConfig.Transport.ServerList) > 0; {
	case external && o.dataDir != "":
		return errors.New("give either --data-dir or --etcd-servers, not both")
	case !external && o.dataDir == "":
		// No default folder: on a container's own disk, a restart would lose every job.
		return errors.New("give --data-dir for the embedded etcd, or --etcd-servers for an external one")
	}
	if media := o.generic.Etcd.DefaultStorageMediaType; media != runtime.ContentTypeJSON {
		return fmt.Errorf("--storage-media-type is %q, but jobs are stored as %s only", media, runtime.ContentTypeJSON)
	}
	return nil
}

package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/location"
)

// Options is everything that can be set from the command line.
type Options struct {
	generic *genericoptions.RecommendedOptions

	storage       string
	dataDir       string
	namespace     string
	rankTableDir  string
	schedulers    layout.Schedulers
	lenient       bool
	shutdownDelay time.Duration
	agents        agentOptions
	certificates  certificateOptions
	snapshots     snapshotOptions
	limits        limitOptions
	logging       *logsapi.LoggingConfiguration

	enableController bool
	keepEvidence     bool
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	generic := genericoptions.NewRecommendedOptions(etcd.DefaultPrefix, codecs.LegacyCodec(v1.SchemeGroupVersion))
	generic.Etcd.DefaultStorageMediaType = runtime.ContentTypeJSON
	generic.Etcd.StorageConfig.EncodeVersioner = v1.SchemeGroupVersion
	generic.SecureServing.BindPort = 8443
	generic.SecureServing.ServerCert.CertDirectory = ""
	generic.Features.EnableProfiling = false

	// The cluster counts usage for "count/" quotas, but the server of a resource must enforce them.
	admission := generic.Admission
	resourcequota.Register(admission.Plugins)
	admission.RecommendedPluginOrder = append(admission.RecommendedPluginOrder, resourcequota.PluginName)

	return &Options{
		generic:          generic,
		namespace:        names.DefaultNamespace,
		rankTableDir:     "/user/mindx-dl/ranktable",
		schedulers:       layout.DefaultSchedulers(),
		logging:          logsapi.NewLoggingConfiguration(),
		enableController: true,
		keepEvidence:     true,
	}
}

// Flags returns the flags, grouped for --help.
func (o *Options) Flags() cliflag.NamedFlagSets {
	var sets cliflag.NamedFlagSets
	o.addOwnFlags(sets.FlagSet("ascendjob"))
	o.limits.addFlags(sets.FlagSet("ascendjob"))
	o.snapshots.addFlags(sets.FlagSet("snapshots"))
	o.certificates.addFlags(sets.FlagSet("certificates"))
	o.agents.addFlags(sets.FlagSet("ranktable-agent"))
	o.generic.AddFlags(sets.FlagSet("API server"))
	logsapi.AddFlags(o.logging, sets.FlagSet("logging"))
	return sets
}

func (o *Options) addOwnFlags(flags *pflag.FlagSet) {
	location.AddStorageFlag(flags, &o.storage)
	flags.StringVar(&o.dataDir, "data-dir", o.dataDir,
		"Directory of the embedded etcd. It must be on a persistent volume.")
	flags.StringVar(&o.namespace, "namespace", o.namespace,
		"The server's own namespace, with its Service, CAs, Lease and the record of its store. "+
			"The dry runs of pod templates are sent there too.")
	flags.StringVar(&o.rankTableDir, "ranktable-dir", o.rankTableDir,
		"Where the shared storage is mounted, for workloads with a volume named ranktable. "+
			"Each workload gets the directory NAMESPACE.NAME in it.")
	flags.BoolVar(&o.enableController, "enable-controller", o.enableController,
		"Run the controller. If false, the server only serves jobs and rank tables: "+
			"it creates and deletes no pod, and updates no status.")
	flags.BoolVar(&o.keepEvidence, "keep-evidence", o.keepEvidence,
		"When an attempt fails, keep the end of the failed container's log, and where each rank ran, in a ConfigMap "+
			"in the job's namespace. Anyone who can read ConfigMaps there can read those lines.")
	flags.BoolVar(&o.schedulers.Gang, "enable-gang-scheduling", o.schedulers.Gang,
		"Give each job a Volcano PodGroup, and create its pods only once that is admitted. "+
			"If false, spec.schedulerName is ignored.")
	flags.StringSliceVar(&o.schedulers.Volcano, "volcano-scheduler-names", o.schedulers.Volcano,
		"The scheduler names under which Volcano runs. Pods for any other scheduler get no PodGroup.")
	flags.BoolVar(&o.schedulers.Kueue, "enable-kueue", o.schedulers.Kueue,
		"Let Kueue admit the jobs that have the label "+ascend.LabelKueueQueue+". If false, that label is ignored.")
	flags.BoolVar(&o.lenient, "lenient-validation", o.lenient,
		"Only warn about NPU counts and pod templates that would be rejected. "+
			"Use this for hardware that is newer than this server, or with webhooks that complete a pod.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", o.shutdownDelay,
		"How long the server keeps serving, unready, after SIGTERM, while the Service turns to other replicas. "+
			"The controller stops at once. With a delay, the API uses only HTTP/1.1.")
}

// Complete fills in the options that follow from others.
func (o *Options) Complete() {
	// One kubeconfig serves all three purposes, unless a flag gives another.
	kubeconfig := o.generic.CoreAPI.CoreAPIKubeconfigPath
	o.generic.Authentication.RemoteKubeConfigFile = cmp.Or(o.generic.Authentication.RemoteKubeConfigFile, kubeconfig)
	o.generic.Authorization.RemoteKubeConfigFile = cmp.Or(o.generic.Authorization.RemoteKubeConfigFile, kubeconfig)
	o.snapshots.complete(o.dataDir)
}

// Validate checks the server's own options. The library's are checked by config, once the address of etcd is known.
func (o *Options) Validate() error {
	files := o.generic.SecureServing.ServerCert.CertKey
	if o.certificates.manage && files.CertFile+files.KeyFile != "" {
		return errors.New("give either --manage-certificates or --tls-cert-file, not both")
	}
	if media := o.generic.Etcd.DefaultStorageMediaType; media != runtime.ContentTypeJSON {
		return fmt.Errorf("--storage-media-type is %q, but jobs are stored as %s only", media, runtime.ContentTypeJSON)
	}
	if o.location().IsCluster() && o.generic.Etcd.EncryptionProviderConfigFilepath != "" {
		return errors.New("give either --storage or --encryption-provider-config, not both; " +
			"to encrypt the jobs, have kube-apiserver encrypt " + names.EnvelopeCRD)
	}
	return errors.Join(o.location().Validate(), o.certificates.validate(), o.limits.validate(),
		o.snapshots.validate())
}

// listenAddress is the address of a listener on --bind-address.
func (o *Options) listenAddress(port int) string {
	return net.JoinHostPort(o.generic.SecureServing.BindAddress.String(), strconv.Itoa(port))
}

// ownAddress is the address at which other hosts reach such a listener, or "" if the host has no default route.
func (o *Options) ownAddress(port int) string {
	ip := o.generic.SecureServing.BindAddress
	if ip.IsUnspecified() {
		var err error
		if ip, err = utilnet.ResolveBindAddress(ip); err != nil {
			return ""
		}
	}
	return net.JoinHostPort(ip.String(), strconv.Itoa(port))
}

func (o *Options) apiAddress() string { return o.listenAddress(o.generic.SecureServing.BindPort) }

package doctor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	nodeclient "k8s.io/client-go/kubernetes/typed/node/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// requestTimeout keeps an API that hangs from blocking the report. The flag --request-timeout overrides it.
const requestTimeout = 15 * time.Second

// readResult is a value read from the cluster, or the error of that read. An object that does not exist
// gives the zero value, and no error.
type readResult[T any] struct {
	value T
	err   error
}

func read[T any](value T, err error) readResult[T] {
	if err != nil {
		value = *new(T)
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return readResult[T]{value, err}
}

// snapshot is all that the checks know of a cluster.
type snapshot struct {
	now     time.Time
	version string
	// namespace is the server's.
	namespace string

	frontProxy  readResult[*corev1.ConfigMap]
	apiServices readResult[[]apiService]
	crd         readResult[kube.CRDState]
	policies    readResult[[]policy]
	// queues is nil if the cluster does not serve them, and empty if it has none.
	queues       readResult[[]scheduling.Queue]
	workloads    readResult[[]workload]
	nodes        readResult[[]*corev1.Node]
	health       readResult[inspect.Health]
	runtimeClass readResult[*nodev1.RuntimeClass]
	runtimeLog   readResult[*runtimeReport]
	kueue        readResult[*kueueSetup]

	// servingErr is the error of a request that lists jobs.
	servingErr                        error
	record                            readResult[state.Record]
	apiSecret, tlsSecret, agentSecret readResult[*corev1.Secret]
	unreadableJobs                    readResult[[]v1.AscendJob]
	// suspects is empty unless an APIService leads to the server, because only the server records failures.
	suspects readResult[[]*inventory.Suspect]
	// controllerOff is whether the server says that it runs without its controller.
	controllerOff bool
	// ownedPods is read only if no CRD, store or APIService could account for the jobs that own them.
	ownedPods readResult[[]string]

	// volumes is read only before an installation, or if the server has claims and no ready pod.
	volumes     readResult[volumeState]
	envelopeCRD readResult[*metav1.PartialObjectMetadata]
	// missingFlowControl and webhooks are read only for cluster storage.
	missingFlowControl readResult[[]string]
	webhooks           readResult[[]webhookConfiguration]
}

type clients struct {
	core      coreclient.CoreV1Interface
	apps      appsclient.AppsV1Interface
	node      nodeclient.NodeV1Interface
	discovery discovery.DiscoveryInterface
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	mindxdl   jobclient.MindxdlV1Interface
}

func newClients(config *rest.Config) (c clients, err error) {
	config = rest.CopyConfig(config)
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	if c.core, err = coreclient.NewForConfig(config); err != nil {
		return c, err
	}
	if c.apps, err = appsclient.NewForConfig(config); err != nil {
		return c, err
	}
	if c.node, err = nodeclient.NewForConfig(config); err != nil {
		return c, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return c, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return c, err
	}
	if c.mindxdl, err = jobclient.NewForConfig(config); err != nil {
		return c, err
	}
	c.metadata, err = metadata.NewForConfig(config)
	return c, err
}

func readSnapshot(ctx context.Context, config *rest.Config, namespace string, now time.Time) (*snapshot, error) {
	c, err := newClients(config)
	if err != nil {
		return nil, err
	}
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("the cluster does not answer: %w", err)
	}
	s := &snapshot{now: now, version: version.GitVersion, namespace: namespace}
	get := metav1.GetOptions{}

	var wg sync.WaitGroup
	wg.Go(func() {
		s.frontProxy = read(c.core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, frontProxyConfigMap, get))
		s.policies = read(listAs[policy](ctx, c, names.NPUClusterPolicies))
		s.queues = read(listAs[scheduling.Queue](ctx, c, scheduling.SchemeGroupVersion.WithResource("queues")))
		s.runtimeClass = read(c.node.RuntimeClasses().Get(ctx, runtimeClassName, get))
	})
	wg.Go(func() {
		s.workloads = read(listWorkloads(ctx, c.apps))
		s.runtimeLog = read(readRuntimeReport(ctx, c.core, devicePlugin.findIn(s.workloads.value)))
	})
	wg.Go(func() { s.nodes = read(inspect.Nodes(ctx, c.core)) })
	wg.Go(func() { s.health = read(inspect.ReadHealth(ctx, c.core)) })
	wg.Go(func() { s.readInstallation(ctx, c) })
	wg.Wait()
	if s.serverAPIService() != nil && s.nodes.err == nil {
		s.suspects.err = s.servingErr
		if s.servingErr == nil {
			s.suspects = read(readSuspects(ctx, c, s.nodes.value, now))
		}
	}
	s.kueue = read(readKueue(ctx, c, s.serverAPIService() != nil && s.servingErr == nil))
	s.readStorage(ctx, c)
	return s, context.Cause(ctx)
}

// readStorage runs last, because the installation decides what it must read.
func (s *snapshot) readStorage(ctx context.Context, c clients) {
	s.envelopeCRD = read(c.metadata.Resource(names.CRDs).Get(ctx, names.EnvelopeCRD, metav1.GetOptions{}))
	if claims := s.claimsInDoubt(); len(claims) > 0 || s.isBeforeInstallation() {
		s.volumes = read(readVolumes(ctx, c, claims))
	}
	if s.usesClusterStorage() {
		s.missingFlowControl = read(readMissingFlowControl(ctx, c))
		s.webhooks = read(listWebhooks(ctx, c))
	}
}

func (s *snapshot) readInstallation(ctx context.Context, c clients) {
	s.apiServices = read(listAs[apiService](ctx, c, names.APIServices))
	s.crd = read(kube.ReadCRD(ctx, c.dynamic))
	if registered := s.serverAPIService(); registered != nil {
		s.namespace = registered.Spec.Service.Namespace
		answer := c.discovery.RESTClient().Get().
			AbsPath("apis", v1.SchemeGroupVersion.String(), "namespaces", s.namespace, "ascendjobs").
			Param("limit", "1").MaxRetries(0).Do(ctx)
		s.servingErr = answer.Error()
		for _, warning := range answer.Warnings() {
			s.controllerOff = s.controllerOff || warning.Text == names.ControllerOffWarning
		}
		if s.servingErr == nil {
			s.unreadableJobs = read(listUnreadableJobs(ctx, c))
		}
		secrets := c.core.Secrets(s.namespace)
		s.apiSecret = read(secrets.Get(ctx, names.APISecret, metav1.GetOptions{}))
		s.tlsSecret = read(secrets.Get(ctx, names.TLSSecret, metav1.GetOptions{}))
		s.agentSecret = read(secrets.Get(ctx, names.AgentSecret, metav1.GetOptions{}))
	}
	s.record = read(state.ReadRecord(ctx, c.core.ConfigMaps(s.namespace)))
	if s.jobsAreUnknown() {
		s.ownedPods = read(listOwnedPods(ctx, c))
	}
}

// listAs lists a resource without a typed client. T has only the fields that the checks need.
func listAs[T any](ctx context.Context, c clients, resource schema.GroupVersionResource) ([]T, error) {
	list, err := c.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	items := make([]T, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &items[i]); err != nil {
			return nil, fmt.Errorf("%s %s: %w", item.GetKind(), item.GetName(), err)
		}
	}
	return items, nil
}

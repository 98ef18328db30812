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
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// requestTimeout keeps an API that hangs from holding up the report, unless the user has set one.
const requestTimeout = 15 * time.Second

// reading is a fact about the cluster, or why it could not be had. An object that does not exist
// is no error: its value is the zero one.
type reading[T any] struct {
	value T
	err   error
}

func read[T any](value T, err error) reading[T] {
	if err != nil {
		value = *new(T)
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return reading[T]{value, err}
}

// survey is all that the checks know of a cluster.
type survey struct {
	now     time.Time
	version string
	// namespace is the server's.
	namespace string

	frontProxy  reading[*corev1.ConfigMap]
	apiServices reading[[]apiService]
	crd         reading[kube.CRDState]
	policies    reading[[]policy]
	// queues is nil if the cluster does not serve them, and empty if it has none.
	queues       reading[[]scheduling.Queue]
	workloads    reading[[]workload]
	nodes        reading[[]*corev1.Node]
	health       reading[inspect.Health]
	runtimeClass reading[*nodev1.RuntimeClass]
	runtimeLog   reading[*runtimeReport]

	// serving is the outcome of asking for a job.
	serving                           error
	record                            reading[state.Record]
	apiSecret, tlsSecret, agentSecret reading[*corev1.Secret]
	unreadableJobs                    reading[[]v1.AscendJob]
	// controllerOff is whether the server says that it runs without its controller.
	controllerOff bool
	// ownedPods is read only where nothing else knows of the jobs that own them.
	ownedPods reading[[]string]
}

type clients struct {
	kube     kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	ascend   versioned.Interface
}

func newClients(config *rest.Config) (c clients, err error) {
	config = rest.CopyConfig(config)
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return c, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return c, err
	}
	if c.ascend, err = versioned.NewForConfig(config); err != nil {
		return c, err
	}
	c.metadata, err = metadata.NewForConfig(config)
	return c, err
}

func takeSurvey(ctx context.Context, config *rest.Config, namespace string, now time.Time) (*survey, error) {
	c, err := newClients(config)
	if err != nil {
		return nil, err
	}
	version, err := c.kube.Discovery().ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("the cluster does not answer: %w", err)
	}
	s := &survey{now: now, version: version.GitVersion, namespace: namespace}
	core, get := c.kube.CoreV1(), metav1.GetOptions{}

	var wg sync.WaitGroup
	wg.Go(func() {
		s.frontProxy = read(core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, frontProxyConfigMap, get))
		s.policies = read(listAs[policy](ctx, c, names.NPUClusterPolicies))
		s.queues = read(listAs[scheduling.Queue](ctx, c, scheduling.SchemeGroupVersion.WithResource("queues")))
		s.runtimeClass = read(c.kube.NodeV1().RuntimeClasses().Get(ctx, runtimeClassName, get))
	})
	wg.Go(func() {
		s.workloads = read(listWorkloads(ctx, c.kube))
		s.runtimeLog = read(askDevicePlugin(ctx, c.kube, devicePlugin.among(s.workloads.value)))
	})
	wg.Go(func() { s.nodes = read(inspect.Nodes(ctx, c.kube)) })
	wg.Go(func() { s.health = read(inspect.ReadHealth(ctx, c.kube)) })
	wg.Go(func() { s.readInstallation(ctx, c) })
	wg.Wait()
	return s, context.Cause(ctx)
}

func (s *survey) readInstallation(ctx context.Context, c clients) {
	s.apiServices = read(listAs[apiService](ctx, c, names.APIServices))
	s.crd = read(kube.ReadCRD(ctx, c.dynamic))
	if ours := s.registration(); ours != nil {
		s.namespace = ours.Spec.Service.Namespace
		answer := c.kube.Discovery().RESTClient().Get().AbsPath("apis", v1.SchemeGroupVersion.String(), "namespaces", s.namespace, "ascendjobs").
			Param("limit", "1").MaxRetries(0).Do(ctx)
		s.serving = answer.Error()
		for _, warning := range answer.Warnings() {
			s.controllerOff = s.controllerOff || warning.Text == names.ControllerOffWarning
		}
		if s.serving == nil {
			s.unreadableJobs = read(listUnreadableJobs(ctx, c))
		}
		secrets := c.kube.CoreV1().Secrets(s.namespace)
		s.apiSecret = read(secrets.Get(ctx, names.APISecret, metav1.GetOptions{}))
		s.tlsSecret = read(secrets.Get(ctx, names.TLSSecret, metav1.GetOptions{}))
		s.agentSecret = read(secrets.Get(ctx, names.AgentSecret, metav1.GetOptions{}))
	}
	s.record = read(state.ReadRecord(ctx, c.kube.CoreV1().ConfigMaps(s.namespace)))
	if s.jobsAreUnknown() {
		s.ownedPods = read(listOwnedPods(ctx, c))
	}
}

// listAs lists a resource for which we have no typed client into a struct of the fields that we read.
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

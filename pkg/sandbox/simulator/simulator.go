// Package simulator simulates the components that need NPUs: Volcano, the default scheduler, kubelets and the
// device plugin. It works only through the Kubernetes API, as they do. It is not for use outside
// this module.
package simulator

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"
	volcanoinformers "volcano.sh/apis/pkg/client/informers/externalversions"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// The annotations with which users control the simulation.
const (
	// AnnotationExitCode on a pod makes it exit with that code, by default at once.
	AnnotationExitCode = "sandbox.mindxdl.gitee.com/exit-code"
	// AnnotationExitMessage on a pod is the termination message of its first container.
	AnnotationExitMessage = "sandbox.mindxdl.gitee.com/exit-message"
	// AnnotationExitAfter on a pod makes it exit after that many seconds, by default with 0.
	AnnotationExitAfter = "sandbox.mindxdl.gitee.com/exit-after-seconds"
	// AnnotationFault on a node fails it, until the annotation is removed. With the value
	// FaultLost its pods are left Terminating; with any other they fail, as in a shutdown.
	AnnotationFault = "sandbox.mindxdl.gitee.com/fault"
	FaultLost       = "lost"
	// AnnotationChipFault on a node lists the chips that its device plugin reports as dead: "3" or "3,5".
	AnnotationChipFault = "sandbox.mindxdl.gitee.com/chip-fault"
)

const (
	parallelism = 16
	byNode      = "node"
)

// Config says what to simulate.
type Config struct {
	Scheduler, Nodes bool
	Models           []*Model
	NodesPerModel    int
	// SuperPodSize is the number of nodes in a physical super pod.
	SuperPodSize int
}

// Describe tells a user what is simulated.
func (c Config) Describe() string {
	var parts []string
	if c.Scheduler {
		parts = append(parts, "Volcano and the default scheduler")
	}
	if c.Nodes {
		parts = append(parts,
			fmt.Sprintf("%d nodes with their kubelets and NPUs (no container runs)", c.NodesPerModel*len(c.Models)))
	}
	if len(parts) == 0 {
		return "There are no nodes and no scheduler."
	}
	return "Simulated: " + strings.Join(parts, "; ") + "."
}

// cluster has the clients and caches that the simulated components share.
type cluster struct {
	kube    kubernetes.Interface
	volcano volcano.Interface

	core  informers.SharedInformerFactory
	batch volcanoinformers.SharedInformerFactory
	// system watches the namespace of the device plugin's reports.
	system  informers.SharedInformerFactory
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	podsBy  cache.Indexer
	assumed assumedPlacements
}

// Prepare creates the nodes, and returns a function that simulates until its context ends.
func Prepare(ctx context.Context, admin *rest.Config, config Config) (func(context.Context), error) {
	if !config.Scheduler && !config.Nodes {
		return func(context.Context) {}, nil
	}
	c, err := newCluster(admin)
	if err != nil {
		return nil, err
	}
	var parts []func(context.Context)
	if config.Nodes {
		if err := c.registerNodes(ctx, config); err != nil {
			return nil, err
		}
		parts = append(parts, newKubelets(c).run, newReporter(c).run)
	}
	if config.Scheduler {
		parts = append(parts, newScheduler(c).run, newVolcanoJobs(c).run)
	}
	return func(ctx context.Context) {
		c.core.Start(ctx.Done())
		c.batch.Start(ctx.Done())
		c.system.Start(ctx.Done())
		c.core.WaitForCacheSync(ctx.Done())
		c.system.WaitForCacheSync(ctx.Done())
		c.batch.WaitForCacheSync(ctx.Done())
		var running sync.WaitGroup
		for _, part := range parts {
			running.Go(func() { part(ctx) })
		}
		running.Wait()
	}, nil
}

func newCluster(admin *rest.Config) (c *cluster, err error) {
	c = &cluster{}
	config := rest.CopyConfig(admin)
	config.WarningHandler = rest.NoWarnings{}
	if c.volcano, err = volcano.NewForConfig(config); err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	c.core = informers.NewSharedInformerFactory(c.kube, 0)
	c.batch = volcanoinformers.NewSharedInformerFactory(c.volcano, 0)
	reportsOnly := informers.WithNamespace(ascend.DeviceHealthNamespace)
	c.system = informers.NewSharedInformerFactoryWithOptions(c.kube, 0, reportsOnly)

	pods := c.core.Core().V1().Pods()
	c.pods = pods.Lister()
	c.nodes = c.core.Core().V1().Nodes().Lister()
	c.podsBy = pods.Informer().GetIndexer()
	addHandler(pods.Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			c.assumed.forget(pod)
		}
	}})
	return c, pods.Informer().AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}})
}

func (c *cluster) podsOn(node string) []*corev1.Pod {
	objects, err := c.podsBy.ByIndex(byNode, node)
	utilruntime.Must(err)
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

func addHandler(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	_, err := informer.AddEventHandler(handler)
	utilruntime.Must(err)
}

// onAnyChange calls changed with the key of each object that is added, changed or deleted.
func onAnyChange(informer cache.SharedIndexInformer, changed func(cache.ObjectName)) {
	notify := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			changed(name)
		}
	}
	addHandler(informer, cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		DeleteFunc: notify,
		UpdateFunc: func(_, object any) { notify(object) },
	})
}

// recordEvent creates an Event about an object, as a kubelet or a scheduler would.
func (c *cluster) recordEvent(ctx context.Context, event corev1.Event) error {
	event.GenerateName = event.InvolvedObject.Name + "-"
	event.Count = 1
	event.FirstTimestamp = metav1.Now()
	event.LastTimestamp = event.FirstTimestamp
	namespace := cmp.Or(event.InvolvedObject.Namespace, metav1.NamespaceDefault)
	_, err := c.kube.CoreV1().Events(namespace).Create(ctx, &event, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Package simulator stands in for what needs NPUs: Volcano, the default scheduler, kubelets and the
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

// The annotations by which users steer the simulation.
const (
	// AnnotationExitCode on a pod makes it exit with that code, by default at once.
	AnnotationExitCode = "sandbox.mindxdl.gitee.com/exit-code"
	// AnnotationExitAfter on a pod makes it exit after so many seconds, by default with 0.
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

// Describe tells a user what is not real.
func (c Config) Describe() string {
	var parts []string
	if c.Scheduler {
		parts = append(parts, "Volcano and the default scheduler")
	}
	if c.Nodes {
		parts = append(parts, fmt.Sprintf("%d nodes with their kubelets and NPUs (no container runs)", c.NodesPerModel*len(c.Models)))
	}
	if len(parts) == 0 {
		return "There are no nodes and no scheduler."
	}
	return "Simulated: " + strings.Join(parts, "; ") + "."
}

// world is what the simulated parts share.
type world struct {
	kube    kubernetes.Interface
	volcano volcano.Interface

	core  informers.SharedInformerFactory
	batch volcanoinformers.SharedInformerFactory
	// system watches the namespace of the device plugin's reports.
	system informers.SharedInformerFactory
	pods   corelisters.PodLister
	nodes  corelisters.NodeLister
	podsBy cache.Indexer
	ledger ledger
}

// Prepare makes the nodes, and returns a function that simulates until its context ends.
func Prepare(ctx context.Context, admin *rest.Config, config Config) (func(context.Context), error) {
	if !config.Scheduler && !config.Nodes {
		return func(context.Context) {}, nil
	}
	w, err := newWorld(admin)
	if err != nil {
		return nil, err
	}
	var parts []func(context.Context)
	if config.Nodes {
		if err := w.registerNodes(ctx, config); err != nil {
			return nil, err
		}
		parts = append(parts, newKubelets(w).run, newReporter(w).run)
	}
	if config.Scheduler {
		parts = append(parts, newScheduler(w).run, newVolcanoJobs(w).run)
	}
	return func(ctx context.Context) {
		w.core.Start(ctx.Done())
		w.batch.Start(ctx.Done())
		w.system.Start(ctx.Done())
		w.core.WaitForCacheSync(ctx.Done())
		w.system.WaitForCacheSync(ctx.Done())
		w.batch.WaitForCacheSync(ctx.Done())
		var running sync.WaitGroup
		for _, part := range parts {
			running.Go(func() { part(ctx) })
		}
		running.Wait()
	}, nil
}

func newWorld(admin *rest.Config) (w *world, err error) {
	w = &world{}
	config := rest.CopyConfig(admin)
	config.WarningHandler = rest.NoWarnings{}
	if w.volcano, err = volcano.NewForConfig(config); err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	if w.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	w.core, w.batch = informers.NewSharedInformerFactory(w.kube, 0), volcanoinformers.NewSharedInformerFactory(w.volcano, 0)
	w.system = informers.NewSharedInformerFactoryWithOptions(w.kube, 0, informers.WithNamespace(ascend.DeviceHealthNamespace))

	pods := w.core.Core().V1().Pods()
	w.pods, w.nodes, w.podsBy = pods.Lister(), w.core.Core().V1().Nodes().Lister(), pods.Informer().GetIndexer()
	handle(pods.Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			w.ledger.forget(pod)
		}
	}})
	return w, pods.Informer().AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}})
}

func (w *world) podsOn(node string) []*corev1.Pod {
	objects, err := w.podsBy.ByIndex(byNode, node)
	utilruntime.Must(err)
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

func handle(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	_, err := informer.AddEventHandler(handler)
	utilruntime.Must(err)
}

// onAnyChange calls changed with the key of each object that is added, changed or deleted.
func onAnyChange(informer cache.SharedIndexInformer, changed func(cache.ObjectName)) {
	tell := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			changed(name)
		}
	}
	handle(informer, cache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(_, object any) { tell(object) }})
}

// recordEvent creates an Event about an object, in the way of a kubelet or a scheduler.
func (w *world) recordEvent(ctx context.Context, event corev1.Event) error {
	event.GenerateName = event.InvolvedObject.Name + "-"
	event.Count = 1
	event.FirstTimestamp = metav1.Now()
	event.LastTimestamp = event.FirstTimestamp
	namespace := cmp.Or(event.InvolvedObject.Namespace, metav1.NamespaceDefault)
	_, err := w.kube.CoreV1().Events(namespace).Create(ctx, &event, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

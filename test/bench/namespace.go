package main

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var (
	jobResource      = v1.SchemeGroupVersion.WithResource("ascendjobs")
	podResource      = corev1.SchemeGroupVersion.WithResource("pods")
	podGroupResource = scheduling.SchemeGroupVersion.WithResource("podgroups")
)

// testNamespace is a namespace in which the driver follows the pods, admits each PodGroup at once, and ends
// the pods that are being deleted. The implementation and the floor each get one, so the
// driver does the same work for both.
type testNamespace struct {
	*cluster
	namespace string
	slots     chan struct{}

	mu sync.Mutex
	// pods has the UID of each pod by its name, and counts has how many pods each job has.
	pods   map[string]types.UID
	counts map[string]int
	// created counts the pods that have ever appeared.
	created int
	changed chan struct{}
}

// newNamespace creates a namespace in which pods can be created.
func (s *cluster) newNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	created, err := s.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	s.namespaces = append(s.namespaces, created.Name)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err = s.kube.CoreV1().ServiceAccounts(created.Name).Create(ctx, account, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return "", err
	}
	return created.Name, nil
}

// newTestNamespace returns a namespace that the driver watches until ctx ends.
func (s *cluster) newTestNamespace(ctx context.Context) (*testNamespace, error) {
	namespace, err := s.newNamespace(ctx)
	if err != nil {
		return nil, err
	}
	ns := &testNamespace{
		cluster: s, namespace: namespace, slots: make(chan struct{}, driverConcurrency),
		pods: map[string]types.UID{}, counts: map[string]int{}, changed: make(chan struct{}),
	}
	err = ns.watchMetadata(ctx, podGroupResource, cache.ResourceEventHandlerFuncs{AddFunc: func(group any) {
		ns.inBackground(func() error { return ns.admit(ctx, metaOf(group).Name) })
	}})
	if err != nil {
		return nil, err
	}
	return ns, ns.watchMetadata(ctx, podResource, cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { ns.podChanged(ctx, nil, metaOf(pod)) },
		UpdateFunc: func(old, pod any) { ns.podChanged(ctx, metaOf(old), metaOf(pod)) },
		DeleteFunc: func(old any) { ns.podChanged(ctx, metaOf(old), nil) },
	})
}

// watchMetadata watches metadata alone, which is the least that the driver can decode.
func (ns *testNamespace) watchMetadata(
	ctx context.Context, resource schema.GroupVersionResource, handler cache.ResourceEventHandler,
) error {
	generic := metadatainformer.NewFilteredMetadataInformer(ns.metadata, resource, ns.namespace, 0, nil, nil)
	informer := generic.Informer()
	if _, err := informer.AddEventHandler(handler); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	return poll(ctx, fastPoll, func() (bool, error) { return informer.HasSynced(), nil })
}

func metaOf(object any) *metav1.PartialObjectMetadata {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	return object.(*metav1.PartialObjectMetadata)
}

// podChanged takes nil for the side on which there is no pod.
func (ns *testNamespace) podChanged(ctx context.Context, old, pod *metav1.PartialObjectMetadata) {
	samePod := old != nil && pod != nil && old.UID == pod.UID
	if pod != nil && awaitsKubelet(pod) && (!samePod || !awaitsKubelet(old)) {
		ns.inBackground(func() error { return ns.remove(ctx, pod.Name, pod.UID) })
	}
	if samePod {
		return
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if old != nil {
		delete(ns.pods, old.Name)
		ns.counts[old.Labels[ascend.LabelJobName]]--
	}
	if pod != nil {
		ns.pods[pod.Name] = pod.UID
		ns.counts[pod.Labels[ascend.LabelJobName]]++
		ns.created++
	}
	close(ns.changed)
	ns.changed = make(chan struct{})
}

func awaitsKubelet(pod *metav1.PartialObjectMetadata) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
}

// inBackground sends a request without holding up the watch, on which the clocks depend.
func (ns *testNamespace) inBackground(request func() error) {
	go func() {
		ns.slots <- struct{}{}
		defer func() { <-ns.slots }()
		if err := request(); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			ns.fail(err)
		}
	}()
}

// await returns when done does, which is called with the lock held.
func (ns *testNamespace) await(ctx context.Context, done func() bool) error {
	for {
		ns.mu.Lock()
		isDone := done()
		changed := ns.changed
		ns.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitPodsOf waits until a job has at least count pods.
func (ns *testNamespace) awaitPodsOf(ctx context.Context, job string, count int) error {
	return ns.await(ctx, func() bool { return ns.counts[job] >= count })
}

// awaitCreated waits until count pods have appeared since the namespace was created.
func (ns *testNamespace) awaitCreated(ctx context.Context, count int) error {
	return ns.await(ctx, func() bool { return ns.created >= count })
}

// podChanges counts the creations and the deletions of pods.
func (ns *testNamespace) podChanges() int {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	deleted := ns.created - len(ns.pods)
	return ns.created + deleted
}

func (ns *testNamespace) podNames() []string {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return slices.Sorted(maps.Keys(ns.pods))
}

func (ns *testNamespace) uidOf(pod string) types.UID {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.pods[pod]
}

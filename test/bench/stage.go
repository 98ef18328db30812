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

// stage is a namespace in which the driver follows the pods, admits each PodGroup at once, and ends
// the pods that are being deleted. The implementation and the floor each get one, and so the same
// watchers and the same service.
type stage struct {
	*site
	namespace string
	slots     chan struct{}

	mu sync.Mutex
	// pods has the UID of each pod by its name, and counts has how many pods each job has.
	pods   map[string]types.UID
	counts map[string]int
	// made counts the pods that have ever appeared.
	made    int
	changed chan struct{}
}

// newNamespace makes a namespace in which pods can be created.
func (s *site) newNamespace(ctx context.Context) (string, error) {
	made, err := s.kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	s.namespaces = append(s.namespaces, made.Name)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := s.kube.CoreV1().ServiceAccounts(made.Name).Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", err
	}
	return made.Name, nil
}

// newStage returns a stage that is served until ctx ends.
func (s *site) newStage(ctx context.Context) (*stage, error) {
	namespace, err := s.newNamespace(ctx)
	if err != nil {
		return nil, err
	}
	st := &stage{
		site: s, namespace: namespace, slots: make(chan struct{}, driverWidth),
		pods: map[string]types.UID{}, counts: map[string]int{}, changed: make(chan struct{}),
	}
	err = st.follow(ctx, podGroupResource, cache.ResourceEventHandlerFuncs{AddFunc: func(group any) {
		st.inBackground(func() error { return st.admit(ctx, metaOf(group).Name) })
	}})
	if err != nil {
		return nil, err
	}
	return st, st.follow(ctx, podResource, cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { st.podChanged(ctx, nil, metaOf(pod)) },
		UpdateFunc: func(old, pod any) { st.podChanged(ctx, metaOf(old), metaOf(pod)) },
		DeleteFunc: func(old any) { st.podChanged(ctx, metaOf(old), nil) },
	})
}

// follow watches metadata alone, which is the least that the driver can decode.
func (st *stage) follow(ctx context.Context, resource schema.GroupVersionResource, handler cache.ResourceEventHandler) error {
	informer := metadatainformer.NewFilteredMetadataInformer(st.metadata, resource, st.namespace, 0, nil, nil).Informer()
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
func (st *stage) podChanged(ctx context.Context, old, pod *metav1.PartialObjectMetadata) {
	samePod := old != nil && pod != nil && old.UID == pod.UID
	if pod != nil && awaitsKubelet(pod) && (!samePod || !awaitsKubelet(old)) {
		st.inBackground(func() error { return st.remove(ctx, pod.Name, pod.UID) })
	}
	if samePod {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if old != nil {
		delete(st.pods, old.Name)
		st.counts[old.Labels[ascend.LabelJobName]]--
	}
	if pod != nil {
		st.pods[pod.Name] = pod.UID
		st.counts[pod.Labels[ascend.LabelJobName]]++
		st.made++
	}
	close(st.changed)
	st.changed = make(chan struct{})
}

func awaitsKubelet(pod *metav1.PartialObjectMetadata) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
}

// inBackground sends a request without holding up the watch, on which the clocks depend.
func (st *stage) inBackground(request func() error) {
	go func() {
		st.slots <- struct{}{}
		defer func() { <-st.slots }()
		if err := request(); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			st.fail(err)
		}
	}()
}

// await returns when done does, which is called with the lock held.
func (st *stage) await(ctx context.Context, done func() bool) error {
	for {
		st.mu.Lock()
		isDone, changed := done(), st.changed
		st.mu.Unlock()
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

// awaitPodsOf waits until a job has at least so many pods.
func (st *stage) awaitPodsOf(ctx context.Context, job string, count int) error {
	return st.await(ctx, func() bool { return st.counts[job] >= count })
}

// awaitMade waits until so many pods have appeared since the stage was made.
func (st *stage) awaitMade(ctx context.Context, count int) error {
	return st.await(ctx, func() bool { return st.made >= count })
}

func (st *stage) podNames() []string {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.Sorted(maps.Keys(st.pods))
}

func (st *stage) uidOf(pod string) types.UID {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.pods[pod]
}

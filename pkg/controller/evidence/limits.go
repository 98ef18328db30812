package evidence

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// The evidence is in the cluster's etcd, whose default quota is 2 GiB.
const (
	maxNamespaceBytes = 16 << 20
	maxClusterBytes   = 128 << 20
)

// ConfigMapChanged counts the space that archives take. old is nil for a new object, and now for a deleted one.
func (c *Collector) ConfigMapChanged(old, now *metav1.PartialObjectMetadata) {
	if sizeOf(old) == 0 && sizeOf(now) == 0 {
		return
	}
	object := cmp.Or(now, old)
	c.space.set(types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, sizeOf(now))
}

func sizeOf(configMap *metav1.PartialObjectMetadata) int {
	if configMap == nil {
		return 0
	}
	size, _ := strconv.Atoi(configMap.Annotations[names.AnnotationEvidenceBytes]) // Other ConfigMaps count as 0.
	return min(max(size, 0), archive.MaxBytes)
}

// ledger has the size of every archive, including the writes that the cache has not seen yet.
type ledger struct {
	namespaceLimit, clusterLimit int

	mu          sync.Mutex
	sizes       map[types.NamespacedName]int
	byNamespace map[string]int
	// total counts no namespace above its limit. So a tenant who forges sizes cannot take the space of the others.
	total int
}

func newLedger(namespaceLimit, clusterLimit int) *ledger {
	return &ledger{
		namespaceLimit: namespaceLimit,
		clusterLimit:   clusterLimit,
		sizes:          map[types.NamespacedName]int{},
		byNamespace:    map[string]int{},
	}
}

func (l *ledger) set(key types.NamespacedName, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLocked(key, size)
}

func (l *ledger) setLocked(key types.NamespacedName, size int) {
	before := l.byNamespace[key.Namespace]
	after := before + size - l.sizes[key]
	l.total += min(after, l.namespaceLimit) - min(before, l.namespaceLimit)
	l.sizes[key] = size
	l.byNamespace[key.Namespace] = after
	if size == 0 {
		delete(l.sizes, key)
	}
	if after == 0 {
		delete(l.byNamespace, key.Namespace)
	}
}

// reserve tells fit how large an archive may be, and counts the size that fit returns. An archive may always keep its
// present size.
func (l *ledger) reserve(key types.NamespacedName, fit func(allowed int) (size int, ok bool)) (undo func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	present := l.sizes[key]
	inNamespace := l.namespaceLimit - l.byNamespace[key.Namespace]
	inCluster := l.clusterLimit - l.total
	size, ok := fit(min(present+max(min(inNamespace, inCluster), 0), archive.MaxBytes))
	if !ok {
		const format = "the evidence in the %s has reached its limit of %d MiB; delete finished jobs to make room"
		if inNamespace <= inCluster {
			return nil, fmt.Errorf(format, "namespace", l.namespaceLimit>>20)
		}
		return nil, fmt.Errorf(format, "cluster", l.clusterLimit>>20)
	}
	l.setLocked(key, size)
	return func() { l.set(key, present) }, nil
}

// namespaceLimit is a semaphore for each namespace.
type namespaceLimit struct {
	size int

	mu         sync.Mutex
	semaphores map[string]*semaphore
}

type semaphore struct {
	slots chan struct{}
	// users hold a slot or wait for one.
	users int
}

func newNamespaceLimit(size int) *namespaceLimit {
	return &namespaceLimit{size: size, semaphores: map[string]*semaphore{}}
}

func (l *namespaceLimit) acquire(ctx context.Context, namespace string) (release func(), _ error) {
	slots := l.addUsers(namespace, 1)
	select {
	case slots <- struct{}{}:
		return func() {
			<-slots
			l.addUsers(namespace, -1)
		}, nil
	case <-ctx.Done():
		l.addUsers(namespace, -1)
		return nil, ctx.Err()
	}
}

func (l *namespaceLimit) addUsers(namespace string, count int) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.semaphores[namespace]
	if found == nil {
		found = &semaphore{slots: make(chan struct{}, l.size)}
		l.semaphores[namespace] = found
	}
	if found.users += count; found.users == 0 {
		delete(l.semaphores, namespace)
	}
	return found.slots
}

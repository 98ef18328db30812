package fairqueue

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// fairOrder is the workqueue.Queue that holds a work queue's waiting keys. It offers the next worker to the namespace
// that has the fewest, and hides the keys of a namespace that has its share.
//
// Nothing signals the work queue when hidden keys become available. That happens only when a worker calls release,
// and that worker then asks for its next key.
type fairOrder struct {
	mu      sync.Mutex
	waiting map[string][]types.NamespacedName
	workers *Shares
}

func newFairOrder(workers int) *fairOrder {
	return &fairOrder{waiting: map[string][]types.NamespacedName{}, workers: NewShares(workers)}
}

func (*fairOrder) Touch(types.NamespacedName) {}

func (f *fairOrder) Push(key types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting[key.Namespace] = append(f.waiting[key.Namespace], key)
}

// Len is 1 if a key can be popped, and otherwise 0. The work queue only compares it with 0.
func (f *fairOrder) Len() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for namespace := range f.waiting {
		if f.workers.Spare(namespace) > 0 {
			return 1
		}
	}
	return 0
}

func (f *fairOrder) Pop() types.NamespacedName {
	f.mu.Lock()
	defer f.mu.Unlock()
	var next []types.NamespacedName
	for namespace, keys := range f.waiting { // The random order of a map breaks ties.
		if next == nil || f.workers.Held(namespace) < f.workers.Held(next[0].Namespace) {
			next = keys
		}
	}
	key := next[0]
	f.waiting[key.Namespace] = next[1:]
	if len(next) == 1 {
		delete(f.waiting, key.Namespace)
	}
	f.workers.Take(key.Namespace)
	return key
}

// release notes that the work on a popped key has ended.
func (f *fairOrder) release(key types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.workers.Release(key.Namespace)
}

// isBusy reports whether a namespace has more than a few keys waiting or in progress.
func (f *fairOrder) isBusy(namespace string) bool {
	const few = 8
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.workers.Held(namespace)+len(f.waiting[namespace]) > few
}

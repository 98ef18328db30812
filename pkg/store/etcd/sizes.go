package etcd

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// sizeTracker knows how many bytes each namespace stores. It watches etcd, so it sees the writes of other replicas too.
type sizeTracker struct {
	backend *Store

	mu sync.Mutex
	// revision is how far the sizes are known.
	revision    int64
	byKey       map[string]int64
	byNamespace map[string]int64
	total       int64
	// replaced is the total size of the versions of jobs that have become history. It never decreases.
	replaced int64
}

// load reads every job's size.
func (t *sizeTracker) load(ctx context.Context) error {
	sizes := map[string]int64{}
	revision, err := t.backend.eachJob(ctx, 0, func(kv *mvccpb.KeyValue) {
		sizes[string(kv.Key)] = int64(len(kv.Value))
	})
	if err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.byKey {
		if _, exists := sizes[key]; !exists {
			t.remove(key)
		}
	}
	for key, size := range sizes {
		t.put(key, size)
	}
	t.revision = revision
	return nil
}

// run keeps a loaded sizeTracker current until ctx ends.
func (t *sizeTracker) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watching, stop := context.WithCancel(clientv3.WithRequireLeader(ctx))
		defer stop()
		// Only this goroutine changes the revision.
		from := clientv3.WithRev(t.revision + 1)
		for response := range t.backend.client.Watch(watching, t.backend.jobsPrefix(), clientv3.WithPrefix(), from) {
			t.apply(response.Events)
		}
		if err := t.load(ctx); err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "The sizes of the stored jobs could not be read")
		}
	}, time.Second)
}

func (t *sizeTracker) apply(events []*clientv3.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, event := range events {
		key := string(event.Kv.Key)
		t.replaced += t.byKey[key]
		if event.Type == clientv3.EventTypeDelete {
			t.remove(key)
		} else {
			t.put(key, int64(len(event.Kv.Value)))
		}
		t.revision = event.Kv.ModRevision
	}
}

func (t *sizeTracker) put(key string, size int64) {
	t.remove(key)
	t.byKey[key] = size
	t.count(key, store.CountedSize(size))
}

func (t *sizeTracker) remove(key string) {
	if size, exists := t.byKey[key]; exists {
		delete(t.byKey, key)
		t.count(key, -store.CountedSize(size))
	}
}

func (t *sizeTracker) count(key string, bytes int64) {
	namespace, _, _ := strings.Cut(strings.TrimPrefix(key, t.backend.jobsPrefix()), "/")
	t.total += bytes
	t.byNamespace[namespace] += bytes
	if t.byNamespace[namespace] == 0 {
		delete(t.byNamespace, namespace)
	}
}

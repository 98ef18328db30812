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
)

// minJobBytes is what a small job counts as. It covers etcd's overhead, and the status that the job will get.
const minJobBytes = 8 << 10

func countedSize(bytes int64) int64 { return max(bytes, minJobBytes) }

// ledger knows how many bytes each namespace stores. It follows etcd, so it sees the writes of other replicas too.
type ledger struct {
	store *Store

	mu sync.Mutex
	// revision is how far the sizes are known.
	revision    int64
	byKey       map[string]int64
	byNamespace map[string]int64
	total       int64
	// replaced sums the versions of jobs that have become history. It never falls.
	replaced int64
}

// load reads every job's size.
func (l *ledger) load(ctx context.Context) error {
	sizes := map[string]int64{}
	revision, err := l.store.eachJob(ctx, 0, func(entry *mvccpb.KeyValue) {
		sizes[string(entry.Key)] = int64(len(entry.Value))
	})
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.byKey {
		if _, exists := sizes[key]; !exists {
			l.remove(key)
		}
	}
	for key, size := range sizes {
		l.put(key, size)
	}
	l.revision = revision
	return nil
}

// follow keeps a loaded ledger current until ctx ends.
func (l *ledger) follow(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watching, stop := context.WithCancel(clientv3.WithRequireLeader(ctx))
		defer stop()
		// Only this goroutine changes the revision.
		for answer := range l.store.client.Watch(watching, l.store.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithRev(l.revision+1)) {
			l.apply(answer.Events)
		}
		if err := l.load(ctx); err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "The sizes of the stored jobs could not be read")
		}
	}, time.Second)
}

func (l *ledger) apply(events []*clientv3.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		key := string(event.Kv.Key)
		l.replaced += l.byKey[key]
		if event.Type == clientv3.EventTypeDelete {
			l.remove(key)
		} else {
			l.put(key, int64(len(event.Kv.Value)))
		}
		l.revision = event.Kv.ModRevision
	}
}

func (l *ledger) put(key string, size int64) {
	l.remove(key)
	l.byKey[key] = size
	l.count(key, countedSize(size))
}

func (l *ledger) remove(key string) {
	if size, exists := l.byKey[key]; exists {
		delete(l.byKey, key)
		l.count(key, -countedSize(size))
	}
}

func (l *ledger) count(key string, bytes int64) {
	namespace, _, _ := strings.Cut(strings.TrimPrefix(key, l.store.jobsPrefix()), "/")
	l.total += bytes
	l.byNamespace[namespace] += bytes
	if l.byNamespace[namespace] == 0 {
		delete(l.byNamespace, namespace)
	}
}

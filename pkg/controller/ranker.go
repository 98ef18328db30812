package controller

import (
	"context"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const rankerWorkers = 4

// Ranker assigns a rank index to pods that have none, such as those of a Deployment. The index is stored on the pod, so
// the other pods keep their ranks when one pod is replaced or the server restarts.
type Ranker struct {
	clients kube.Clients
	caches  *informers.Caches
	tables  *tablecache.Cache
	queue   *fairqueue.Queue

	mu sync.Mutex
	// unseen holds, for each table, the last pod that was annotated, in its state before the write. The entry is
	// removed once the informer shows the write.
	unseen map[tablecache.Key]*corev1.Pod
}

// NewRanker returns a Ranker. It must be called before the caches run.
func NewRanker(clients kube.Clients, caches *informers.Caches, tables *tablecache.Cache) *Ranker {
	r := &Ranker{
		clients: clients,
		caches:  caches,
		tables:  tables,
		queue:   fairqueue.New("ranker"),
		unseen:  map[tablecache.Key]*corev1.Pod{},
	}
	tables.Subscribe(r.queue.Add)
	return r
}

// Run works until ctx ends.
func (r *Ranker) Run(ctx context.Context) {
	r.queue.Serve(ctx, rankerWorkers, r.tables.Keys, r.sync)
	clear(r.unseen) // The workers have stopped.
}

func (r *Ranker) sync(ctx context.Context, key tablecache.Key) error {
	if r.isBehind(key) {
		r.queue.AddAfter(key, progressDelay)
		return nil
	}
	snapshot, err := r.tables.Latest(ctx, key)
	if err == nil && snapshot != nil && len(snapshot.Table.Unranked) > 0 {
		snapshot, err = r.tables.Get(ctx, key) // Which indexes are free must be known as of now.
	}
	if err != nil || snapshot == nil || snapshot.Workload.Deleting {
		return err
	}
	return r.assign(ctx, key, snapshot.Table.Unranked)
}

// assign annotates pods with their rank indexes.
func (r *Ranker) assign(ctx context.Context, key tablecache.Key, indexes []ranktable.RankIndex) error {
	pods := make([]*corev1.Pod, len(indexes))
	for i, rank := range indexes {
		pods[i] = r.caches.Pod(key.Namespace, rank.Pod)
		if pods[i] == nil || pods[i].Annotations[ascend.AnnotationRankIndex] != "" {
			return nil // The table is older than the pods. It is about to change, which triggers another sync.
		}
	}
	assigned := 0
	defer func() {
		if assigned > 0 {
			table := klog.KRef(key.Namespace, key.Name)
			klog.FromContext(ctx).Info("Assigned rank indexes", "table", table, "pods", assigned)
		}
	}()
	for i, pod := range pods {
		annotations := map[string]*string{ascend.AnnotationRankIndex: ptr.To(strconv.Itoa(indexes[i].Index))}
		err := annotatePod(ctx, r.clients, pod, annotations)
		if kube.IgnoreStale(err) != nil {
			return err
		}
		if err != nil {
			r.queue.AddAfter(key, progressDelay) // The pod has changed, but that need not change its table.
			return nil
		}
		assigned++
		r.mu.Lock()
		r.unseen[key] = pod
		r.mu.Unlock()
	}
	return nil
}

// isBehind reports whether the caches lack an index that was assigned, which could then be assigned to a second pod.
// Changes arrive in order, so it is enough to look for the last one.
func (r *Ranker) isBehind(key tablecache.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.unseen[key]; last != nil && r.caches.Pod(last.Namespace, last.Name) == last {
		return true
	}
	delete(r.unseen, key)
	return false
}

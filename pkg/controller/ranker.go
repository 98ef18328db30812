package controller

import (
	"context"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const rankerWorkers = 4

// Ranker gives a rank index to pods that have none, such as a Deployment's. The index is kept on
// the pod, so the ranks of the others stay as they are when one is replaced or we restart.
type Ranker struct {
	clients kube.Clients
	caches  *informers.Caches
	tables  *tablecache.Cache
	queue   *fairqueue.Queue

	mu sync.Mutex
	// unseen holds, by table, the last pod that we ranked, as it was before, until the cache shows it.
	unseen map[tablecache.Key]*corev1.Pod
}

// NewRanker returns a Ranker. It must be called before the caches run.
func NewRanker(clients kube.Clients, caches *informers.Caches, tables *tablecache.Cache) *Ranker {
	r := &Ranker{clients: clients, caches: caches, tables: tables, queue: fairqueue.New("ranker"), unseen: map[tablecache.Key]*corev1.Pod{}}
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
	pods := make([]*corev1.Pod, len(snapshot.Table.Unranked))
	for i, rank := range snapshot.Table.Unranked {
		if pods[i] = r.caches.Pod(key.Namespace, rank.Pod); pods[i] == nil || pods[i].Annotations[ascend.AnnotationRankIndex] != "" {
			return nil // The table is behind the pods. It is about to change, and will call us again.
		}
	}
	for i, rank := range snapshot.Table.Unranked {
		pod := pods[i]
		if err := annotatePod(ctx, r.clients, pod, map[string]*string{ascend.AnnotationRankIndex: ptr.To(strconv.Itoa(rank.Index))}); err != nil {
			if err = kube.IgnoreStale(err); err == nil {
				r.queue.AddAfter(key, progressDelay) // Not every change to a pod changes its table.
			}
			return err
		}
		r.mu.Lock()
		r.unseen[key] = pod
		r.mu.Unlock()
	}
	return nil
}

// isBehind reports whether the caches lack an index that we gave out, which they might then offer
// to another pod. Changes arrive in order, so the last one tells.
func (r *Ranker) isBehind(key tablecache.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.unseen[key]; last != nil && r.caches.Pod(last.Namespace, last.Name) == last {
		return true
	}
	delete(r.unseen, key)
	return false
}

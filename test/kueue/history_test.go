//go:build kueue && linux

package kueue

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// history has every change of a job's pods and Workload. Both are in one etcd, so their versions give their true order.
type history struct {
	mu      sync.Mutex
	changes []change
}

type change struct {
	revision int
	seen     time.Time
	job      types.UID
	name     string
	isPod    bool
	// holds is whether a pod needs quota now, or whether a Workload has it.
	holds     bool
	isEvicted bool
}

func watchHistory(ctx context.Context, t *testing.T, cluster *harness.Cluster) *history {
	h := &history{}
	clients, err := kube.NewClients(cluster.Config)
	require.NoError(t, err)
	workloads := clients.Kueue.Workloads("")
	before, err := workloads.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	for i := range before.Items {
		h.add(watch.Event{Type: watch.Added, Object: &before.Items[i]})
	}
	for _, open := range []cache.WatchFuncWithContext{workloads.Watch, cluster.Kube.CoreV1().Pods("").Watch} {
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, before.ResourceVersion,
			&cache.ListWatch{WatchFuncWithContext: open})
		require.NoError(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				h.add(event)
			}
		}()
	}
	return h
}

func (h *history) add(event watch.Event) {
	object, isObject := event.Object.(metav1.Object)
	if !isObject || kube.JobOwning(object) == nil {
		return
	}
	revision, _ := strconv.Atoi(object.GetResourceVersion())
	c := change{
		revision: revision, seen: time.Now(), job: kube.JobOwning(object).UID,
		name: cache.MetaObjectToName(object).String(),
	}
	switch object := object.(type) {
	case *corev1.Pod:
		if kube.JobOwning(object).Name == unlabelledJob {
			return
		}
		c.isPod = true
		c.holds = object.Status.Phase != corev1.PodSucceeded && object.Status.Phase != corev1.PodFailed
	case *kueueapi.Workload:
		is := func(kind string) bool { return meta.IsStatusConditionTrue(object.Status.Conditions, kind) }
		c.holds = is(kueueapi.Admitted) && !is(kueueapi.Finished)
		c.isEvicted = is(kueueapi.Evicted)
	}
	c.holds = c.holds && event.Type != watch.Deleted
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, c)
}

func (h *history) length() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.changes)
}

// check fails if a job ever had a pod without quota. It returns how long after its last pod each evicted job gave its
// quota back, in ascending order.
func (h *history) check(t *testing.T) (delays []time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	slices.SortStableFunc(h.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	type job struct {
		pods     sets.Set[string]
		hasQuota bool
		lastPod  time.Time
	}
	jobs := map[types.UID]*job{}
	for _, c := range h.changes {
		j := cmp.Or(jobs[c.job], &job{pods: sets.New[string]()})
		jobs[c.job] = j
		switch {
		case c.isPod && c.holds:
			j.pods.Insert(c.name)
		case c.isPod && j.pods.Has(c.name):
			j.pods.Delete(c.name)
			j.lastPod = c.seen
		case !c.isPod:
			if j.hasQuota && !c.holds && c.isEvicted && !j.lastPod.IsZero() {
				delays = append(delays, c.seen.Sub(j.lastPod))
			}
			j.hasQuota = c.holds
		}
		require.False(t, len(j.pods) > 0 && !j.hasQuota,
			"after a change of %s, these have no quota: %v", c.name, j.pods)
	}
	assert.NotEmpty(t, delays, "the history has no eviction")
	slices.Sort(delays)
	return delays
}

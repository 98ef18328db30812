package controller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// cachePatience is how long an object that we made may stay out of its cache before we ask the
// cluster whether it still exists.
const cachePatience = 5 * time.Second

// The delays after a refused create.
const firstRetry, slowestRetry = 100 * time.Millisecond, 30 * time.Second

// lastingRetry is the delay by which an error has come too often to be taken for a passing one.
const lastingRetry = 10 * time.Second

// memory is what we know of a job that the caches do not know yet. Losing it costs at most a
// request that is refused as a repeat: no outcome depends on it.
type memory struct {
	uid types.UID
	// stored is the job as we last wrote it.
	stored *v1.AscendJob
	rule   fetchedRule
	// checkpointed is whether the guard knows of the job, and of its end if it has one.
	checkpointed bool

	pods     expectations[*corev1.Pod]
	service  expectations[*corev1.Service]
	podGroup expectations[*scheduling.PodGroup]
	refusal  refusal
	quota    quotaBackOff
	churn    churnBackOff
	// lastStall is when a fault of the server last held the job up.
	lastStall time.Time

	pace       *pace
	departures departures
	filling    filling
}

// latest returns the cached job, unless the cache has yet to hear of our last write.
func (m *memory) latest(cached *v1.AscendJob) *v1.AscendJob {
	if m.stored != nil {
		if order, err := resourceversion.CompareResourceVersion(m.stored.ResourceVersion, cached.ResourceVersion); err == nil && order > 0 {
			return m.stored
		}
	}
	m.stored = nil
	return cached
}

func (m *memory) awaitsCaches() bool {
	return m.pods.pending() || m.service.pending() || m.podGroup.pending()
}

// expectations covers the time between a write of ours and its arrival in a cache, so that
// nothing is made twice, deleted twice or taken for lost.
type expectations[T kube.Object] struct {
	mu      sync.Mutex
	made    map[types.UID]T
	deleted sets.Set[types.UID]
	// progress is when the cache last caught up on something, or was found to be merely behind.
	progress time.Time
}

func (e *expectations[T]) expect(object T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.made) == 0 {
		e.made, e.progress = map[types.UID]T{}, time.Now()
	}
	e.made[object.GetUID()] = object
}

// gone is told of each deletion that the cache hears of.
func (e *expectations[T]) gone(uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.made, uid)
	e.deleted.Delete(uid)
}

func (e *expectations[T]) markDeleted(uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.deleted == nil {
		e.deleted = sets.New[types.UID]()
	}
	e.deleted.Insert(uid)
}

func (e *expectations[T]) wasDeleted(uid types.UID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.deleted.Has(uid)
}

func (e *expectations[T]) pending() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.made) > 0
}

// complete returns the cached objects and those that are on their way to the cache.
//
// An object that is deleted while a watch is broken never arrives. So once the cache has made no
// progress for a while, fetch is asked for the expected objects, up to the first that exists.
func (e *expectations[T]) complete(ctx context.Context, cached []T, fetch func(context.Context, string) (T, error)) ([]T, error) {
	expected, overdue := e.settle(cached)
	for overdue && len(expected) > 0 {
		live, err := fetch(ctx, expected[0].GetName())
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err == nil && live.GetUID() == expected[0].GetUID() {
			expected[0] = live
			e.confirm(live)
			break
		}
		e.gone(expected[0].GetUID())
		expected = expected[1:]
	}
	return append(cached, expected...), nil
}

func (e *expectations[T]) settle(cached []T) (expected []T, overdue bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := len(e.made)
	for _, object := range cached {
		delete(e.made, object.GetUID())
	}
	if len(e.made) < before {
		e.progress = time.Now()
	}
	return slices.Collect(maps.Values(e.made)), time.Since(e.progress) >= cachePatience
}

func (e *expectations[T]) confirm(live T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, ok := e.made[live.GetUID()]; ok {
		e.made[live.GetUID()] = live
	}
	e.progress = time.Now()
}

// refusal is the cluster's last refusal to create something for a job, and when to try again.
type refusal struct {
	mu       sync.Mutex
	obstacle lifecycle.Obstacle
	delay    time.Duration
	retryAt  time.Time
}

func (r *refusal) record(obstacle lifecycle.Obstacle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacle, r.delay = obstacle, min(max(2*r.delay, firstRetry), slowestRetry)
	r.obstacle.Lasting = obstacle.Lasting || r.delay >= lastingRetry
	r.retryAt = time.Now().Add(r.delay)
}

// show has an obstacle shown in the status, without a delay of its own. It reports whether that is a change.
func (r *refusal) show(obstacle lifecycle.Obstacle) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := r.obstacle != obstacle
	r.obstacle = obstacle
	return changed
}

func (r *refusal) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacle, r.delay, r.retryAt = lifecycle.Obstacle{}, 0, time.Time{}
}

// hurry ends the wait, because what was in the way may have gone.
func (r *refusal) hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retryAt = time.Time{}
}

func (r *refusal) get() (obstacle lifecycle.Obstacle, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.obstacle, max(time.Until(r.retryAt), 0)
}

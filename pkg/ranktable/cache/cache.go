// Package cache keeps the rank table of each workload. It computes a table once for each change of its pods, and
// notifies watchers and subscribers. It is not for use outside this module.
package cache

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

const (
	// builders is how many tables are computed at once, so that a huge one holds up no other.
	builders = 4
	// delayPerPod batches changes before an incomplete table is computed in the background. The work grows with the
	// size of the table, so the delay does too, and the CPU usage stays the same.
	delayPerPod = 500 * time.Microsecond
)

// Key names a table, as the resource "ranktables" does.
type Key = types.NamespacedName

// owner is an object that controls pods. A pod can name an owner only in its own namespace.
type owner struct {
	namespace string
	uid       types.UID
}

// Cache holds the tables. Its zero value is not usable.
type Cache struct {
	stale       *fairqueue.Queue
	synced      chan struct{}
	subscribers []func(Key)
	jobs        *informers.Informer[*v1.AscendJob]

	mu      sync.Mutex
	entries map[Key]*entry
	keys    map[owner]Key
	// pods holds pods whether or not their owner is known, since either may arrive first.
	pods   map[owner]map[types.UID]*ranktable.PodInfo
	owners map[types.UID]owner
	// reported counts the pods that have provided all that a table needs.
	reported map[owner]int
	// replicaSets holds the revision of each ReplicaSet of a Deployment, and deployments is the reverse index.
	replicaSets map[owner]map[owner]int64
	deployments map[owner]owner
	changes     *changeLog
}

type entry struct {
	// building lets one caller compute the table while the others wait for its result.
	building sync.Mutex

	// The rest is guarded by Cache.mu.
	workload      *Workload
	deliveryError string
	stale         bool
	snapshot      *Snapshot
	// rewritten, if anyone waits on it, is closed when the table's bytes change or it goes.
	rewritten chan struct{}
}

// New returns an empty cache, to be fed by Follow and started by Run.
func New() *Cache {
	return &Cache{
		stale:       fairqueue.New("ranktable"),
		synced:      make(chan struct{}),
		entries:     map[Key]*entry{},
		keys:        map[owner]Key{},
		pods:        map[owner]map[types.UID]*ranktable.PodInfo{},
		owners:      map[types.UID]owner{},
		reported:    map[owner]int{},
		replicaSets: map[owner]map[owner]int64{},
		deployments: map[owner]owner{},
		changes:     newChangeLog(time.Now()),
	}
}

// Subscribe registers a function that is called whenever a table is added, changed or removed. The function must not
// block or call the cache. Subscribe must be called before the informers start.
func (c *Cache) Subscribe(changed func(Key)) { c.subscribers = append(c.subscribers, changed) }

// Run computes tables until ctx ends. It must be called only after the informers have synced. Until then no table is
// served, because it could lack pods that exist.
func (c *Cache) Run(ctx context.Context) {
	for _, key := range c.Keys() {
		c.refresh(key)
	}
	close(c.synced)

	c.stale.Serve(ctx, builders, c.Keys, func(_ context.Context, key Key) error {
		c.refresh(key)
		return nil
	})
}

// Keys names every table.
func (c *Cache) Keys() []Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.entries))
}

// Filled is closed once tables are served.
func (c *Cache) Filled() <-chan struct{} { return c.synced }

func (c *Cache) waitForSync(ctx context.Context) error {
	select {
	case <-c.synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Get returns a table that reflects every change that the cache has received, or nil if there is
// no such workload. It fails only if ctx ends before the cache has synced.
func (c *Cache) Get(ctx context.Context, key Key) (*Snapshot, error) {
	if err := c.waitForSync(ctx); err != nil {
		return nil, err
	}
	return c.refresh(key), nil
}

// Latest is like Get, but may return an incomplete table that is out of date. That suits a subscriber, which is
// notified of the next table anyway.
func (c *Cache) Latest(ctx context.Context, key Key) (*Snapshot, error) {
	c.mu.Lock()
	var snapshot *Snapshot
	if e := c.entries[key]; e != nil {
		snapshot = e.snapshot
	}
	c.mu.Unlock()
	// A completed table that has changed since would be wrong, not just late.
	if snapshot == nil || snapshot.Table.Completed() {
		return c.Get(ctx, key)
	}
	return snapshot, c.waitForSync(ctx)
}

// Await is Get for a workload that the cache may not have seen yet. It waits until there is a table that meets a
// condition.
func (c *Cache) Await(ctx context.Context, key Key, condition func(*Snapshot) bool) (*Snapshot, error) {
	for {
		c.mu.Lock()
		changed := c.changes.changed
		c.mu.Unlock()
		snapshot, err := c.Get(ctx, key)
		if err != nil || snapshot != nil && condition(snapshot) {
			return snapshot, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// SetUndelivered records why a workload's table could not be delivered. An empty deliveryError means that it was.
func (c *Cache) SetUndelivered(workload *Workload, deliveryError string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[workload.Key()]; e != nil && e.workload.UID == workload.UID && e.deliveryError != deliveryError {
		e.deliveryError = deliveryError
		c.markStale(workload.owner())
	}
}

// refresh returns a table, which it computes first if that is due.
func (c *Cache) refresh(key Key) *Snapshot {
	c.mu.Lock()
	e := c.entries[key]
	c.mu.Unlock()
	if e == nil {
		return nil
	}
	e.building.Lock()
	defer e.building.Unlock()

	c.mu.Lock()
	previous := e.snapshot
	workload := e.workload
	deliveryError := e.deliveryError
	if !e.stale {
		c.mu.Unlock()
		return previous
	}
	e.stale = false
	pods := c.podsOf(workload)
	c.mu.Unlock()

	table := build(workload.Spec, pods)
	table.Status.DeliveryError = deliveryError
	next := newSnapshot(workload, table, previous, time.Now())

	c.mu.Lock()
	defer c.mu.Unlock()
	if next != previous && c.entries[key] == e {
		c.publish(key, previous, next)
		if previous == nil || !bytes.Equal(previous.Table.JSON, next.Table.JSON) {
			e.wake()
		}
	}
	e.snapshot = next
	return next
}

// build is ranktable.Build, except that a panic gives an incomplete table that says so. An earlier table may be wrong
// by now. The same pods would cause the same panic, so only their next change brings another try.
func build(spec ranktable.Spec, pods []*ranktable.PodInfo) (table *ranktable.Table) {
	err := panics.Contain(context.Background(), func() error {
		table = ranktable.Build(spec, pods)
		return nil
	})
	if err == nil {
		return table
	}
	return &ranktable.Table{
		Status:  v1.RankTableStatus{State: v1.RankTableInitializing, Format: string(spec.Format)},
		Reason:  ranktable.ReasonInternalError,
		Message: err.Error(),
		JSON:    []byte(ranktable.Initializing),
	}
}

func (c *Cache) publish(key Key, before, after *Snapshot) {
	c.changes.record(before, after)
	for _, changed := range c.subscribers {
		changed(key)
	}
}

func (c *Cache) setWorkload(workload *Workload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := workload.Key()
	if c.entries[key] == nil {
		c.entries[key] = &entry{}
	}
	c.entries[key].workload = workload
	c.keys[workload.owner()] = key
	c.markStale(workload.owner())
}

func (c *Cache) removeWorkload(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		return
	}
	delete(c.entries, key)
	delete(c.keys, e.workload.owner())
	e.wake()
	if e.snapshot != nil {
		c.publish(key, e.snapshot, nil)
	}
}

func (c *Cache) markStale(controller owner) {
	key, ok := c.keyOf(controller)
	if !ok {
		return
	}
	e := c.entries[key]
	// There is no delay if the table may now be complete, or was complete: pods wait for it, or use it.
	if c.reported[controller] >= e.workload.Spec.Pods() || e.snapshot != nil && e.snapshot.Table.Completed() {
		c.stale.Add(key)
	} else if !e.stale {
		c.stale.AddAfter(key, time.Duration(len(c.pods[controller]))*delayPerPod)
	}
	e.stale = true
}

// keyOf names the table that a controller's pods belong to.
func (c *Cache) keyOf(controller owner) (key Key, ok bool) {
	if deployment, ok := c.deployments[controller]; ok {
		controller = deployment
	}
	key, ok = c.keys[controller]
	return key, ok
}

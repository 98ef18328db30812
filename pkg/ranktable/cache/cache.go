// Package cache keeps the rank table of each workload. It computes a table once for each
// change of its pods, and tells watchers and subscribers. It is not for use outside this module.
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
	// delayPerPod gathers changes before an incomplete table is computed unasked. The work grows
	// with the table, so the delay does too, and the share of a core stays the same.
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
	filled      chan struct{}
	subscribers []func(Key)
	jobs        *informers.Informer[*v1.AscendJob]

	mu      sync.Mutex
	entries map[Key]*entry
	keys    map[owner]Key
	// members holds pods whether or not their owner is known, since either may arrive first.
	members map[owner]map[types.UID]*ranktable.Member
	owners  map[types.UID]owner
	// reported counts the members that lack nothing.
	reported map[owner]int
	// replicaSets holds the revision of each ReplicaSet of a Deployment, and deployments the way back.
	replicaSets map[owner]map[owner]int64
	deployments map[owner]owner
	journal     *journal
}

type entry struct {
	// building lets one caller compute the table while the others wait for its result.
	building sync.Mutex

	// The rest is guarded by Cache.mu.
	workload    *Workload
	undelivered string
	stale       bool
	snapshot    *Snapshot
	// rewritten, if anyone waits on it, is closed when the table's bytes change or it goes.
	rewritten chan struct{}
}

// New returns an empty cache, to be fed by Follow and started by Run.
func New() *Cache {
	return &Cache{
		stale:       fairqueue.New("ranktable"),
		filled:      make(chan struct{}),
		entries:     map[Key]*entry{},
		keys:        map[owner]Key{},
		members:     map[owner]map[types.UID]*ranktable.Member{},
		owners:      map[types.UID]owner{},
		reported:    map[owner]int{},
		replicaSets: map[owner]map[owner]int64{},
		deployments: map[owner]owner{},
		journal:     newJournal(time.Now()),
	}
}

// Subscribe has changed called whenever a table appears, changes or goes. changed must not block
// or call the cache. Subscribe must be called before the cache is fed.
func (c *Cache) Subscribe(changed func(Key)) { c.subscribers = append(c.subscribers, changed) }

// Run computes tables until ctx ends. It must be called only once the cache has been fed all that
// exists: until then no table is served, since one could lack pods that are there.
func (c *Cache) Run(ctx context.Context) {
	for _, key := range c.Keys() {
		c.refresh(key)
	}
	close(c.filled)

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
func (c *Cache) Filled() <-chan struct{} { return c.filled }

func (c *Cache) waitUntilFilled(ctx context.Context) error {
	select {
	case <-c.filled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Get returns a table that reflects every change the cache has been told of, or nil if there is
// no such workload. It fails only if ctx ends before the cache has filled.
func (c *Cache) Get(ctx context.Context, key Key) (*Snapshot, error) {
	if err := c.waitUntilFilled(ctx); err != nil {
		return nil, err
	}
	return c.refresh(key), nil
}

// Latest is Get for a subscriber, which will hear of the next table and so need not hurry it.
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
	return snapshot, c.waitUntilFilled(ctx)
}

// Await is Get for a workload that the cache may not have heard of yet. It waits until there is a
// table that passes a test.
func (c *Cache) Await(ctx context.Context, key Key, passes func(*Snapshot) bool) (*Snapshot, error) {
	for {
		c.mu.Lock()
		changed := c.journal.changed
		c.mu.Unlock()
		snapshot, err := c.Get(ctx, key)
		if err != nil || snapshot != nil && passes(snapshot) {
			return snapshot, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// SetUndelivered records why a workload's table is not where its manifest expects it, or with ""
// that it is.
func (c *Cache) SetUndelivered(workload *Workload, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[workload.Key()]; e != nil && e.workload.UID == workload.UID && e.undelivered != why {
		e.undelivered = why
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
	previous, workload, undelivered := e.snapshot, e.workload, e.undelivered
	if !e.stale {
		c.mu.Unlock()
		return previous
	}
	e.stale = false
	members := c.membersOf(workload)
	c.mu.Unlock()

	table := build(workload.Spec, members)
	table.Status.DeliveryError = undelivered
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
func build(spec ranktable.Spec, members []*ranktable.Member) (table *ranktable.Table) {
	err := panics.Contain(context.Background(), func() error {
		table = ranktable.Build(spec, members)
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
	c.journal.record(before, after)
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
	c.entries[key].workload, c.keys[workload.owner()] = workload, key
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
	// Pods wait for the table to be completed, or use one that no longer is.
	if c.reported[controller] >= e.workload.Spec.Pods() || e.snapshot != nil && e.snapshot.Table.Completed() {
		c.stale.Add(key)
	} else if !e.stale {
		c.stale.AddAfter(key, time.Duration(len(c.members[controller]))*delayPerPod)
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

// Package tablecache keeps the rank table of each workload. It computes a table once for each
// change of its pods, and tells watchers and subscribers. It is not for use outside this module.
package tablecache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// builders is how many tables are computed at once, so that a huge one holds up no other.
const builders = 4

// Key names a table, as the resource "ranktables" does.
type Key = types.NamespacedName

// owner is an object that controls pods. A pod can name an owner only in its own namespace.
type owner struct {
	namespace string
	uid       types.UID
}

// Cache holds the tables. Its zero value is not usable.
type Cache struct {
	stale       workqueue.TypedInterface[Key]
	filled      chan struct{}
	subscribers []func(Key)

	mu      sync.Mutex
	entries map[Key]*entry
	keys    map[owner]Key
	// members holds pods whether or not their owner is known, since either may arrive first.
	members map[owner]map[types.UID]*ranktable.Member
	journal *journal
}

type entry struct {
	// building lets one caller compute the table while the others wait for its result.
	building sync.Mutex

	// The rest is guarded by Cache.mu.
	workload *Workload
	stale    bool
	snapshot *Snapshot
}

// New returns an empty cache, to be fed by Follow and started by Run.
func New() *Cache {
	return &Cache{
		stale:   workqueue.NewTyped[Key](),
		filled:  make(chan struct{}),
		entries: map[Key]*entry{},
		keys:    map[owner]Key{},
		members: map[owner]map[types.UID]*ranktable.Member{},
		journal: newJournal(time.Now()),
	}
}

// Subscribe has changed called whenever a table appears, changes or goes. changed must not block
// or call the cache. Subscribe must be called before the cache is fed.
func (c *Cache) Subscribe(changed func(Key)) { c.subscribers = append(c.subscribers, changed) }

// Run computes tables until ctx ends. It must be called only once the cache has been fed all that
// exists: until then no table is served, since one could lack pods that are there.
func (c *Cache) Run(ctx context.Context) {
	c.mu.Lock()
	known := slices.Collect(maps.Keys(c.entries))
	c.mu.Unlock()
	for _, key := range known {
		c.refresh(key)
	}
	close(c.filled)

	var workers sync.WaitGroup
	for range builders {
		workers.Go(func() {
			for key, done := c.stale.Get(); !done; key, done = c.stale.Get() {
				c.refresh(key)
				c.stale.Done(key)
			}
		})
	}
	<-ctx.Done()
	c.stale.ShutDown()
	workers.Wait()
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

// GetFor is Get for a job that was read from storage, which the cache may not have heard of yet.
// It waits until it has.
func (c *Cache) GetFor(ctx context.Context, job metav1.Object) (*Snapshot, error) {
	for {
		c.mu.Lock()
		changed := c.journal.changed
		c.mu.Unlock()
		snapshot, err := c.Get(ctx, Key{Namespace: job.GetNamespace(), Name: job.GetName()})
		if err != nil || snapshot != nil && snapshot.Describes(job) {
			return snapshot, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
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
	previous, workload, stale := e.snapshot, e.workload, e.stale
	if !stale {
		c.mu.Unlock()
		return previous
	}
	e.stale = false
	members := c.membersOf(workload)
	c.mu.Unlock()

	next := newSnapshot(workload, ranktable.Build(workload.Spec, members), previous, time.Now())

	c.mu.Lock()
	defer c.mu.Unlock()
	if next != previous && c.entries[key] == e {
		c.publish(key, previous, next)
	}
	e.snapshot = next
	return next
}

func (c *Cache) membersOf(workload *Workload) []*ranktable.Member {
	return slices.Collect(maps.Values(c.members[workload.owner()]))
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
	if e.snapshot != nil {
		c.publish(key, e.snapshot, nil)
	}
}

// podChanged files a pod under its controller. Labels alone make no member.
func (c *Cache) podChanged(old, now *corev1.Pod) {
	was, hadOwner := ownerOf(old)
	is, hasOwner := ownerOf(now)

	var previous, member *ranktable.Member
	if hasOwner {
		c.mu.Lock()
		previous = c.members[is][now.UID]
		c.mu.Unlock()
		member = ranktable.NewMember(now, previous)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if hadOwner && was != is {
		if delete(c.members[was], old.UID); len(c.members[was]) == 0 {
			delete(c.members, was)
		}
		c.markStale(was)
	}
	if member != previous {
		if c.members[is] == nil {
			c.members[is] = map[types.UID]*ranktable.Member{}
		}
		c.members[is][now.UID] = member
		c.markStale(is)
	}
}

func ownerOf(pod *corev1.Pod) (controller owner, ok bool) {
	if pod == nil {
		return owner{}, false
	}
	reference := metav1.GetControllerOfNoCopy(pod)
	if reference == nil {
		return owner{}, false
	}
	return owner{pod.Namespace, reference.UID}, true
}

func (c *Cache) markStale(controller owner) {
	if key, ok := c.keys[controller]; ok {
		c.entries[key].stale = true
		c.stale.Add(key)
	}
}

package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// changeLogLength is how many changes a watcher may fall behind.
const changeLogLength = 4096

// ErrExpired means that a version is too old, or was issued by another process.
var ErrExpired = errors.New("the resourceVersion is too old or is another server's; list again")

// Change is a step in the history of the tables. Before is nil for a new table, and After for one
// that has gone.
type Change struct {
	Version       uint64
	Before, After *v1.RankTable
}

// changeLog numbers the changes and keeps the latest. Tables change without a write to storage, so
// their versions are a counter of this process.
type changeLog struct {
	// Every change after oldest, up to latest, is in the ring.
	oldest, latest uint64
	ring           [changeLogLength]Change
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

// newChangeLog starts a million versions further on for each millisecond of the clock, so that no
// two processes issue the same one and a later process issues higher ones.
func newChangeLog(now time.Time) *changeLog {
	epoch := uint64(now.UnixMilli()) << 20
	return &changeLog{oldest: epoch, latest: epoch, changed: make(chan struct{})}
}

// record adds a change. It sets the resourceVersion of after, which must not have been shared yet.
func (log *changeLog) record(before, after *Snapshot) {
	log.latest++
	log.oldest = max(log.oldest, log.latest-changeLogLength)
	change := Change{Version: log.latest}
	if before != nil {
		change.Before = before.Summary
	}
	if after != nil {
		after.Summary.ResourceVersion = strconv.FormatUint(log.latest, 10)
		change.After = after.Summary
	}
	log.ring[log.latest%changeLogLength] = change
	close(log.changed)
	log.changed = make(chan struct{})
}

// List returns the tables of a namespace, or of all if it is empty, sorted by namespace and name,
// and the version that they are current at.
func (c *Cache) List(ctx context.Context, namespace string) (tables []*v1.RankTable, version uint64, err error) {
	if err := c.waitForSync(ctx); err != nil {
		return nil, 0, err
	}
	c.mu.Lock()
	for key, e := range c.entries {
		if e.snapshot != nil && (namespace == "" || namespace == key.Namespace) {
			tables = append(tables, e.snapshot.Summary)
		}
	}
	version = c.changes.latest
	c.mu.Unlock()

	slices.SortFunc(tables, func(a, b *v1.RankTable) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return tables, version, nil
}

// Since returns the changes after a version, and a channel that is closed when there are more.
func (c *Cache) Since(version uint64) (changes []Change, more <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	log := c.changes
	if version < log.oldest || version > log.latest {
		return nil, nil, ErrExpired
	}
	for next := version + 1; next <= log.latest; next++ {
		changes = append(changes, log.ring[next%changeLogLength])
	}
	return changes, log.changed, nil
}

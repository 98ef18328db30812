package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// sweepDelay leaves a tombstone to the request that wrote it, which normally deletes it at once.
const sweepDelay = 5 * time.Second

// sweeper deletes the tombstones that a killed server has left. Every replica has one, since a second deletion is
// harmless.
type sweeper struct {
	envelopes client

	mu         sync.Mutex
	tombstones map[string]tombstone
}

type tombstone struct {
	version string
	seen    time.Time
}

func (s *sweeper) observe(change watch.EventType, changed *envelope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change != watch.Deleted && changed.isTombstone() {
		s.tombstones[changed.Name] = tombstone{version: changed.ResourceVersion, seen: time.Now()}
	} else {
		delete(s.tombstones, changed.Name)
	}
}

func (s *sweeper) sweep(ctx context.Context) error {
	s.mu.Lock()
	tombstones := maps.Clone(s.tombstones)
	s.mu.Unlock()
	for name, left := range tombstones {
		if time.Since(left.seen) < sweepDelay {
			continue
		}
		if err := s.envelopes.sweep(ctx, name, left.version); err != nil {
			return err
		}
		s.mu.Lock()
		if s.tombstones[name] == left {
			delete(s.tombstones, name)
		}
		s.mu.Unlock()
	}
	return nil
}

package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// BelowCache returns what the cacher of a decorated storage reads from.
func BelowCache(decorated storage.Interface) storage.Interface {
	layers := decorated.(*cached)
	return belowCache{Interface: layers.direct, feed: *layers.feed}
}

type belowCache struct {
	storage.Interface
	feed feed
}

func (b belowCache) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	return b.feed.Watch(ctx, key, options)
}

// Empty deletes every envelope, so that the next test has a new store.
func (s *Store) Empty(ctx context.Context) error {
	all, err := s.envelopes.list(ctx, 0)
	if err != nil {
		return err
	}
	return forEach(ctx, all.Items, func(ctx context.Context, left envelope) error {
		_, err := s.remove(ctx, left.Name, left.revision())
		return err
	})
}

// WriteBarrier returns the revision of a new barrier.
func (s *Store) WriteBarrier(ctx context.Context) (int64, error) {
	return newBarrier(s.envelopes).do(ctx)
}

package cluster_test

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
)

// withoutTTL is for a test that sets a time to live, but does not check it. See noTTL.
type withoutTTL struct{ storage.Interface }

func (s withoutTTL) GuaranteedUpdate(ctx context.Context, key string, into runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object) error {
	forever := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		next, _, err := update(old, meta)
		return next, nil, err
	}
	return s.Interface.GuaranteedUpdate(ctx, key, into, ignoreNotFound, preconditions, forever, cached)
}

// awaitingCache is for tests that expect a new pod in the cache. The library waits likewise for its own cacher.
type awaitingCache struct{ storage.Interface }

func (s awaitingCache) Create(ctx context.Context, key string, pod, into runtime.Object, ttl uint64) error {
	if err := s.Interface.Create(ctx, key, pod, into, ttl); err != nil {
		return err
	}
	return s.Get(ctx, key, storage.GetOptions{ResourceVersion: into.(*example.Pod).ResourceVersion}, &example.Pod{})
}

// atLastCreate is for tests that expect a consistent read to have the revision of their last create. See exactRevision.
// It asks for that revision, so that the tests still check paging and streamed lists.
type atLastCreate struct {
	awaitingCache
	version string
}

func newAtLastCreate(pods storage.Interface) *atLastCreate {
	return &atLastCreate{awaitingCache: awaitingCache{pods}}
}

func (s *atLastCreate) Create(ctx context.Context, key string, pod, into runtime.Object, ttl uint64) error {
	err := s.awaitingCache.Create(ctx, key, pod, into, ttl)
	s.version = into.(*example.Pod).ResourceVersion
	return err
}

func (s *atLastCreate) GetList(ctx context.Context, key string, options storage.ListOptions,
	into runtime.Object) error {
	if options.ResourceVersion == "" && options.Predicate.Continue == "" {
		options.ResourceVersion = s.version
		options.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}
	return s.Interface.GetList(ctx, key, options, into)
}

func (s *atLastCreate) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	options.ResourceVersion = s.version
	return s.Interface.Watch(ctx, key, options)
}

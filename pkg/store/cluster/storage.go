package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	etcd "go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	etcdfeature "k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/cache"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

// DefaultQuota is half of etcd's default, because the cluster needs the rest.
const DefaultQuota = 1 << 30

var errClusterFull = space.FullError("the cluster's etcd has reached its quota (NOSPACE). " +
	"Its administrator must free space in it, and clear the alarm")

// Storage serves the jobs of one store to the API. It also implements store.Space.
type Storage struct {
	*space.Ledger
	store   *Store
	monitor *monitor
	sweeper *sweeper
}

// NewStorage returns a Storage for the store with this ID. If that store is replaced or deleted, the Storage calls
// onStop, and answers 503 from then on.
func NewStorage(backend *Store, id string, limits space.Limits, onStop func(error)) *Storage {
	return &Storage{
		Ledger:  space.NewLedger(limits),
		store:   backend,
		monitor: &monitor{id: id, onStop: onStop},
		sweeper: &sweeper{envelopes: backend.envelopes, tombstones: map[string]tombstone{}},
	}
}

// Maintain must be called about once a second.
func (s *Storage) Maintain(ctx context.Context) error {
	s.ForgetIdleLimiters()
	return s.sweeper.sweep(ctx)
}

// ExplainNoSpace implements store.Space.
func (*Storage) ExplainNoSpace(err error) error {
	if err != nil && strings.Contains(err.Error(), "mvcc: database space exceeded") {
		return errClusterFull
	}
	return err
}

// Decorate is a generic.StorageDecorator. It may be called once. The process must have turned streamed lists off.
func (s *Storage) Decorate(
	config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
	newJob, newList func() runtime.Object,
	attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	if err := adaptLibrary(); err != nil {
		return nil, nil, err
	}
	versioner := storage.APIObjectVersioner{}
	keys := newKeyValues(s.store, s.monitor, s.Ledger, strings.TrimSuffix(prefix, "/")+"/")
	// The library uses the rest of etcd's client only for watches and for objects that expire.
	client := &etcd.Client{Client: clientv3.NewCtxClient(context.Background()), Kubernetes: keys}
	direct, err := etcd3.New(client, nil, config.Codec, newJob, newList, "", prefix, config.GroupResource,
		config.Transformer, etcd3.NewDefaultLeaseManagerConfig(), etcd3.NewDefaultDecoder(config.Codec, versioner),
		versioner)
	if err != nil {
		return nil, nil, err
	}
	source := &feed{
		Interface:   direct,
		keys:        keys,
		monitor:     s.monitor,
		ledger:      s.Ledger,
		envelopes:   s.store.envelopes,
		barrier:     newBarrier(s.store.envelopes),
		sweeper:     s.sweeper,
		transformer: config.Transformer,
		codec:       config.Codec,
		newJob:      newJob,
	}
	jobs, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage:             source,
		Versioner:           versioner,
		GroupResource:       config.GroupResource,
		EventsHistoryWindow: config.EventsHistoryWindow,
		ResourcePrefix:      prefix,
		KeyFunc:             key,
		NewFunc:             newJob,
		NewListFunc:         newList,
		GetAttrsFunc:        attributes,
		IndexerFuncs:        triggers,
		Indexers:            indexers,
		Codec:               config.Codec,
	})
	if err != nil {
		return nil, nil, err
	}
	return &cached{Interface: cacher.NewCacheDelegator(jobs, direct), direct: direct, feed: source}, jobs.Stop, nil
}

// adaptLibrary changes two settings of the whole process.
var adaptLibrary = sync.OnceValue(func() error {
	etcdfeature.DefaultFeatureSupportChecker = envelopeFeatures{etcdfeature.DefaultFeatureSupportChecker}
	// That check would read every envelope every five minutes.
	noCheck := map[string]bool{string(features.DetectCacheInconsistency): false}
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(noCheck)
})

// envelopeFeatures answers the questions that the library would put to etcd.
type envelopeFeatures struct {
	etcdfeature.FeatureSupportChecker
}

func (envelopeFeatures) Supports(feature storage.Feature) bool {
	return feature == storage.RequestWatchProgress
}

// cached reads from the cache where it can, and never from the cache of a store that has been replaced.
type cached struct {
	storage.Interface
	direct storage.Interface
	feed   *feed
}

func (c *cached) Get(ctx context.Context, key string, options storage.GetOptions, into runtime.Object) error {
	if err := c.feed.monitor.err(); err != nil {
		return err
	}
	return c.Interface.Get(ctx, key, options, into)
}

// GetList also works while writes fail. A page that was not read from the cache can be ahead of the cache.
func (c *cached) GetList(ctx context.Context, key string, options storage.ListOptions, into runtime.Object) error {
	if err := c.feed.monitor.err(); err != nil {
		return err
	}
	err := c.Interface.GetList(ctx, key, options, into)
	if errors.Is(err, errBarrier) || storage.IsTooLargeResourceVersion(err) && options.Predicate.Continue != "" {
		return c.direct.GetList(ctx, key, options, into)
	}
	return err
}

func (c *cached) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	if err := c.feed.monitor.err(); err != nil {
		return nil, err
	}
	return c.Interface.Watch(ctx, key, options)
}

func (c *cached) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	revision, err := c.feed.currentRevision(ctx)
	return uint64(revision), c.feed.monitor.toAPIError(err)
}

func (c *cached) RequestWatchProgress(ctx context.Context) error {
	return c.feed.RequestWatchProgress(ctx)
}

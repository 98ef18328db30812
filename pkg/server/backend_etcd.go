package server

import (
	"context"
	"errors"

	"k8s.io/apiserver/pkg/registry/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

var errEtcdStopped = errors.New("the embedded etcd has stopped")

// etcdBackend is the embedded or an external etcd.
type etcdBackend struct {
	*etcd.Store
	options etcd.SpaceOptions
	fail    context.CancelCauseFunc
}

// openEtcd first evicts the snapshots that are in the store's way. It calls fail if an embedded etcd stops later.
func openEtcd(ctx context.Context, o *Options, snapshots *backup.Snapshots,
	fail context.CancelCauseFunc) (backend, error) {
	if err := snapshots.Evict(ctx); err != nil {
		// Open reports what is wrong with the volume.
		klog.FromContext(ctx).V(1).Info("Snapshots could not be removed", "err", err)
	}
	opened, err := o.location().Etcd.Open(ctx)
	if err != nil {
		return nil, err
	}
	if opened.Embedded != nil {
		go func() {
			<-opened.Embedded.Stopped()
			fail(errEtcdStopped)
		}()
	}
	return etcdBackend{Store: opened, options: o.spaceOptions(), fail: fail}, nil
}

func (etcdBackend) repair(context.Context) error { return nil }
func (b etcdBackend) close()                     { b.Close() }

func (b etcdBackend) serve(ctx context.Context, storeGuard *guard.Guard) (servedStore, error) {
	space, err := etcd.NewSpace(ctx, b.Store, b.options)
	return servedEtcd{Space: space, backend: b, guard: storeGuard}, err
}

type servedEtcd struct {
	*etcd.Space
	backend etcdBackend
	guard   *guard.Guard
}

func (s servedEtcd) maintain(ctx context.Context) error {
	usage, err := s.Maintain(ctx)
	if usage.Size > 0 {
		metrics.StoreSize.Set(float64(usage.Size))
		metrics.StoreQuota.Set(float64(usage.Quota))
	}
	return err
}

// checkVolume stops the server before a full volume makes etcd crash. The next server answers 503 until there is space.
func (s servedEtcd) checkVolume() {
	if embedded := s.backend.Embedded; embedded != nil {
		if full := embedded.CheckVolume(); errors.As(full, new(store.UnusableError)) {
			s.backend.fail(full)
		}
	}
}

func (s servedEtcd) applyTo(config *genericserver.RecommendedConfig,
	options *genericoptions.RecommendedOptions) (generic.RESTOptionsGetter, error) {
	options.Etcd.StorageConfig.Transport.ServerList = s.backend.Endpoints()
	err := applyOptions(config, options)
	return config.RESTOptionsGetter, err
}

func (s servedEtcd) requestGuard() ascendjob.Guard { return s.guard }

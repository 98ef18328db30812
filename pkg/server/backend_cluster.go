package server

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// minDeleteWorkers speeds up the deletion of a namespace, because each job takes two requests to kube-apiserver.
const minDeleteWorkers = 4

// clusterBackend is the cluster's own etcd.
type clusterBackend struct {
	*cluster.Store
	limits space.Limits
	fail   context.CancelCauseFunc
}

func openCluster(o *Options, fail context.CancelCauseFunc) (backend, error) {
	clients, err := kube.Connect(o.generic.CoreAPI.CoreAPIKubeconfigPath)
	if err != nil {
		return nil, err
	}
	opened, err := cluster.New(clients, o.namespace)
	return clusterBackend{Store: opened, limits: o.limits.forCluster(), fail: fail}, err
}

func (b clusterBackend) repair(ctx context.Context) error { return b.UndeleteIfReinstalled(ctx) }
func (clusterBackend) close()                             {}

func (b clusterBackend) serve(_ context.Context, storeGuard *guard.Guard) (servedStore, error) {
	metrics.StoreQuota.Set(float64(b.limits.Capacity))
	storage := cluster.NewStorage(b.Store, storeGuard.StoreID(), b.limits, b.fail)
	return servedCluster{Storage: storage, guard: storeGuard}, nil
}

type servedCluster struct {
	*cluster.Storage
	guard *guard.Guard
}

func (s servedCluster) maintain(ctx context.Context) error {
	metrics.StoreSize.Set(float64(s.Totals().Bytes))
	return s.Maintain(ctx)
}

func (servedCluster) checkVolume() {}

func (s servedCluster) applyTo(config *genericserver.RecommendedConfig,
	options *genericoptions.RecommendedOptions) (generic.RESTOptionsGetter, error) {
	// With these options, the library would insist on etcd's addresses, and check its health.
	storage := options.Etcd
	options.Etcd = nil
	err := applyOptions(config, options)
	storage.StorageConfig.StorageObjectCountTracker = config.StorageObjectCountTracker
	storage.DeleteCollectionWorkers = max(storage.DeleteCollectionWorkers, minDeleteWorkers)
	factory := &genericoptions.SimpleStorageFactory{StorageConfig: storage.StorageConfig}
	return withDecorator{storage.CreateRESTOptionsGetter(factory, nil), s.Decorate}, err
}

// requestGuard sends no request for a check, because the storage itself notices if its store is replaced.
func (s servedCluster) requestGuard() ascendjob.Guard { return guard.Passive{Guard: s.guard} }

type withDecorator struct {
	next      generic.RESTOptionsGetter
	decorator generic.StorageDecorator
}

func (g withDecorator) GetRESTOptions(resource schema.GroupResource,
	example runtime.Object) (generic.RESTOptions, error) {
	options, err := g.next.GetRESTOptions(resource, example)
	options.Decorator = g.decorator
	return options, err
}

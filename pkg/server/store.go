package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/migrate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// maxReopenInterval is the longest wait between two attempts to open a damaged store.
const maxReopenInterval = 15 * time.Second

var errEtcdStopped = errors.New("the embedded etcd has stopped")

// openStore first evicts the snapshots that are in the store's way. It calls fail if an embedded etcd stops later.
func openStore(ctx context.Context, location etcd.Location, snapshots *backup.Snapshots,
	fail context.CancelCauseFunc) (*etcd.Store, error) {
	if err := snapshots.Evict(ctx); err != nil {
		// Open reports what is wrong with the volume.
		klog.FromContext(ctx).V(1).Info("Snapshots could not be removed", "err", err)
	}
	backend, err := location.Open(ctx)
	if err != nil {
		return nil, err
	}
	if backend.Embedded != nil {
		go func() {
			<-backend.Embedded.Stopped()
			fail(errEtcdStopped)
		}()
	}
	return backend, nil
}

// waitForVolume answers 503 until it can open a store whose volume or files were unusable at first.
func waitForVolume(ctx context.Context, unavailable unavailableServer, configMaps coreclient.ConfigMapInterface,
	unusable store.UnusableError, open func(context.Context) (*etcd.Store, error)) (*etcd.Store, error) {
	var backend *etcd.Store
	nextAttempt := time.Now().Add(retryInterval)
	err := unavailable.serveUntil(ctx, unusable, func(ctx context.Context) (err error) {
		if start := time.Now(); start.After(nextAttempt) {
			backend, err = open(ctx)
			if !errors.As(err, &unusable) {
				return err
			}
			// The check of the files is costly, and holds the lock that the restore command needs.
			nextAttempt = time.Now().Add(min(10*time.Since(start), maxReopenInterval))
		}
		err = state.UpdateRecord(ctx, configMaps, func(record *state.Record) error {
			record.Unavailable = unusable.Error()
			return nil
		})
		return cmp.Or(err, error(unusable))
	})
	return backend, err
}

// waitForGuard answers 503 until the store matches the cluster's record. A migration imports its jobs meanwhile.
func waitForGuard(ctx context.Context, unavailable unavailableServer, storeGuard *guard.Guard,
	importJobs func(context.Context) error) error {
	var mismatch guard.MismatchError
	if err := storeGuard.Init(ctx); !errors.As(err, &mismatch) {
		return err
	}
	return unavailable.serveUntil(ctx, mismatch, func(ctx context.Context) error {
		if err := importJobs(ctx); err != nil {
			return err
		}
		return storeGuard.Init(ctx)
	})
}

// importer returns a function that copies the CRD's jobs into the store, if the migrate command has asked for that.
func importer(backend store.Interface, clients kube.Clients, namespace string) func(context.Context) error {
	return func(ctx context.Context) error {
		return migrate.ImportIfRequested(ctx, backend, clients, namespace, lifecycle.TakeOver)
	}
}

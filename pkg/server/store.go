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
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/migrate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const (
	// maxReopenInterval is the longest wait between two attempts to open a damaged store.
	maxReopenInterval = 15 * time.Second
	// restoreTimeout is less than the time after which the chart's liveness probe kills the server.
	restoreTimeout = 2 * time.Minute
)

// openStore returns a store.UnusableError if an embedded etcd cannot run. It calls fail if the store is lost later.
func openStore(ctx context.Context, o *Options, snapshots *backup.Snapshots,
	fail context.CancelCauseFunc) (backend, error) {
	if o.location().IsCluster() {
		return openCluster(o, fail)
	}
	return openEtcd(ctx, o, snapshots, fail)
}

// waitForVolume answers 503 until it can open a store whose volume or files were unusable at first.
func waitForVolume(ctx context.Context, unavailable unavailableServer, configMaps coreclient.ConfigMapInterface,
	unusable store.UnusableError, open func(context.Context) (backend, error)) (backend, error) {
	var opened backend
	nextAttempt := time.Now().Add(retryInterval)
	err := unavailable.serveUntil(ctx, unusable, func(ctx context.Context) (err error) {
		if start := time.Now(); start.After(nextAttempt) {
			opened, err = open(ctx)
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
	return opened, err
}

// waitForGuard answers 503 until the store matches the cluster's record. The steps can make it match meanwhile.
func waitForGuard(ctx context.Context, unavailable unavailableServer, storeGuard *guard.Guard,
	steps ...func(context.Context) error) error {
	var mismatch guard.MismatchError
	if err := storeGuard.Init(ctx); !errors.As(err, &mismatch) {
		return err
	}
	return unavailable.serveUntil(ctx, mismatch, func(ctx context.Context) error {
		for _, step := range steps {
			// Init reports an unusable store, and writes that to the record.
			if err := step(ctx); err != nil && !errors.As(err, new(store.UnusableError)) {
				return err
			}
		}
		return storeGuard.Init(ctx)
	})
}

// waitForRestore is for a server that has stopped because its store has changed. A restore that has caused this uses
// the server's embedded etcd, and often runs in its container, so the server's exit would interrupt it.
func waitForRestore(stopped context.Context, backend store.Interface) {
	if backend.Kind() != store.Embedded || !errors.As(context.Cause(stopped), new(guard.MismatchError)) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(stopped), restoreTimeout)
	defer cancel()
	klog.FromContext(ctx).Info("Waiting for the store's lock before etcd is stopped")
	if err := backend.WithLock(ctx, func(context.Context) error { return nil }); err != nil {
		klog.FromContext(ctx).Error(err, "A restore may be interrupted, and must then be run again")
	}
}

// importer returns a function that copies the CRD's jobs into the store, if the migrate command has asked for that.
func importer(backend store.Interface, clients kube.Clients, namespace string) func(context.Context) error {
	return func(ctx context.Context) error {
		return migrate.ImportIfRequested(ctx, backend, clients, namespace, lifecycle.TakeOver)
	}
}

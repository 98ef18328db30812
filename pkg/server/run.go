package server

import (
	"context"
	"errors"
	"os"
	"runtime/debug"

	logsapi "k8s.io/component-base/logs/api/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/uninstall"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/move"
)

// gcPercent is half of Go's default. Each write of a large job leaves many copies of it behind as garbage.
const gcPercent = 50

// Run serves until ctx ends.
func Run(ctx context.Context, options *Options) error {
	options.Complete()
	if err := errors.Join(options.Validate(), logsapi.ValidateAndApply(options.logging, nil)); err != nil {
		return err
	}
	kube.DisableStreamingLists()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := run(running, options, fail)
	switch {
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return nil
	case ctx.Err() == nil && running.Err() != nil:
		return context.Cause(running)
	}
	return err
}

// run starts the parts of the server in order. A part that runs in the background calls fail to stop the server.
func run(ctx context.Context, o *Options, fail context.CancelCauseFunc) (err error) {
	snapshots := o.snapshots.newSnapshots(o.location().Etcd)
	open := func(ctx context.Context) (backend, error) { return openStore(ctx, o, snapshots, fail) }
	backend, err := open(ctx)
	var unusable store.UnusableError
	if err != nil && !errors.As(err, &unusable) {
		return err
	}
	defer func() {
		fail(err) // This comes first, or the closing of etcd would be reported as the cause.
		if backend != nil {
			waitForRestore(ctx, backend)
			backend.close()
		}
	}()

	clients, err := kube.Connect(o.generic.CoreAPI.CoreAPIKubeconfigPath)
	if err != nil {
		return err
	}
	certificates, err := startCertificates(ctx, clients, o.namespace, o.certificates, o.generic.SecureServing)
	if err != nil {
		return err
	}
	blocker := uninstall.NewBlocker(clients)
	unavailable := unavailableServer{address: o.apiAddress(), certificates: certificates, blocker: blocker}
	if backend == nil {
		backend, err = waitForVolume(ctx, unavailable, clients.Kube.CoreV1().ConfigMaps(o.namespace), unusable, open)
		if err != nil {
			return err
		}
	}

	storeGuard := guard.New(backend, clients, o.namespace)
	mover := move.NewMover(backend, clients.Kube.CoreV1().ConfigMaps(o.namespace))
	err = waitForGuard(ctx, unavailable, storeGuard, backend.repair,
		importer(backend, clients, o.namespace), mover.Sync)
	if err != nil {
		return err
	}
	go func() {
		if mismatch := storeGuard.Run(ctx); mismatch != nil {
			fail(mismatch)
		}
	}()
	served, err := backend.serve(ctx, storeGuard)
	if err != nil {
		return err
	}

	deps := dependencies{
		clients:      clients,
		backend:      backend,
		guard:        storeGuard,
		served:       served,
		snapshots:    snapshots,
		certificates: certificates,
		blocker:      blocker,
	}
	startMaintenance(ctx, deps, o.namespace, o.snapshots.interval)
	return serve(ctx, o, deps)
}

func serve(ctx context.Context, options *Options, deps dependencies) error {
	config, err := options.config(ctx, deps)
	if err != nil {
		return err
	}
	server, err := config.New(ctx)
	if err != nil {
		return err
	}
	return server.Run(ctx)
}

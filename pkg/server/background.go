package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/warning"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/supervision"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/election"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/delivery"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// migrationPollInterval is how soon the controller starts after a migration has ended.
const migrationPollInterval = 100 * time.Millisecond

// backgroundWork returns all that runs beside the API. Every replica computes rank tables and serves them to
// agents. Only the leader runs the controllers and accepts supervisors. The job client in clients must use the server's
// loopback address.
func (c *Config) backgroundWork(clients kube.Clients, local ascendjob.Local, tables *tablecache.Cache,
	agents *agentListener) func(context.Context) {
	caches := informers.NewCaches(clients, local)
	tables.Follow(caches)
	recorder := events.New(clients.Kube.CoreV1(), scheme)
	jobs := controller.New(controller.Config{
		Clients:     clients,
		Statuses:    local,
		Caches:      caches,
		Tables:      tables,
		Schedulers:  c.rules.Schedulers,
		Agent:       agents.agent,
		Guard:       c.guard,
		Recorder:    recorder,
		FairQueuing: c.fairQueuing,

		KeepEvidence: c.keepEvidence,
	})
	ranker := controller.NewRanker(clients, caches, tables)
	publisher := delivery.New(delivery.Config{
		Kube:          clients.Kube,
		Caches:        caches,
		Tables:        tables,
		Recorder:      recorder,
		SharedStorage: c.rankTableDir,
	})

	lease := election.NewLease(clients.Kube.CoordinationV1(), c.namespace, name).WithAddress(c.agents.ownAddress)
	agents.routes.Handle(heartbeat.Path, supervision.Endpoint{
		Hub: jobs.Supervisors(), Tokens: agents.tokens, Pod: caches.Pods.Get, Leader: lease.HolderAddress,
	})

	lead := func(ctx context.Context) {
		metrics.Leader.Set(1)
		defer metrics.Leader.Set(0)
		runAll(ctx, jobs.Run, ranker.Run, publisher.Run)
	}
	control := func(ctx context.Context) {
		if !c.enableController || !waitForMigration(ctx, c.guard) {
			return
		}
		if c.backend.Kind() == store.Embedded {
			// The lock on the data directory allows only one server, and a restart then waits for no Lease.
			lead(ctx)
			return
		}
		// A replica that loses the Lease keeps serving, and becomes a candidate again.
		for ctx.Err() == nil {
			lease.Hold(ctx, func(ctx context.Context) {
				caches.CatchUp(ctx)
				lead(ctx)
			})
		}
	}
	return func(ctx context.Context) {
		defer recorder.Shutdown()
		if caches.Start(ctx) {
			runAll(ctx, tables.Run, agents.Run, c.blocker.Run, control)
		}
	}
}

// waitForMigration waits until no migration is under way. It returns false if ctx ends first.
func waitForMigration(ctx context.Context, storeGuard *guard.Guard) bool {
	hasEnded := func(context.Context) (bool, error) { return !storeGuard.Migrating(), nil }
	return wait.PollUntilContextCancel(ctx, migrationPollInterval, true, hasEnded) == nil
}

// withControllerOffWarning adds a warning to every response, because a job's status would otherwise mislead.
func withControllerOffWarning(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		warning.AddWarning(request.Context(), "", names.ControllerOffWarning)
		api.ServeHTTP(w, request)
	})
}

// runAll runs the loops concurrently, and returns when all of them have.
func runAll(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}

// runInBackground runs work, which may use the server's own API, for as long as that is served. The server's hooks
// start and stop the work, so ctx only gives it a logger.
func runInBackground(ctx context.Context, server *genericserver.GenericAPIServer, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.Mutex
	start := func(genericserver.PostStartHookContext) error {
		go func() {
			running.Lock()
			defer running.Unlock()
			work(ctx)
		}()
		return nil
	}
	stop := func() error {
		cancel()
		running.Lock() // The Lease must be released before the process ends.
		defer running.Unlock()
		return nil
	}
	return errors.Join(
		server.AddPostStartHook("start-controller", start),
		server.AddPreShutdownHook("stop-controller", stop),
	)
}

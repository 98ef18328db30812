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

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/delivery"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// backgroundWork returns all that goes on beside the API. Every replica computes tables and serves
// agents. Only the leader writes to the cluster.
func (s *server) backgroundWork(clients kube.Clients, local ascendjob.Local, tables *tablecache.Cache, agents *agentListener) func(context.Context) {
	caches := informers.NewCaches(clients, local)
	tables.Follow(caches)
	recorder := events.New(clients.Kube.CoreV1(), scheme)
	jobs := controller.New(controller.Config{
		Clients: clients, Statuses: local, Caches: caches, Tables: tables,
		Schedulers: s.schedulers, Agent: agents.agent, Guard: s.guard, Recorder: recorder, FairQueuing: s.fairQueuing,
	})
	ranker := controller.NewRanker(clients, caches, tables)
	publisher := delivery.New(delivery.Config{Kube: clients.Kube, Caches: caches, Tables: tables, Recorder: recorder, SharedStorage: s.rankTableDir})

	lead := func(ctx context.Context) {
		metrics.Leader.Set(1)
		defer metrics.Leader.Set(0)
		together(ctx, jobs.Run, ranker.Run, publisher.Run)
	}
	control := func(ctx context.Context) {
		handedOver := func(context.Context) (bool, error) { return !s.guard.Migrating(), nil }
		switch {
		case !s.enableController:
		case wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, handedOver) != nil:
		case s.store.Embedded != nil:
			lead(ctx) // The lock on the folder is election enough, and a restart waits for no Lease.
		default:
			campaign(ctx, clients.Kube.CoordinationV1(), s.namespace, func(ctx context.Context) {
				caches.CatchUp(ctx)
				lead(ctx)
			})
		}
	}
	return func(ctx context.Context) {
		defer recorder.Shutdown()
		if caches.Start(ctx) {
			together(ctx, tables.Run, agents.Run, s.gate.Run, control)
		}
	}
}

// warnIfControllerIsOff adds a warning to every response, because a job's status would otherwise mislead.
func (s *server) warnIfControllerIsOff(api http.Handler) http.Handler {
	if s.enableController {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		warning.AddWarning(request.Context(), "", names.ControllerOffWarning)
		api.ServeHTTP(w, request)
	})
}

func together(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}

// runInBackground runs work, which may use the server's own API, for as long as that is served.
func runInBackground(server *genericserver.GenericAPIServer, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(context.Background())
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
		running.Lock() // So that the Lease is given up before the process ends.
		defer running.Unlock()
		return nil
	}
	return errors.Join(server.AddPostStartHook("start-controller", start), server.AddPreShutdownHook("stop-controller", stop))
}

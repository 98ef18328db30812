package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/delivery"
	"github.com/ascendjob/ascendjob-apiserver/pkg/storage"
	"github.com/ascendjob/ascendjob-apiserver/pkg/tablecache"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
	"github.com/ascendjob/ascendjob-apiserver/registry/ranktable"
)

const name = "ascendjob-apiserver"

var errEtcdStopped = errors.New("the embedded etcd has stopped")

// Run serves until ctx ends.
func Run(ctx context.Context, options *Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	disableStreamingLists()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if options.dataDir != "" {
		etcd, err := storage.StartEtcd(ctx, options.dataDir)
		if err != nil {
			return err
		}
		defer etcd.Close()
		options.generic.Etcd.StorageConfig.Transport.ServerList = []string{etcd.Endpoint}
		go func() {
			<-etcd.Stopped()
			stop(errEtcdStopped)
		}()
	}

	server, err := newServer(ctx, options)
	if err != nil {
		return err
	}
	prepared := server.PrepareRun()
	withdrawSharedDocuments(server)
	err = prepared.RunWithContext(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errEtcdStopped) {
		return cause
	}
	return err
}

func newServer(ctx context.Context, options *Options) (*genericserver.GenericAPIServer, error) {
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	patches := &ascendjob.StrategicPatches{Serializer: groupSerializer{codecs}, MaxBytes: config.MaxRequestBodyBytes}
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		patches.Next = api
		return genericserver.DefaultBuildHandlerChain(patches, config)
	}
	server, err := config.Complete().New(name, genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	clients, err := cluster.NewClients(config.ClientConfig, server.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	caches, tables := cluster.NewCaches(clients), tablecache.New()
	tables.Follow(caches)

	sidecars, err := hasNativeSidecars(clients.Kube.Discovery())
	if err != nil {
		return nil, err
	}
	agents, err := options.listenForAgents(ctx, clients.Kube, tables)
	if err != nil {
		return nil, fmt.Errorf("the listener for ranktable-agent: %w", err)
	}

	jobs, status, err := ascendjob.NewREST(scheme, config.RESTOptionsGetter, ascendjob.Rules{
		Schedulers:     options.schedulers,
		Templates:      ascendjob.NewTemplateChecker(clients.Kube.CoreV1().PodTemplates(options.namespace)),
		Lenient:        options.lenient,
		NativeSidecars: sidecars,
	})
	if err != nil {
		return nil, err
	}
	patches.Jobs = jobs
	if err := installAPI(server, jobs, status, ranktable.NewStorage(tables, jobs)); err != nil {
		return nil, err
	}

	events := record.NewBroadcaster()
	recorder := events.NewRecorder(scheme, corev1.EventSource{Component: ascend.OperatorName})
	loops := []interface{ Run(context.Context) }{
		tables,
		agents,
		controller.New(controller.Config{Clients: clients, Caches: caches, Tables: tables, Schedulers: options.schedulers, Agent: agents.agent, Recorder: recorder}),
		controller.NewRanker(clients, caches, tables),
		delivery.New(delivery.Config{Kube: clients.Kube, Caches: caches, Tables: tables, Recorder: recorder, SharedStorage: options.rankTableDir}),
	}
	err = runInBackground(server, func(ctx context.Context) {
		events.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: clients.Kube.CoreV1().Events("")})
		defer events.Shutdown()
		go caches.Run(ctx)
		if !caches.WaitUntilFilled(ctx) {
			return
		}
		var running sync.WaitGroup
		for _, loop := range loops {
			running.Go(func() { loop.Run(ctx) })
		}
		running.Wait()
	})
	return server, errors.Join(err, server.AddReadyzChecks(tablesFilled(tables)))
}

func installAPI(server *genericserver.GenericAPIServer, jobs *ascendjob.REST, status *ascendjob.StatusREST, tables ranktable.Storage) error {
	group := genericserver.NewDefaultAPIGroupInfo(v1.GroupName, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = groupSerializer{codecs}
	group.VersionedResourcesStorageMap[v1.SchemeGroupVersion.Version] = map[string]rest.Storage{
		"ascendjobs":           jobs,
		"ascendjobs/status":    status,
		"ascendjobs/ranktable": tables.JobTable,
		"ascendjobs/hccl":      tables.JobFile,
		"ranktables":           tables.Tables,
		"ranktables/hccl":      tables.TableFile,
	}
	return server.InstallAPIGroup(&group)
}

// runInBackground runs work, which may use the server's own API, for as long as that is served.
func runInBackground(server *genericserver.GenericAPIServer, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(context.Background())
	start := func(genericserver.PostStartHookContext) error {
		go work(ctx)
		return nil
	}
	stop := func() error {
		cancel()
		return nil
	}
	return errors.Join(server.AddPostStartHook("start-controller", start), server.AddPreShutdownHook("stop-controller", stop))
}

func tablesFilled(tables *tablecache.Cache) healthz.HealthChecker {
	return healthz.NamedCheck("rank-tables", func(*http.Request) error {
		select {
		case <-tables.Filled():
			return nil
		default:
			return errors.New("the cluster's pods have not been read yet")
		}
	})
}

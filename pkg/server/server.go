package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/klog/v2"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/uninstall"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
	"github.com/ascendjob/ascendjob-apiserver/registry/ranktable"
)

const name = names.Server

// gcPercent is half of Go's default. Each write of a large job leaves many copies of it behind as garbage.
const gcPercent = 50

var errEtcdStopped = errors.New("the embedded etcd has stopped")

// server is what the parts of a running server share.
type server struct {
	*Options
	clients kube.Clients
	store   *storage.Store
	guard   *guard.Guard
	gate    *uninstall.Gate
	space   *storage.Space
	// snapshotFiles is used even if no snapshots are taken, so that earlier ones give way to the store.
	snapshotFiles *storage.Snapshots
	// fairQueuing is whether the cluster has priority and fairness.
	fairQueuing bool
	// apiKeys is nil unless we manage the API's certificate.
	apiKeys, agentKeys *certs.Rotator
	// fail ends the server with an error.
	fail context.CancelCauseFunc
}

// Run serves until ctx ends.
func Run(ctx context.Context, options *Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	kube.DisableStreamingLists()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &server{Options: options, fail: fail}
	err := s.run(running)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	} else if ctx.Err() == nil && running.Err() != nil {
		return context.Cause(running)
	}
	return err
}

func (s *server) run(ctx context.Context) (err error) {
	s.snapshotFiles = &storage.Snapshots{Dir: s.snapshots.dir, Kept: s.snapshots.kept, DataDir: s.dataDir}
	var unusable storage.Unusable
	if err := s.openStore(ctx); err != nil && !errors.As(err, &unusable) {
		return err
	}
	defer func() {
		s.fail(err) // Before the closing of etcd can pass for the cause.
		if s.store != nil {
			s.store.Close()
		}
	}()
	if s.clients, err = kube.Connect(s.generic.CoreAPI.CoreAPIKubeconfigPath); err != nil {
		return err
	}
	s.gate = uninstall.NewGate(s.clients)
	if err := s.keepCertificates(ctx); err != nil {
		return err
	}
	if unusable != "" {
		if err := s.awaitDisk(ctx, unusable); err != nil {
			return err
		}
	}
	s.guard = guard.New(s.store, s.clients, s.namespace)
	if err := s.awaitStore(ctx); err != nil {
		return err
	}
	go func() {
		if refusal := s.guard.Patrol(ctx); refusal != nil {
			s.fail(refusal)
		}
	}()
	if err := s.maintainStore(ctx); err != nil {
		return err
	}

	api, err := s.newAPIServer(ctx)
	if err != nil {
		return err
	}
	prepared := api.PrepareRun()
	withdrawSharedDocuments(api)
	return prepared.RunWithContext(ctx)
}

func (s *server) openStore(ctx context.Context) (err error) {
	if err := s.snapshotFiles.MakeRoom(); err != nil {
		klog.V(1).InfoS("Snapshots could not be removed", "err", err) // Open says what is wrong with the volume.
	}
	if s.store, err = s.location().Open(ctx); err != nil {
		return err
	}
	s.generic.Etcd.StorageConfig.Transport.ServerList = s.store.Endpoints()
	if etcd := s.store.Embedded; etcd != nil {
		go func() {
			<-etcd.Stopped()
			s.fail(errEtcdStopped)
		}()
	}
	return nil
}

func (s *server) newAPIServer(ctx context.Context) (*genericserver.GenericAPIServer, error) {
	config, err := s.config(s.clients.Kube.Discovery())
	if err != nil {
		return nil, err
	}
	authentication := s.newAuthenticationGate(ctx, &config.Config)
	writes := &ascendjob.WriteFilter{Serializer: groupSerializer{codecs}, MaxBytes: config.MaxRequestBodyBytes}
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		writes.Next = s.warnIfControllerIsOff(api)
		return limitQuery(authentication.wrap(genericserver.DefaultBuildHandlerChain(s.gate.Withhold(writes), config)))
	}
	api, err := config.Complete().New(name, genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	clients, err := s.clients.WithJobsAt(api.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	tables := tablecache.New()

	sidecars, err := hasNativeSidecars(clients.Kube.Discovery())
	if err != nil {
		return nil, err
	}
	tokens, err := issuesPodTokens(clients.Kube.Discovery())
	if err != nil {
		return nil, err
	}
	if s.fairQueuing, err = queuesFairly(clients.Kube.Discovery()); err != nil {
		return nil, err
	}
	agents, err := s.listenForAgents(ctx, tables)
	if err != nil {
		return nil, fmt.Errorf("the listener for ranktable-agent: %w", err)
	}

	jobs, status, err := ascendjob.NewREST(scheme, ascendjob.WithinSpace(config.RESTOptionsGetter, s.space), ascendjob.Rules{
		Schedulers:     s.schedulers,
		Templates:      ascendjob.NewTemplateChecker(clients.Kube.CoreV1().PodTemplates(s.namespace)),
		Lenient:        s.lenient,
		NativeSidecars: sidecars,
		NoPodTokens:    !tokens,
	}, s.guard)
	if err != nil {
		return nil, err
	}
	writes.Jobs = jobs
	local := ascendjob.Local{Jobs: jobs, Status: status}
	return api, errors.Join(
		installAPI(api, jobs, status, ranktable.NewStorage(tables, jobs)),
		runInBackground(api, s.backgroundWork(clients, local, tables, agents)),
		api.AddReadyzChecks(authentication, tablesFilled(tables), storeNotFull(s.space)),
	)
}

func installAPI(server *genericserver.GenericAPIServer, jobs *ascendjob.REST, status *ascendjob.StatusREST, tables ranktable.Storage) error {
	group := genericserver.NewDefaultAPIGroupInfo(v1.GroupName, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = groupSerializer{codecs}
	group.VersionedResourcesStorageMap[v1.SchemeGroupVersion.Version] = map[string]rest.Storage{
		"ascendjobs":           jobs,
		"ascendjobs/status":    status,
		"ascendjobs/scale":     jobs.Scale(),
		"ascendjobs/ranktable": tables.JobTable,
		"ascendjobs/hccl":      tables.JobFile,
		"ranktables":           tables.Tables,
		"ranktables/hccl":      tables.TableFile,
	}
	return server.InstallAPIGroup(&group)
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

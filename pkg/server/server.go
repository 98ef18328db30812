package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
	"github.com/ascendjob/ascendjob-apiserver/registry/ranktable"
)

const name = names.Server

// Server is the API server, with the work that runs beside it.
type Server struct {
	generic *genericserver.GenericAPIServer
}

// New builds the server. Nothing is served until Run is called.
func (c *Config) New(ctx context.Context) (*Server, error) {
	authentication := newAuthenticationReadiness(ctx, &c.generic.Config, c.clients.Kube.CoreV1(), c.lookUpClientCA)
	writes := &ascendjob.WriteFilter{Serializer: groupSerializer{codecs}, MaxBytes: c.generic.MaxRequestBodyBytes}
	c.generic.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		if !c.enableController {
			api = withControllerOffWarning(api)
		}
		writes.Next = api
		handler := c.blocker.HideDiscovery(writes)
		handler = genericserver.DefaultBuildHandlerChain(handler, config)
		handler = authentication.wrap(handler)
		if config.ShutdownDelayDuration > 0 {
			handler = withDrain(ctx, config.ShutdownDelayDuration, handler)
		}
		return limitQuery(handler)
	}
	api, err := c.generic.Complete().New(name, genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	clients, err := c.clients.WithJobsAt(api.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}

	tables := tablecache.New()
	agents, err := listenForAgents(ctx, c.agents, c.clients.Kube, c.certificates.agent, tables)
	if err != nil {
		return nil, fmt.Errorf("the listener for ranktable-agent: %w", err)
	}
	restOptions := ascendjob.WithinSpace(c.storage, c.served)
	jobs, status, err := ascendjob.NewREST(scheme, restOptions, c.rules, c.served.requestGuard())
	if err != nil {
		return nil, err
	}
	writes.Jobs = jobs
	local := ascendjob.Local{Jobs: jobs, Status: status}
	return &Server{generic: api}, errors.Join(
		installAPI(api, jobs, status, ranktable.NewStorage(tables, jobs)),
		runInBackground(ctx, api, c.backgroundWork(clients, local, tables, agents)),
		api.AddReadyzChecks(authentication, tablesFilled(tables), storeNotFull(c.served)),
	)
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	prepared := s.generic.PrepareRun()
	removeSharedDocuments(s.generic)
	return prepared.RunWithContext(ctx)
}

func installAPI(server *genericserver.GenericAPIServer, jobs *ascendjob.REST, status *ascendjob.StatusREST,
	tables ranktable.Storage) error {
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

package server

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/netutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/delivery"
)

const (
	// agentSettings is a ConfigMap, for those who add the agent to a pod by hand.
	agentSettings = "ranktable-agent"

	maxAgentConnections = ranktable.MaxPods
	maxAgentHeaderBytes = 16 << 10
	agentHeaderTimeout  = 30 * time.Second
	// agentWriteTimeout covers a wait and then the largest table on a slow link.
	agentWriteTimeout = tablefile.MaxWait + 5*time.Minute
)

type agentOptions struct {
	port        uint16
	addresses   []string
	image       string
	cpu, memory resource.QuantityValue
}

func (o *agentOptions) addFlags(flags *pflag.FlagSet) {
	flags.Uint16Var(&o.port, "agent-port", 8444, "The port, on --bind-address, at which pods fetch their rank tables.")
	flags.StringSliceVar(&o.addresses, "agent-address", nil,
		"HOST:PORT at which pods reach that port. Defaults to the cluster IP and the DNS name of the Service "+name+".")
	flags.StringVar(&o.image, "agent-image", "ascendjob.local/ranktable-agent:dev", "The image of ranktable-agent, for the pods of jobs with spec.rankTable.")
	o.cpu.Quantity, o.memory.Quantity = resource.MustParse("100m"), resource.MustParse("64Mi")
	flags.Var(&o.cpu, "agent-sidecar-cpu", "The CPU of the sidecar that spec.rankTable.refresh adds. Raise it where a LimitRange has a higher minimum.")
	flags.Var(&o.memory, "agent-sidecar-memory", "Its memory. The default does for a table of any size.")
}

// agentListener is where ranktable-agent fetches tables.
type agentListener struct {
	// agent is what pods must be told.
	agent    func() render.Agent
	listener net.Listener
	server   *http.Server
}

func (s *server) listenForAgents(ctx context.Context, tables *tablecache.Cache) (*agentListener, error) {
	kube := s.clients.Kube
	addresses, err := s.agentAddresses(ctx, kube.CoreV1().Services(s.namespace))
	if err != nil {
		return nil, err
	}
	rootOnlyTokens, err := hasRootOnlyTokens(kube.Discovery())
	if err != nil {
		return nil, err
	}
	agent := func() render.Agent {
		return render.Agent{
			RootOnlyTokens:   rootOnlyTokens,
			Image:            s.agents.image,
			Servers:          strings.Join(addresses, ","),
			CA:               base64.StdEncoding.EncodeToString(s.agentKeys.Keyring().Authority.CertPEM),
			SidecarResources: corev1.ResourceList{corev1.ResourceCPU: s.agents.cpu.Quantity, corev1.ResourceMemory: s.agents.memory.Quantity},
		}
	}
	if err := s.keepAgentSettings(ctx, agent); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.generic.SecureServing.BindAddress.String(), strconv.Itoa(int(s.agents.port))))
	if err != nil {
		return nil, err
	}
	// HTTP/1.1 only: each agent has one request open, and such a connection is the cheaper to keep.
	secure := &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: s.agentKeys.GetCertificate}
	return &agentListener{
		agent:    agent,
		listener: tls.NewListener(netutil.LimitListener(listener, maxAgentConnections), secure),
		server: &http.Server{
			Handler:           delivery.NewEndpoint(tables, kube.AuthenticationV1().TokenReviews()),
			MaxHeaderBytes:    maxAgentHeaderBytes,
			ReadHeaderTimeout: agentHeaderTimeout,
			IdleTimeout:       agentHeaderTimeout,
			WriteTimeout:      agentWriteTimeout,
			ErrorLog:          log.New(io.Discard, "", 0), // Failed handshakes, which anyone can cause. The agent reports its own.
		},
	}, nil
}

// agentAddresses puts the cluster IP first, because pods on the host network have no cluster DNS.
// The name is for the day that the Service is made again under running pods.
func (o *Options) agentAddresses(ctx context.Context, services coreclient.ServiceInterface) ([]string, error) {
	if given := o.agents.addresses; len(given) > 0 {
		for _, address := range given {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return nil, fmt.Errorf("--agent-address: %w", err)
			}
		}
		return given, nil
	}
	port := strconv.Itoa(int(o.agents.port))
	addresses := []string{net.JoinHostPort(name+"."+o.namespace+".svc", port)}
	service, err := services.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return addresses, nil
	} else if err != nil {
		return nil, err
	}
	if ip := service.Spec.ClusterIP; net.ParseIP(ip) != nil {
		addresses = slices.Insert(addresses, 0, net.JoinHostPort(ip, port))
	}
	return addresses, nil
}

// keepAgentSettings publishes the settings now, and again after each rotation. Not when the
// ConfigMap changes: replicas of two releases could then overwrite each other without end.
func (s *server) keepAgentSettings(ctx context.Context, agent func() render.Agent) error {
	configMaps := s.clients.Kube.CoreV1().ConfigMaps(s.namespace)
	published := agent()
	if err := publishAgentSettings(ctx, configMaps, published); err != nil {
		return err
	}
	watched := informers.NewSingleObject(configMaps, &corev1.ConfigMap{}, agentSettings)
	s.agentKeys.AddListener(watched)
	go watched.Run(ctx, func(ctx context.Context) (next time.Time, err error) {
		if now := agent(); now.CA != published.CA {
			if err = publishAgentSettings(ctx, configMaps, now); err == nil {
				published = now
			}
		}
		return next, err
	})
	return nil
}

func publishAgentSettings(ctx context.Context, configMaps coreclient.ConfigMapInterface, agent render.Agent) error {
	settings := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: agentSettings},
		Data:       map[string]string{tablefile.EnvServers: agent.Servers, tablefile.EnvCA: agent.CA},
	}
	if _, err := configMaps.Create(ctx, settings, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	patch, err := json.Marshal(settings)
	if err == nil {
		_, err = configMaps.Patch(ctx, agentSettings, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// Run serves until ctx ends. Waiting agents are then cut off, and try again.
func (l *agentListener) Run(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = l.server.Close() }) // The process is ending.
	if err := l.server.Serve(l.listener); !errors.Is(err, http.ErrServerClosed) {
		utilruntime.HandleErrorWithContext(ctx, err, "Agents are no longer served")
	}
}

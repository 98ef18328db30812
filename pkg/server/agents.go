package server

import (
	"context"
	"crypto/tls"
	"encoding/base64"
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
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/podtoken"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/delivery"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
)

const (
	// maxAgentConnections allows each pod a supervisor and a sidecar.
	maxAgentConnections = 2 * ranktable.MaxPods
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
	flags.StringSliceVar(&o.addresses, "agent-address", nil, "HOST:PORT at which pods reach --agent-port. "+
		"Defaults to the cluster IP and the DNS name of the Service "+name+".")
	flags.StringVar(&o.image, "agent-image", "ascendjob.local/ranktable-agent:dev",
		"The image of ranktable-agent, for the pods of jobs with spec.rankTable or spec.supervisor.")
	o.cpu.Quantity = resource.MustParse("100m")
	flags.Var(&o.cpu, "agent-sidecar-cpu",
		"The CPU of the sidecar that spec.rankTable.refresh adds. Raise it where a LimitRange has a higher minimum.")
	o.memory.Quantity = resource.MustParse("64Mi")
	flags.Var(&o.memory, "agent-sidecar-memory",
		"The memory of that sidecar. The default is enough for a table of any size.")
}

type agentConfig struct {
	agentOptions
	listenAddress string
	// ownAddress is where pods can reach this very replica. It is empty if that is not known.
	ownAddress     string
	namespace      string
	rootOnlyTokens bool
}

// agentListener is where ranktable-agent fetches tables, and where it reports as a supervisor.
type agentListener struct {
	// agent returns the current settings for new pods.
	agent    func() render.Agent
	tokens   *podtoken.Reviewer
	routes   *http.ServeMux
	listener net.Listener
	server   *http.Server
}

func listenForAgents(ctx context.Context, config agentConfig, client kubernetes.Interface, keys *certs.Rotator,
	tables *tablecache.Cache) (*agentListener, error) {
	addresses, err := agentAddresses(ctx, config, client.CoreV1().Services(config.namespace))
	if err != nil {
		return nil, err
	}
	agent := func() render.Agent {
		return render.Agent{
			RootOnlyTokens: config.rootOnlyTokens,
			Image:          config.image,
			Servers:        strings.Join(addresses, ","),
			CA:             base64.StdEncoding.EncodeToString(keys.Keyring().CA.CertPEM),
			SidecarResources: corev1.ResourceList{
				corev1.ResourceCPU:    config.cpu.Quantity,
				corev1.ResourceMemory: config.memory.Quantity,
			},
		}
	}
	if err := syncAgentSettings(ctx, client.CoreV1().ConfigMaps(config.namespace), keys, agent); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.listenAddress)
	if err != nil {
		return nil, err
	}
	// Only HTTP/1.1 is offered: each agent has one request open, and such a connection is cheaper to keep.
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: keys.GetCertificate}
	tokens := podtoken.NewReviewer(client.AuthenticationV1().TokenReviews(), tablefile.Audience)
	routes := http.NewServeMux()
	routes.Handle("/", delivery.NewEndpoint(tables, tokens))
	return &agentListener{
		agent:    agent,
		tokens:   tokens,
		routes:   routes,
		listener: tls.NewListener(netutil.LimitListener(listener, maxAgentConnections), tlsConfig),
		server: &http.Server{
			Handler:           routes,
			MaxHeaderBytes:    maxAgentHeaderBytes,
			ReadHeaderTimeout: agentHeaderTimeout,
			IdleTimeout:       agentHeaderTimeout,
			WriteTimeout:      agentWriteTimeout,
			// This log would have failed handshakes, which anyone can cause. The agent reports its own.
			ErrorLog: log.New(io.Discard, "", 0),
		},
	}, nil
}

// agentAddresses puts the cluster IP first, because pods on the host network have no cluster DNS.
// The DNS name still works if the Service is recreated under running pods.
func agentAddresses(ctx context.Context, config agentConfig, services coreclient.ServiceInterface) ([]string, error) {
	if given := config.addresses; len(given) > 0 {
		for _, address := range given {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return nil, fmt.Errorf("--agent-address: %w", err)
			}
		}
		return given, nil
	}
	port := strconv.Itoa(int(config.port))
	addresses := []string{net.JoinHostPort(serviceHost(config.namespace), port)}
	service, err := services.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return addresses, nil
	}
	if err != nil {
		return nil, err
	}
	if ip := service.Spec.ClusterIP; net.ParseIP(ip) != nil {
		addresses = slices.Insert(addresses, 0, net.JoinHostPort(ip, port))
	}
	return addresses, nil
}

// Run serves until ctx ends. Waiting agents are then cut off, and try again.
func (l *agentListener) Run(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = l.server.Close() }) // The process is ending.
	if err := l.server.Serve(l.listener); !errors.Is(err, http.ErrServerClosed) {
		utilruntime.HandleErrorWithContext(ctx, err, "Agents are no longer served")
	}
}

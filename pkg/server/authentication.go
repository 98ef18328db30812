package server

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
)

// kube-apiserver publishes the CAs of client certificates in this ConfigMap of kube-system.
const (
	authenticationConfigMap = "extension-apiserver-authentication"
	clientCAKey             = "client-ca-file"
)

var errCAsNotLoaded = errors.New("the server cannot authenticate requests yet: it has not read the cluster's CAs " +
	"from the ConfigMap " + metav1.NamespaceSystem + "/" + authenticationConfigMap)

// caSource is the part of dynamiccertificates.CAContentProvider that authenticationReadiness needs.
type caSource interface {
	CurrentCABundleContent() []byte
}

// authenticationReadiness answers 503 until the server can verify client certificates.
//
// The library opens its listener first, and then starts the informers that load the cluster's CAs.
// In between, it takes kube-apiserver for an anonymous user and answers 403, which no client retries.
type authenticationReadiness struct {
	// frontProxy is the CA that signs kube-apiserver's certificate. It is nil if flags have turned it off.
	frontProxy caSource
	// all joins that CA and the CA of clients that connect directly.
	all caSource
	// expectClientCA is false if the cluster publishes no CA for direct clients.
	expectClientCA bool

	loaded atomic.Bool
}

var _ healthz.HealthChecker = &authenticationReadiness{}

func newAuthenticationReadiness(ctx context.Context, config *genericserver.Config, core coreclient.ConfigMapsGetter,
	lookUpClientCA bool) *authenticationReadiness {
	readiness := &authenticationReadiness{all: config.SecureServing.ClientCA}
	if requestHeader := config.Authentication.RequestHeaderConfig; requestHeader != nil {
		readiness.frontProxy = requestHeader.CAContentProvider
	}
	if readiness.all != nil && lookUpClientCA {
		readiness.expectClientCA = publishesClientCA(ctx, core)
	}
	return readiness
}

func publishesClientCA(ctx context.Context, core coreclient.ConfigMapsGetter) bool {
	configMap, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if err != nil {
		// The library has read the same ConfigMap, and has decided whether the server can start without it.
		klog.FromContext(ctx).Info("Not waiting for the cluster's client CA", "err", err)
		return false
	}
	return configMap.Data[clientCAKey] != ""
}

// Name implements healthz.HealthChecker.
func (*authenticationReadiness) Name() string { return "authentication" }

// Check implements healthz.HealthChecker.
func (r *authenticationReadiness) Check(*http.Request) error {
	if r.loaded.Load() {
		return nil
	}
	// The library does not expose the client CA by itself, only joined with the other. Reading the
	// joined bundle first ensures that a front proxy CA that arrives now is not taken for the client CA.
	all := bundleSize(r.all)
	frontProxy := bundleSize(r.frontProxy)
	if r.frontProxy != nil && frontProxy == 0 || r.expectClientCA && all <= frontProxy {
		return errCAsNotLoaded
	}
	r.loaded.Store(true)
	return nil
}

func bundleSize(source caSource) int {
	if source == nil {
		return 0
	}
	return len(bytes.TrimSpace(source.CurrentCABundleContent()))
}

// wrap must go around the library's authentication filter.
func (r *authenticationReadiness) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		err := r.Check(request)
		if err == nil || isHealthProbe(request) || hasOnlyToken(request) {
			next.ServeHTTP(w, request)
			return
		}
		unavailable := apierrors.NewServiceUnavailable(err.Error())
		unavailable.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		writeError(w, request, unavailable)
	})
}

func isHealthProbe(request *http.Request) bool {
	switch request.URL.Path {
	case "/healthz", "/livez", "/readyz":
		return true
	}
	return false
}

// hasOnlyToken is true of a request that needs no CA, such as one from the server's own controller.
func hasOnlyToken(request *http.Request) bool {
	hasCertificate := request.TLS != nil && len(request.TLS.PeerCertificates) > 0
	return !hasCertificate && strings.HasPrefix(request.Header.Get("Authorization"), "Bearer ")
}

package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/server/uninstall"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
)

const (
	// retryInterval is how often a server that answers 503 checks whether it can serve.
	retryInterval          = time.Second
	unavailableReadTimeout = 30 * time.Second
)

// unavailableServer takes the API's port while the store cannot be served, and answers 503.
//
// The process stays alive, so that its pod can be used to restore the store. Discovery fails too: if discovery works
// and lists fail, the garbage collector of an older cluster stalls for every resource.
type unavailableServer struct {
	address      string
	certificates *certificates
	blocker      *uninstall.Blocker
}

// serveUntil answers with the reason until try succeeds. If try fails because of the store, that is the new reason.
func (s unavailableServer) serveUntil(ctx context.Context, reason error, try func(context.Context) error) error {
	handler := &unavailableHandler{}
	handler.setReason(ctx, reason)
	stop, err := s.listen(handler)
	if err != nil {
		return err
	}
	defer stop()
	s.blocker.Release(ctx) // A server that was killed may have left its finalizer.
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if errors.As(err, new(guard.MismatchError)) || errors.As(err, new(store.UnusableError)) {
			handler.setReason(ctx, err)
		} else if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "The store could not be checked")
		}
		return err == nil, nil
	})
}

func (s unavailableServer) listen(handler http.Handler) (stop func(), err error) {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadTimeout: unavailableReadTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	tlsConfig := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificates.apiCertificate() },
	}
	go func() { _ = server.Serve(tls.NewListener(listener, tlsConfig)) }() // Its error only says that it was closed.
	return func() {
		_ = server.Close()
		_ = listener.Close() // Serve may not have started yet.
	}, nil
}

// unavailableHandler answers 503 to everything but the liveness probe.
type unavailableHandler struct {
	reason atomic.Value
}

func (h *unavailableHandler) setReason(ctx context.Context, reason error) {
	if h.reason.Swap(reason.Error()) != reason.Error() {
		klog.FromContext(ctx).Error(reason, "Refusing to serve")
	}
}

func (h *unavailableHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != "/livez" {
		writeError(w, request, apierrors.NewServiceUnavailable(h.reason.Load().(string)))
	}
}

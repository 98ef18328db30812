package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/klog/v2"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/migrate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const (
	admitInterval = time.Second
	// maxReopenInterval bounds the wait between two trials of a damaged store.
	maxReopenInterval = 15 * time.Second
)

// awaitDisk returns once the embedded etcd has started, which it could not at first.
func (s *server) awaitDisk(ctx context.Context, unusable storage.Unusable) error {
	records := s.clients.Kube.CoreV1().ConfigMaps(s.namespace)
	nextTry := time.Now().Add(admitInterval)
	return s.refuseUntil(ctx, guard.Refusal(unusable), func(ctx context.Context) error {
		if start := time.Now(); start.After(nextTry) {
			if err := s.openStore(ctx); !errors.As(err, &unusable) {
				return err
			}
			// A trial is costly, and holds the lock that restore needs.
			nextTry = time.Now().Add(min(10*time.Since(start), maxReopenInterval))
		}
		err := state.ChangeRecord(ctx, records, func(record *state.Record) error {
			record.Refusal = string(unusable)
			return nil
		})
		return cmp.Or(err, error(guard.Refusal(unusable)))
	})
}

// awaitStore returns once the guard admits the store.
func (s *server) awaitStore(ctx context.Context) error {
	var refusal guard.Refusal
	if err := s.guard.Admit(ctx); !errors.As(err, &refusal) {
		return err
	}
	return s.refuseUntil(ctx, refusal, func(ctx context.Context) error {
		if err := migrate.ImportIfAsked(ctx, s.store, s.clients, s.namespace, lifecycle.TakeOver); err != nil {
			return err
		}
		return s.guard.Admit(ctx)
	})
}

// refuseUntil refuses every request until try succeeds. The process stays alive, so that its pod can be used to restore
// the store. Discovery is refused too: with that up and lists failing, the garbage collectors of older clusters stall
// for everyone.
func (s *server) refuseUntil(ctx context.Context, refusal guard.Refusal, try func(context.Context) error) error {
	refuser := &refuser{}
	refuser.giveReason(refusal)
	stop, err := s.listenWith(refuser)
	if err != nil {
		return err
	}
	defer stop()
	s.gate.Leave(ctx) // A server that was killed may hold it.
	return wait.PollUntilContextCancel(ctx, admitInterval, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if errors.As(err, &refusal) {
			refuser.giveReason(refusal)
		} else if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "The store could not be checked")
		}
		return err == nil, nil
	})
}

// listenWith serves the API's port with a handler of our own, until stop is called.
func (s *server) listenWith(handler http.Handler) (stop func(), err error) {
	serving := s.generic.SecureServing
	listener, err := net.Listen("tcp", net.JoinHostPort(serving.BindAddress.String(), strconv.Itoa(serving.BindPort)))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadTimeout: agentHeaderTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.apiCertificate() }}
	go func() { _ = server.Serve(tls.NewListener(listener, secure)) }() // It ends with an error that says that it was closed.
	return func() { _, _ = server.Close(), listener.Close() }, nil
}

type refuser struct {
	reason atomic.Value
}

func (r *refuser) giveReason(refusal guard.Refusal) {
	if r.reason.Swap(refusal) != refusal {
		klog.ErrorS(refusal, "Refusing to serve")
	}
}

func (r *refuser) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != "/livez" {
		reason := string(r.reason.Load().(guard.Refusal))
		responsewriters.ErrorNegotiated(apierrors.NewServiceUnavailable(reason), groupSerializer{codecs}, v1.SchemeGroupVersion, w, request)
	}
}

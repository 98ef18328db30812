package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// endpoint is a server for agents.
type endpoint struct {
	address, serverName string
	trusted             *x509.CertPool
	// ca is what the real agent needs in place of trusted.
	ca string
}

func (e endpoint) tlsConfig() *tls.Config {
	return &tls.Config{RootCAs: e.trusted, ServerName: e.serverName, MinVersion: tls.VersionTLS13}
}

// agent is one pod's connection. Unlike the real agent, it does not unzip, hash or write the table.
// On a cluster the nodes share that work. Here it would hide the server's part of the time.
type agent struct {
	transport  *http.Transport
	url, token string

	// body is kept by one agent only, and the others are compared with it by ETag and size.
	body *bytes.Buffer
	etag string
	size int64
}

func (e endpoint) newAgent(token string) *agent {
	transport := &http.Transport{TLSClientConfig: e.tlsConfig()}
	return &agent{transport: transport, url: "https://" + e.address + tablefile.Path, token: token}
}

// ask sends one request, and reports whether the agent received the table.
func (a *agent) ask(ctx context.Context, wait time.Duration) (bool, error) {
	url := fmt.Sprintf("%s?%s=%.0f", a.url, tablefile.ParamWait, wait.Seconds())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Accept-Encoding", "gzip")
	request.Header.Set("If-None-Match", tablefile.ETag([]byte(tablefile.Initializing)))
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return false, err
	}
	defer func() { _ = response.Body.Close() }() // It has been read to its end.

	got := response.StatusCode == http.StatusOK
	sink := io.Discard
	if !got && response.StatusCode != http.StatusAccepted {
		return false, fmt.Errorf("an agent was answered %s", response.Status)
	}
	if got && a.body != nil {
		sink = a.body
	}
	a.etag = response.Header.Get("ETag")
	a.size, err = io.Copy(sink, response.Body)
	return got, err
}

// delivery is a table as it was sent.
type delivery struct {
	body []byte
	etag string
}

// timeDelivery has an agent wait for each token, calls settle, and times from the call of release
// until all hold the table. Handshakes and token reviews come before the clock starts, as on a cluster,
// where agents wait for the slowest pod.
func (e endpoint) timeDelivery(
	ctx context.Context, tokens []string, settle, release func() error,
) (time.Duration, delivery, error) {
	agents := make([]*agent, len(tokens))
	for i, token := range tokens {
		agents[i] = e.newAgent(token)
		defer agents[i].transport.CloseIdleConnections()
	}
	first := agents[0]
	first.body = &bytes.Buffer{}
	err := inParallel(ctx, len(agents), driverConcurrency, func(ctx context.Context, i int) error {
		got, err := agents[i].ask(ctx, 0)
		if got {
			return fmt.Errorf("agent %d got a table before it could be complete", i)
		}
		return err
	})
	if err != nil {
		return 0, delivery{}, err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, waiting := errgroup.WithContext(ctx)
	var asked sync.WaitGroup
	for _, a := range agents {
		asked.Add(1)
		hasAsked := sync.OnceFunc(asked.Done)
		trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { hasAsked() }}
		traced := httptrace.WithClientTrace(waiting, trace)
		group.Go(func() (err error) {
			defer hasAsked()
			for got := false; !got && err == nil; {
				got, err = a.ask(traced, tablefile.MaxWait)
			}
			return err
		})
	}
	asked.Wait()
	if err := settle(); err != nil {
		return 0, delivery{}, err
	}
	took, err := timed(func() error { return inOrder(release, group.Wait) })
	if err != nil {
		return 0, delivery{}, err
	}
	for i, a := range agents {
		if a.etag != first.etag || a.size != first.size {
			return 0, delivery{}, fmt.Errorf("agent %d got another table than the first", i)
		}
	}
	return took, delivery{first.body.Bytes(), first.etag}, nil
}

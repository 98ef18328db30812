package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// waitingAgents times from the last annotation until every pod's agent holds the table. That includes
// its write, its event, and building and compressing the table. The floor starts with the bytes ready.
func (b *bench) waitingAgents(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, _ int) error {
		server, err := s.agentEndpoint(ctx)
		if err != nil {
			return err
		}
		ns, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		job := ns.job("large", b.pods, usualChips)
		pods := podsOf(job)
		last := node{b.pods - 1, usualChips}
		var tokens []string
		err = inOrder(
			func() error { _, err := ns.start(ctx, job); return err },
			func() error { return ns.runPods(ctx, pods[:last.number], usualChips) },
			func() error { return ns.runPod(ctx, pods[last.number], last, nil) },
			func() error { return ns.awaitActive(ctx, job) },
			func() (err error) { tokens, err = ns.agentTokens(ctx, pods); return err },
		)
		if err != nil {
			return err
		}

		measured, table, err := server.timeDelivery(ctx, tokens,
			func() error { return s.awaitIdle(ctx) },
			func() error { return ns.annotate(ctx, pods[last.number], last) })
		if err != nil {
			return err
		}
		if err := errors.Join(table.check(last), s.awaitIdle(ctx)); err != nil {
			return err
		}
		floor, err := floorOfDelivery(ctx, tokens, table)
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d agents waiting → all hold the table", b.pods)
		wait := figure{row: "agents", work: work, unit: milliseconds, target: timesFloor(1.5)}
		wait.floorIs = "a bare TLS server"
		b.report.compare(wait, measured.Seconds(), floor.Seconds())
		size := figure{row: "agents", work: "The table as sent to each", unit: kibibytes}
		b.report.record(size, float64(len(table.body)))
		return nil
	})
}

// agentEndpoint reads the settings that are published for agents.
func (s *cluster) agentEndpoint(ctx context.Context) (endpoint, error) {
	if !s.servesTables {
		return endpoint{}, unsupportedError("there is no endpoint for agents")
	}
	settings, err := s.kube.CoreV1().ConfigMaps(names.DefaultNamespace).Get(ctx, "ranktable-agent", metav1.GetOptions{})
	if err != nil {
		return endpoint{}, err
	}
	trusted := x509.NewCertPool()
	ca, err := base64.StdEncoding.DecodeString(settings.Data[tablefile.EnvCA])
	if err != nil || !trusted.AppendCertsFromPEM(ca) {
		return endpoint{}, fmt.Errorf("%s in the ConfigMap %s is not a certificate", tablefile.EnvCA, settings.Name)
	}
	address, _, _ := strings.Cut(settings.Data[tablefile.EnvServers], ",")
	server := endpoint{address: address, serverName: tablefile.ServerName, trusted: trusted}
	server.ca = settings.Data[tablefile.EnvCA]
	return server, nil
}

func (ns *testNamespace) agentTokens(ctx context.Context, pods []string) ([]string, error) {
	tokens := make([]string, len(pods))
	return tokens, inParallel(ctx, len(pods), driverConcurrency, func(ctx context.Context, i int) (err error) {
		tokens[i], err = ns.agentToken(ctx, pods[i])
		return err
	})
}

func (ns *testNamespace) agentToken(ctx context.Context, pod string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{tablefile.Audience},
		BoundObjectRef: &authenticationv1.BoundObjectReference{
			APIVersion: "v1", Kind: "Pod", Name: pod, UID: ns.uidOf(pod),
		},
	}}
	accounts := ns.kube.CoreV1().ServiceAccounts(ns.namespace)
	answer, err := accounts.CreateToken(ctx, "default", request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return answer.Status.Token, nil
}

// check verifies the table once, outside the measured time, as each real agent would.
func (d delivery) check(with node) error {
	var content io.Reader = bytes.NewReader(d.body)
	if unzipped, err := gzip.NewReader(bytes.NewReader(d.body)); err == nil { // A tiny table is sent plain.
		content = unzipped
	}
	table, err := io.ReadAll(tablefile.Verifying(content, d.etag))
	if err == nil && !isCompleted(table, with) {
		return errors.New("the agents got a table that is not completed")
	}
	return err
}

// floorOfDelivery serves the same bytes to the same agents. It runs inside the driver, which avoids
// the switches between two processes.
func floorOfDelivery(ctx context.Context, tokens []string, table delivery) (time.Duration, error) {
	var waiting atomic.Int64
	released := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get(tablefile.ParamWait) == "0" {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		waiting.Add(1)
		select {
		case <-released:
			w.Header().Set("ETag", table.etag)
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(table.body)))
			_, _ = w.Write(table.body) // The agent reports a short response.
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	bare := endpoint{address: server.Listener.Addr().String(), trusted: x509.NewCertPool()}
	bare.trusted.AddCert(server.Certificate())

	took, _, err := bare.timeDelivery(ctx, tokens,
		func() error {
			return poll(ctx, slowPoll, func() (bool, error) { return int(waiting.Load()) == len(tokens), nil })
		},
		func() error { close(released); return nil })
	return took, err
}

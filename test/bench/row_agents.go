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
	return b.eachRun(ctx, func(ctx context.Context, s *site, _ int) error {
		server, err := s.agentEndpoint(ctx)
		if err != nil {
			return err
		}
		st, err := s.newStage(ctx)
		if err != nil {
			return err
		}
		job := st.job("large", b.pods, usualChips)
		pods, last := podsOf(job), node{b.pods - 1, usualChips}
		tokens := make([]string, len(pods))
		err = inOrder(
			func() error { _, err := st.start(ctx, job); return err },
			func() error { return st.runPods(ctx, pods[:last.number], usualChips) },
			func() error { return st.runPod(ctx, pods[last.number], last, nil) },
			func() error { return st.awaitActive(ctx, job) },
			func() error {
				return inParallel(ctx, len(pods), driverWidth, func(ctx context.Context, i int) (err error) {
					tokens[i], err = st.agentToken(ctx, pods[i])
					return err
				})
			},
		)
		if err != nil {
			return err
		}

		ours, table, err := server.timeDelivery(ctx, tokens,
			func() error { return s.awaitCalm(ctx) },
			func() error { return st.annotate(ctx, pods[last.number], last) })
		if err != nil {
			return err
		}
		if err := errors.Join(table.check(last), s.awaitCalm(ctx)); err != nil {
			return err
		}
		floor, err := floorOfDelivery(ctx, tokens, table)
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d agents waiting → all hold the table", b.pods)
		b.report.compare(figure{row: "agents", work: work, unit: milliseconds, target: timesFloor(1.5), floorIs: "a bare TLS server"}, ours.Seconds(), floor.Seconds())
		b.report.record(figure{row: "agents", work: "The table as sent to each", unit: kibibytes}, float64(len(table.body)))
		return nil
	})
}

// agentEndpoint reads the settings that are published for agents.
func (s *site) agentEndpoint(ctx context.Context) (endpoint, error) {
	if !s.servesTables {
		return endpoint{}, impossible("there is no endpoint for agents")
	}
	settings, err := s.kube.CoreV1().ConfigMaps(names.DefaultNamespace).Get(ctx, "ranktable-agent", metav1.GetOptions{})
	if err != nil {
		return endpoint{}, err
	}
	trusted := x509.NewCertPool()
	if authority, err := base64.StdEncoding.DecodeString(settings.Data[tablefile.EnvCA]); err != nil || !trusted.AppendCertsFromPEM(authority) {
		return endpoint{}, fmt.Errorf("%s in the ConfigMap %s is no certificate", tablefile.EnvCA, settings.Name)
	}
	address, _, _ := strings.Cut(settings.Data[tablefile.EnvServers], ",")
	return endpoint{url: "https://" + address + tablefile.Path, serverName: tablefile.ServerName, trusted: trusted}, nil
}

func (st *stage) agentToken(ctx context.Context, pod string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{tablefile.Audience},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod, UID: st.uidOf(pod)},
	}}
	answer, err := st.kube.CoreV1().ServiceAccounts(st.namespace).CreateToken(ctx, "default", request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return answer.Status.Token, nil
}

// check does once, off the clock, what each real agent does.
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

// floorOfDelivery serves the same bytes to the same agents. It runs inside the driver, which spares it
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
			_, _ = w.Write(table.body) // The agent notices.
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	bare := endpoint{url: server.URL + tablefile.Path, trusted: x509.NewCertPool()}
	bare.trusted.AddCert(server.Certificate())

	took, _, err := bare.timeDelivery(ctx, tokens,
		func() error {
			return poll(ctx, slowPoll, func() (bool, error) { return int(waiting.Load()) == len(tokens), nil })
		},
		func() error { close(released); return nil })
	return took, err
}

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// stepTime is how long a step of the simulated training takes.
const stepTime = time.Second

// traceback is the longest message that a supervisor sends.
var traceback = strings.Repeat("  File \"train.py\", line 42, in step\n", 64)[:heartbeat.MaxMessageBytes]

// lightSupervisor speaks the protocol of package heartbeat as the real supervisor does, but it has no processes. So
// they end at once, and start again without waiting for the chips to settle.
type lightSupervisor struct {
	conn   *tls.Conn
	reader *bufio.Reader
	// crashed tells run that exited has been set.
	crashed chan struct{}

	mu              sync.Mutex
	attempt, target int32
	phase           heartbeat.Phase
	started, exited time.Time
}

// dialSupervisor opens and upgrades a pod's connection.
func (e endpoint) dialSupervisor(ctx context.Context, token string) (*lightSupervisor, error) {
	conn, err := (&tls.Dialer{Config: e.tlsConfig()}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	s := &lightSupervisor{
		conn: conn.(*tls.Conn), reader: bufio.NewReader(conn), crashed: make(chan struct{}, 1),
		phase: heartbeat.Running, started: time.Now(),
	}
	context.AfterFunc(ctx, func() { _ = s.conn.NetConn().Close() }) // Nothing is left to send.

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+e.address+heartbeat.Path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", heartbeat.Protocol)
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(s.reader, request)
	if err == nil && response.StatusCode != http.StatusSwitchingProtocols {
		err = fmt.Errorf("a supervisor was answered %s", response.Status)
	}
	return s, err
}

// run reports and obeys until the connection fails. It calls heard for each directive, before it obeys.
func (s *lightSupervisor) run(ctx context.Context, heard func(heartbeat.Directive)) error {
	directives := make(chan heartbeat.Directive)
	failed := make(chan error, 1)
	go func() { failed <- s.receive(ctx, directives) }()

	if err := s.advance(heartbeat.Directive{}, true); err != nil {
		return err
	}
	var directive heartbeat.Directive
	var due <-chan time.Time
	for {
		isDue := false
		select {
		case err := <-failed:
			return err
		case directive = <-directives:
			heard(directive)
			if due == nil {
				// Pods start at different times. Reports that came in bursts would cost the server less.
				due = time.After(rand.N(directive.Interval.Duration() + 1))
			}
		case <-s.crashed:
		case <-due:
			isDue = true
			due = time.After(directive.Interval.Duration())
		}
		if err := s.advance(directive, isDue); err != nil {
			return err
		}
	}
}

func (s *lightSupervisor) receive(ctx context.Context, directives chan<- heartbeat.Directive) error {
	for lines := json.NewDecoder(s.reader); ; {
		var directive heartbeat.Directive
		if err := lines.Decode(&directive); err != nil {
			return err
		}
		select {
		case directives <- directive:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// advance makes every change that can be made, and reports each of them.
func (s *lightSupervisor) advance(directive heartbeat.Directive, isDue bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.change(directive) || isDue; isDue = false {
		if err := json.NewEncoder(s.conn).Encode(s.report()); err != nil {
			return err
		}
	}
	return nil
}

// change makes the next change of the state, and reports whether there was one.
func (s *lightSupervisor) change(directive heartbeat.Directive) bool {
	switch {
	case directive.Attempt > s.target:
		s.target = directive.Attempt
	case s.phase == heartbeat.Running && (s.target > s.attempt || !s.exited.IsZero()):
		s.phase = heartbeat.Stopping
	case s.phase == heartbeat.Stopping:
		s.phase = heartbeat.Stopped
	case s.phase == heartbeat.Stopped && directive.Start && directive.Attempt > s.attempt:
		s.attempt = directive.Attempt
		s.phase = heartbeat.Running
		s.started = time.Now()
		s.exited = time.Time{}
	default:
		return false
	}
	return true
}

// report has every sign that a healthy job sends.
func (s *lightSupervisor) report() heartbeat.Report {
	const totalSteps = 100000
	age := time.Since(s.started)
	step := 1 + int64(age/stepTime)
	sinceStep := heartbeat.MillisOf(age % stepTime)
	remaining := heartbeat.MillisOf(time.Duration(totalSteps-step) * stepTime)
	report := heartbeat.Report{
		Attempt: s.attempt, Target: s.target, Phase: s.phase, Age: heartbeat.MillisOf(age),
		Signs: heartbeat.Signs{
			Collectives: &heartbeat.Collectives{Age: sinceStep},
			Steps:       &heartbeat.Steps{Age: sinceStep, Step: step, Total: totalSteps, Remaining: remaining},
			Output:      &heartbeat.Output{Age: sinceStep, Span: heartbeat.MillisOf(age) - sinceStep},
			BusyAge:     ptr.To(sinceStep),
		},
	}
	if !s.exited.IsZero() && s.phase != heartbeat.Running {
		report.Exit = &heartbeat.Exit{Code: 1, Age: heartbeat.MillisOf(time.Since(s.exited)), Message: traceback}
	}
	return report
}

// crash lets commands fail. All have failed before the first is reported, so that no directive can save one.
func crash(supervisors []*lightSupervisor) {
	for _, s := range supervisors {
		s.mu.Lock()
		s.exited = time.Now()
		s.mu.Unlock()
	}
	for _, s := range supervisors {
		s.crashed <- struct{}{}
	}
}

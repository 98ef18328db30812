package supervisor

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

// fakeServer answers each report with the directive that the test has set, and with none before that.
type fakeServer struct {
	t       testing.TB
	ca      *pki.CA
	address string

	mutex sync.Mutex
	// refuse, if set, answers in place of an upgrade.
	refuse    http.HandlerFunc
	directive *heartbeat.Directive
	conn      net.Conn
	tokens    []string
	reports   []heartbeat.Report
}

func newCA(t testing.TB) *pki.CA {
	ca, err := pki.NewCA("test", 24*time.Hour)
	require.NoError(t, err)
	return ca
}

func newFakeServer(t testing.TB, ca *pki.CA) *fakeServer {
	s := &fakeServer{t: t, ca: ca}
	pair, err := ca.IssueServer(time.Hour, tablefile.ServerName)
	require.NoError(t, err)
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(s)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

func (s *fakeServer) encodedCA() string { return base64.StdEncoding.EncodeToString(s.ca.CertPEM) }

func (s *fakeServer) locked(call func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	call()
}

func (s *fakeServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	assert.Equal(s.t, heartbeat.Path, request.URL.Path)
	assert.Equal(s.t, heartbeat.Protocol, request.Header.Get("Upgrade"))
	var conn net.Conn
	s.locked(func() {
		s.tokens = append(s.tokens, request.Header.Get("Authorization"))
		if s.refuse != nil {
			s.refuse(w, request)
			return
		}
		conn, _, _ = http.NewResponseController(w).Hijack()
		s.conn = conn
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
	})
	if conn == nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		var report heartbeat.Report
		if json.Unmarshal(lines.Bytes(), &report) != nil {
			return
		}
		s.locked(func() {
			s.reports = append(s.reports, report)
			if s.directive != nil {
				_, _ = conn.Write(toJSON(s.directive))
			}
		})
	}
}

func (s *fakeServer) direct(directive heartbeat.Directive) {
	s.locked(func() {
		s.directive = &directive
		if s.conn != nil {
			_, _ = s.conn.Write(toJSON(directive))
		}
	})
}

// disconnect closes the connection, and answers new ones with refuse, unless that is nil.
func (s *fakeServer) disconnect(refuse http.HandlerFunc) {
	s.locked(func() {
		s.refuse = refuse
		if s.conn != nil {
			_ = s.conn.Close()
		}
	})
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "starting\x1b up", http.StatusServiceUnavailable)
}

func redirectTo(leader string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(heartbeat.HeaderLeader, leader)
		w.WriteHeader(http.StatusMisdirectedRequest)
	}
}

func (s *fakeServer) seenTokens() (tokens []string) {
	s.locked(func() { tokens = slices.Clone(s.tokens) })
	return tokens
}

func (s *fakeServer) seenReports() (reports []heartbeat.Report) {
	s.locked(func() { reports = slices.Clone(s.reports) })
	return reports
}

// await returns the first report that matches.
func (s *fakeServer) await(what string, matches func(heartbeat.Report) bool) heartbeat.Report {
	s.t.Helper()
	await(s.t, what, func() bool { return slices.ContainsFunc(s.seenReports(), matches) })
	reports := s.seenReports()
	return reports[slices.IndexFunc(reports, matches)]
}

func (s *fakeServer) awaitPhase(attempt int32, phase heartbeat.Phase) heartbeat.Report {
	s.t.Helper()
	return s.await(string(phase), func(r heartbeat.Report) bool { return r.Attempt == attempt && r.Phase == phase })
}

// awaitBarrier waits until the supervisor is ready to start an attempt.
func (s *fakeServer) awaitBarrier(target int32) heartbeat.Report {
	s.t.Helper()
	return s.await("the barrier", func(r heartbeat.Report) bool {
		return r.Target == target && r.Attempt < target && r.Phase == heartbeat.Stopped
	})
}

// awaitMore returns the last of some more reports. They show that the supervisor has had time to act, and is alive.
func (s *fakeServer) awaitMore() heartbeat.Report {
	s.t.Helper()
	want := len(s.seenReports()) + 4
	await(s.t, "more reports", func() bool { return len(s.seenReports()) >= want })
	return s.seenReports()[want-1]
}

// often asks for reports as often as the supervisor sends them.
const often heartbeat.Millis = 1

var hold = heartbeat.Directive{Hold: true, Interval: often}

func stopFor(attempt int32) heartbeat.Directive {
	return heartbeat.Directive{Attempt: attempt, Hold: true, Interval: often}
}

func startOf(attempt int32) heartbeat.Directive {
	return heartbeat.Directive{Attempt: attempt, Start: true, Hold: true, Interval: often}
}

package agent

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"flag"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

// These give the agent a server that misbehaves. test/integration gives it the real one.

const table = `{"status":"completed"}`

func serveTable(w http.ResponseWriter, body string) {
	w.Header().Set("ETag", tablefile.ETag([]byte(table)))
	_, _ = io.WriteString(w, body)
}

func newCA(t *testing.T) *pki.CA {
	ca, err := pki.NewCA("test", 10*365*24*time.Hour)
	require.NoError(t, err)
	return ca
}

func serve(t *testing.T, ca *pki.CA, handler http.HandlerFunc) (address string) {
	server := httptest.NewUnstartedServer(handler)
	pair, err := ca.IssueServer(time.Hour, tablefile.ServerName)
	require.NoError(t, err)
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func newOptions(t *testing.T, trusted *pki.CA, args ...string) *Options {
	options := &Options{}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	dir := t.TempDir()
	options.AddFlags(flags)
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("first\n"), 0o600))
	require.NoError(t, flags.Parse(append([]string{
		"--dir", dir, "--token-file", token, "--termination-log", filepath.Join(dir, "absent"), "--timeout=1m",
	}, args...)))
	options.Server.CA = base64.StdEncoding.EncodeToString(trusted.CertPEM)
	return options
}

func TestOnlyAWholeTableIsKept(t *testing.T) {
	ca := newCA(t)
	var requests atomic.Int32
	options := newOptions(t, ca)
	options.Server.Servers = serve(t, ca, func(w http.ResponseWriter, r *http.Request) {
		left, err := os.ReadDir(options.dir)
		assert.NoError(t, err)
		assert.Empty(t, left)
		switch requests.Add(1) {
		case 1: // The connection is cut.
			w.Header().Set("Content-Length", "1000")
			serveTable(w, table[:9])
		case 2:
			serveTable(w, strings.ToUpper(table))
		case 3:
			assert.NoError(t, os.WriteFile(options.Server.TokenFile, []byte("renewed"), 0o600))
			http.Error(w, "\x1b[2Jexpired", http.StatusUnauthorized)
		default:
			assert.Equal(t, "Bearer renewed", r.Header.Get("Authorization"))
			serveTable(w, table)
		}
	})

	var logged strings.Builder
	require.NoError(t, Run(t.Context(), options, &logged))
	content, err := os.ReadFile(filepath.Join(options.dir, "hccl.json"))
	require.NoError(t, err)
	assert.Equal(t, table, string(content))
	assert.Regexp(t, `(?s)unexpected EOF.*arrived damaged.*401: \[2Jexpired.*wrote`, logged.String())
}

// cancelOnWrite ends a run at its first line of log.
type cancelOnWrite context.CancelFunc

func (c cancelOnWrite) Write(line []byte) (int, error) {
	c()
	return len(line), nil
}

func TestTokenGoesOnlyToTheTrustedServer(t *testing.T) {
	trusted := newCA(t)
	untrusted := serve(t, newCA(t), func(http.ResponseWriter, *http.Request) {
		t.Error("the untrusted server got a request")
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.ErrorContains(t, Run(ctx, newOptions(t, trusted, "--servers", untrusted), cancelOnWrite(cancel)),
		"unknown authority")

	next := serve(t, trusted, func(w http.ResponseWriter, _ *http.Request) { serveTable(w, table) })
	assert.NoError(t, Run(t.Context(), newOptions(t, trusted, "--servers", untrusted+","+next), io.Discard))
}

func TestLeftoverTableIsNotTakenOnTrust(t *testing.T) {
	for _, code := range []int{http.StatusAccepted, http.StatusForbidden} {
		ca := newCA(t)
		options := newOptions(t, ca, "--servers",
			serve(t, ca, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "the reason", code) }))
		file := filepath.Join(options.dir, "hccl.json")
		require.NoError(t, os.WriteFile(file, []byte(table), 0o600))
		ctx, cancel := context.WithCancel(t.Context())
		assert.ErrorContains(t, Run(ctx, options, cancelOnWrite(cancel)), "the reason")
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, tablefile.Initializing, string(content))
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		"give --servers":              func(o *Options) { o.Server.Servers = "" },
		`"host" is not HOST:PORT`:     func(o *Options) { o.Server.Servers = "host" },
		`"host:99999" is not`:         func(o *Options) { o.Server.Servers = "host:99999" },
		"not NAMESPACE/NAME":          func(o *Options) { o.table = "plain" },
		"must be above 0":             func(o *Options) { o.timeout = -1 },
		"$RANKTABLE_CA must hold":     func(o *Options) { o.Server.CA = "x" },
		"the directory for the table": func(o *Options) { o.dir += "/absent" },
	} {
		options := newOptions(t, newCA(t), "--servers=127.0.0.1:1")
		spoil(options)
		assert.ErrorContains(t, Run(t.Context(), options, io.Discard), want)
	}
}

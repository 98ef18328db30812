package server

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

type fixedCA string

func (c fixedCA) CurrentCABundleContent() []byte { return []byte(c) }

func TestAuthenticationReadinessWaitsForEachCA(t *testing.T) {
	for name, test := range map[string]struct {
		readiness *authenticationReadiness
		ready     bool
	}{
		"neither is loaded": {
			readiness: &authenticationReadiness{
				frontProxy:     fixedCA(""),
				all:            fixedCA(""),
				expectClientCA: true,
			},
		},
		"only the client CA is loaded": {
			readiness: &authenticationReadiness{
				frontProxy:     fixedCA(""),
				all:            fixedCA("client\n"),
				expectClientCA: true,
			},
		},
		"only the front proxy CA is loaded": {
			readiness: &authenticationReadiness{
				frontProxy:     fixedCA("proxy"),
				all:            fixedCA("\nproxy"),
				expectClientCA: true,
			},
		},
		"both are loaded, and are the same": {
			readiness: &authenticationReadiness{
				frontProxy:     fixedCA("ca"),
				all:            fixedCA("ca\nca"),
				expectClientCA: true,
			},
			ready: true,
		},
		"the cluster has no client CA": {
			readiness: &authenticationReadiness{frontProxy: fixedCA("proxy"), all: fixedCA("proxy")},
			ready:     true,
		},
		"flags turn both off": {readiness: &authenticationReadiness{}, ready: true},
	} {
		assert.Equal(t, test.ready, test.readiness.Check(nil) == nil, name)
	}
}

func TestAuthenticationReadinessAnswers(t *testing.T) {
	readiness := &authenticationReadiness{frontProxy: fixedCA("")}
	handler := readiness.wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	get := func(path string, options ...func(*http.Request)) *httptest.ResponseRecorder {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		for _, option := range options {
			option(request)
		}
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		return response
	}
	certificate := func(r *http.Request) { r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}} }
	token := func(r *http.Request) { r.Header.Set("Authorization", "Bearer t") }

	const jobs = "/apis/mindxdl.gitee.com/v1/ascendjobs"
	for _, path := range []string{jobs, "/apis", "/openapi/v2", "/metrics"} {
		response := get(path, certificate)
		assert.Equal(t, http.StatusServiceUnavailable, response.Code, path)
		assert.Equal(t, "1", response.Header().Get("Retry-After"), path)
		assert.Contains(t, response.Body.String(), authenticationConfigMap, path)
	}
	for _, path := range []string{"/healthz", "/livez?exclude=etcd", "/readyz"} {
		assert.Equal(t, http.StatusNoContent, get(path).Code, path)
	}
	assert.Equal(t, http.StatusNoContent, get(jobs, token).Code)
	assert.Equal(t, http.StatusServiceUnavailable, get(jobs, token, certificate).Code)

	readiness.frontProxy = fixedCA("proxy")
	assert.Equal(t, http.StatusNoContent, get(jobs, certificate).Code)
}

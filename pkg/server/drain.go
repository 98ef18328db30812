package server

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// withDrain moves clients to the other replicas during the shutdown delay, which starts when stopping ends.
//
// A Service only routes new connections, and kube-apiserver keeps using the ones that it has. Without this filter, it
// would send requests here until the server refuses them. The filter needs HTTP/1.1. With HTTP/2, a client can start a
// request while the server's GOAWAY is on its way, and kube-apiserver cannot repeat a request that has a body.
func withDrain(stopping context.Context, delay time.Duration, next http.Handler) http.Handler {
	var once sync.Once
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// A watch may end only when the server already refuses requests, so its connection is never used again.
		if stopping.Err() != nil || request.URL.Query().Has("watch") {
			w.Header().Set("Connection", "close")
		}
		if server, ok := request.Context().Value(http.ServerContextKey).(*http.Server); ok && stopping.Err() != nil {
			// By then, only connections that nobody uses are left, so closing them meets no request.
			once.Do(func() { time.AfterFunc(delay/2, func() { server.SetKeepAlivesEnabled(false) }) })
		}
		next.ServeHTTP(w, request)
	})
}

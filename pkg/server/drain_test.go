package server

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStoppingServerKeepsNoConnection(t *testing.T) {
	stopping, stop := context.WithCancel(t.Context())
	defer stop()
	answer := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewUnstartedServer(withDrain(stopping, time.Millisecond, answer))
	var open atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	defer server.Close()
	closes := func(client *http.Client, query string) bool {
		response, err := client.Get(server.URL + query)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Close
	}

	idle := &http.Client{Transport: &http.Transport{}}
	assert.False(t, closes(idle, ""))
	assert.False(t, closes(server.Client(), ""))
	assert.True(t, closes(server.Client(), "?watch=true"))
	stop()
	assert.True(t, closes(server.Client(), ""))
	assert.Eventually(t, func() bool { return open.Load() == 0 }, time.Minute, time.Millisecond, "not even an idle one")
}

package supervisor

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// leaderDialTimeout is short, because a replica can name a leader that is gone.
	leaderDialTimeout = 2 * time.Second
	// handshakeTimeout allows for a server to which thousands of pods connect at once.
	handshakeTimeout = 15 * time.Second
)

// connection is an upgraded connection to the leading replica.
type connection struct {
	tls    *tls.Conn
	reader *bufio.Reader
	// ended is closed when receive returns.
	ended chan struct{}
}

// connect tries each address, and the leader that it names. If all fail, the error is that of the first.
func connect(server *endpoint.Endpoint) (*connection, error) {
	authorization, err := server.Authorization()
	if err != nil {
		return nil, err
	}
	var first error
	for _, address := range server.Addresses {
		conn, leader, err := upgrade(server.TLS, address, authorization, endpoint.DialTimeout)
		if endpoint.IsAddress(leader) {
			address = leader
			conn, _, err = upgrade(server.TLS, leader, authorization, leaderDialTimeout)
		}
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, fmt.Errorf("reaching %s: %w", address, err))
	}
	return nil, first
}

// upgrade always opens a new connection, so that a Service can choose another replica. It uses no proxy, and sends the
// token only after it has verified the certificate.
func upgrade(
	config *tls.Config, address, authorization string, dialTimeout time.Duration,
) (_ *connection, leader string, err error) {
	raw, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return nil, "", err
	}
	conn := &connection{tls: tls.Client(raw, config), ended: make(chan struct{})}
	defer func() {
		if err != nil {
			conn.close()
		}
	}()
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout)) // It fails only on a closed connection.
	if err := conn.tls.Handshake(); err != nil {
		return nil, "", err
	}

	_ = raw.SetDeadline(time.Now().Add(heartbeat.Timeout))
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: address, Path: heartbeat.Path},
		Header: http.Header{
			"Authorization": {authorization},
			"Connection":    {"Upgrade"},
			"Upgrade":       {heartbeat.Protocol},
		},
	}
	if err := request.Write(conn.tls); err != nil {
		return nil, "", err
	}
	limited := &io.LimitedReader{R: conn.tls, N: heartbeat.MaxLineBytes}
	conn.reader = bufio.NewReaderSize(limited, heartbeat.MaxLineBytes)
	response, err := http.ReadResponse(conn.reader, request)
	if err != nil {
		return nil, "", err
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		limited.N = math.MaxInt64
		return conn, "", nil
	}
	if response.StatusCode == http.StatusMisdirectedRequest {
		leader = response.Header.Get(heartbeat.HeaderLeader)
	}
	text := endpoint.ReadText(response.Body)
	return nil, leader, fmt.Errorf("the server answered %d: %.200s", response.StatusCode, text)
}

// receive passes on directives until the connection fails.
func (c *connection) receive(handle func(heartbeat.Directive)) (err error) {
	defer close(c.ended)
	defer recoverTo(&err)
	for {
		_ = c.tls.SetReadDeadline(time.Now().Add(heartbeat.Timeout))
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return err
		}
		var directive heartbeat.Directive
		if err := json.Unmarshal(line, &directive); err != nil {
			return err
		}
		handle(directive)
	}
}

func (c *connection) send(report heartbeat.Report) error {
	line, err := encode(report)
	if err != nil {
		return err
	}
	_ = c.tls.SetWriteDeadline(time.Now().Add(heartbeat.Timeout))
	_, err = c.tls.Write(line)
	return err
}

// sendLast waits until the server has closed its side. If the supervisor closed first with an answer unread, TCP would
// reset the connection, and the server could lose the report.
func (c *connection) sendLast(report heartbeat.Report) error {
	if err := c.send(report); err != nil {
		return err
	}
	if err := c.tls.CloseWrite(); err != nil {
		return err
	}
	<-c.ended
	return nil
}

// close does not say goodbye in TLS, because that could block.
func (c *connection) close() { _ = c.tls.NetConn().Close() }

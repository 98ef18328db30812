package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

const (
	// responseTimeout allows for the longest wait and a busy server. After that, the server counts as lost.
	responseTimeout = tablefile.MaxWait + 30*time.Second
	// transferTimeout ends a download that has stalled.
	transferTimeout = 10 * time.Minute
)

var errForbidden = errors.New("the server refuses")

// client speaks the protocol that package tablefile describes.
type client struct {
	http   *http.Client
	server *endpoint.Endpoint
	table  string
}

// answer has either the ETag of the completed table, or what the table waits for.
type answer struct {
	etag, awaited string
}

func newClient(options *Options) (*client, error) {
	server, err := endpoint.New(options.Server)
	if err := errors.Join(err, options.validate()); err != nil {
		return nil, err
	}
	// The client uses no proxy and follows no redirects, so that only the server sees the token.
	httpClient := &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: endpoint.DialTimeout}).DialContext,
			TLSClientConfig:       server.TLS,
			TLSHandshakeTimeout:   responseTimeout,
			ResponseHeaderTimeout: responseTimeout,
		},
	}
	return &client{http: httpClient, server: server, table: options.table}, nil
}

// get asks for the table, and passes it to store if it is not the one already seen.
func (c *client) get(
	ctx context.Context, seen string, wait time.Duration, store func(io.Reader) error,
) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	response, err := c.send(ctx, seen, wait)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }() // All that matters has been read.

	switch etag := response.Header.Get("ETag"); response.StatusCode {
	case http.StatusOK:
		return answer{etag: etag}, store(tablefile.Verifying(response.Body, etag))
	case http.StatusNotModified:
		return answer{etag: seen}, nil
	case http.StatusAccepted:
		return answer{awaited: cmp.Or(endpoint.ReadText(response.Body), "the other pods")}, nil
	case http.StatusForbidden:
		return answer{}, fmt.Errorf("%w: %s", errForbidden, endpoint.ReadText(response.Body))
	default:
		return answer{}, fmt.Errorf("the server answered %d: %s", response.StatusCode, endpoint.ReadText(response.Body))
	}
}

// send tries each address until one answers. If none does, the error is that of the first.
func (c *client) send(ctx context.Context, seen string, wait time.Duration) (*http.Response, error) {
	authorization, err := c.server.Authorization()
	if err != nil {
		return nil, err
	}
	query := url.Values{tablefile.ParamWait: {strconv.Itoa(int(wait.Seconds()))}}
	if c.table != "" {
		query.Set(tablefile.ParamTable, c.table)
	}
	var first error
	for _, address := range c.server.Addresses {
		target := url.URL{Scheme: "https", Host: address, Path: tablefile.Path, RawQuery: query.Encode()}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", authorization)
		if seen != "" {
			request.Header.Set("If-None-Match", seen)
		}
		response, err := c.http.Do(request)
		if err == nil {
			return response, nil
		}
		first = cmp.Or(first, fmt.Errorf("reaching %s: %w", address, errors.Unwrap(err)))
	}
	return nil, first
}

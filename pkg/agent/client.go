package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

const (
	dialTimeout = 5 * time.Second
	// responseTimeout allows for the longest wait and a busy server. After that, the server counts as lost.
	responseTimeout = tablefile.MaxWait + 30*time.Second
	// transferTimeout ends a download that has stalled.
	transferTimeout = 10 * time.Minute
	maxTextBytes    = 2048
)

var errForbidden = errors.New("the server refuses")

// client speaks the protocol that package tablefile describes.
type client struct {
	http      *http.Client
	addresses []string
	table     string
	tokenFile string
}

// answer has either the ETag of the completed table, or what the table waits for.
type answer struct {
	etag, awaited string
}

func newClient(options *Options) (*client, error) {
	addresses, addressErr := options.addresses()
	cas, caErr := options.caPool()
	if err := errors.Join(addressErr, caErr, options.validate()); err != nil {
		return nil, err
	}
	tlsConfig := &tls.Config{RootCAs: cas, ServerName: tablefile.ServerName, MinVersion: tls.VersionTLS13}
	// The client uses no proxy and follows no redirects, so that only the server sees the token.
	httpClient := &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:       tlsConfig,
			TLSHandshakeTimeout:   responseTimeout,
			ResponseHeaderTimeout: responseTimeout,
		},
	}
	return &client{http: httpClient, addresses: addresses, table: options.table, tokenFile: options.tokenFile}, nil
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
		return answer{awaited: cmp.Or(readText(response.Body), "the other pods")}, nil
	case http.StatusForbidden:
		return answer{}, fmt.Errorf("%w: %s", errForbidden, readText(response.Body))
	default:
		return answer{}, fmt.Errorf("the server answered %d: %s", response.StatusCode, readText(response.Body))
	}
}

// send tries each address until one answers. If none does, the error is that of the first.
func (c *client) send(ctx context.Context, seen string, wait time.Duration) (*http.Response, error) {
	token, err := os.ReadFile(c.tokenFile) // It is read each time, because the kubelet renews it.
	if err != nil {
		return nil, fmt.Errorf("reading the pod's token: %w", err)
	}
	query := url.Values{tablefile.ParamWait: {strconv.Itoa(int(wait.Seconds()))}}
	if c.table != "" {
		query.Set(tablefile.ParamTable, c.table)
	}
	var first error
	for _, address := range c.addresses {
		target := url.URL{Scheme: "https", Host: address, Path: tablefile.Path, RawQuery: query.Encode()}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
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

// readText reads a line that is safe to log.
func readText(body io.Reader) string {
	raw, _ := io.ReadAll(io.LimitReader(body, maxTextBytes)) // Part of an explanation is better than none.
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(raw)))
}

// Package endpoint has what the agent needs to reach the server: its addresses, its CA and the pod's token. It is not
// for use outside this module.
package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// DialTimeout limits the wait for one address.
const DialTimeout = 5 * time.Second

const maxTextBytes = 2048

// Options says where the server is, and how the two sides prove who they are.
type Options struct {
	// Servers and CA have the forms of tablefile.EnvServers and tablefile.EnvCA.
	Servers, CA string
	TokenFile   string
}

// AddFlags binds the options to flags, and reads the environment.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Servers, "servers", os.Getenv(tablefile.EnvServers),
		"`HOST:PORT` of the server, or several with commas (default $"+tablefile.EnvServers+")")
	flags.StringVar(&o.CA, "ca", "",
		"the PEM certificate of the server's CA, in `base64` (default $"+tablefile.EnvCA+")")
	o.CA = os.Getenv(tablefile.EnvCA)
	flags.StringVar(&o.TokenFile, "token-file", tablefile.DefaultTokenFile,
		"the pod's projected token, for the audience "+tablefile.Audience)
}

// UnsetUsedVariables removes the variables from which the options were read, so that no child inherits them. If a flag
// was given instead, the variable of that name belongs to the user, and stays.
func UnsetUsedVariables(flags *flag.FlagSet) {
	used := map[string]string{"servers": tablefile.EnvServers, "ca": tablefile.EnvCA}
	flags.Visit(func(given *flag.Flag) { delete(used, given.Name) })
	for _, variable := range used {
		_ = os.Unsetenv(variable) // It fails only for an invalid name.
	}
}

// Endpoint is the server, as the agent sees it.
type Endpoint struct {
	// Addresses are to be tried in turn.
	Addresses []string
	// TLS accepts only the server's certificate, whatever the address.
	TLS *tls.Config

	tokenFile string
}

// New checks the options.
func New(options Options) (*Endpoint, error) {
	addresses, addressErr := parseAddresses(options.Servers)
	cas, caErr := parseCAs(options.CA)
	if err := errors.Join(addressErr, caErr); err != nil {
		return nil, err
	}
	return &Endpoint{
		Addresses: addresses,
		TLS:       &tls.Config{RootCAs: cas, ServerName: tablefile.ServerName, MinVersion: tls.VersionTLS13},
		tokenFile: options.TokenFile,
	}, nil
}

// Authorization returns the header of that name. It reads the token each time, because the kubelet renews it.
func (e *Endpoint) Authorization() (string, error) {
	token, err := os.ReadFile(e.tokenFile)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("reading the pod's token: %w; a kubelet before 1.19 lets only root read it, "+
			"unless the pod has securityContext.fsGroup", err)
	case err != nil:
		return "", fmt.Errorf("reading the pod's token: %w", err)
	}
	return "Bearer " + strings.TrimSpace(string(token)), nil
}

func parseAddresses(servers string) ([]string, error) {
	if servers == "" {
		return nil, fmt.Errorf("give --servers or $%s", tablefile.EnvServers)
	}
	addresses := strings.Split(servers, ",")
	for _, address := range addresses {
		if !IsAddress(address) {
			return nil, fmt.Errorf("the server %q is not HOST:PORT", address)
		}
	}
	return addresses, nil
}

// IsAddress reports whether a text is HOST:PORT.
func IsAddress(text string) bool {
	_, port, _ := net.SplitHostPort(text)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func parseCAs(ca string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if pem, err := base64.StdEncoding.DecodeString(ca); err != nil || !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--ca or $%s must hold the PEM certificate of the server's CA, in base64",
			tablefile.EnvCA)
	}
	return pool, nil
}

// ReadText reads the body of a response as a line that is safe to log.
func ReadText(body io.Reader) string {
	raw, _ := io.ReadAll(io.LimitReader(body, maxTextBytes)) // Part of an explanation is better than none.
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(raw)))
}

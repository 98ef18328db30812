package sandbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

const (
	caLifetime         = 10 * credentialLifetime
	credentialLifetime = 365 * 24 * time.Hour
	frontProxyUser     = "front-proxy-client"
)

// credentials is the sandbox's keys and certificates. They are generated at each start.
type credentials struct {
	dir string
	// host is where the servers listen.
	host  string
	ca    *pki.CA
	admin pki.Pair
}

func newCredentials(dir, host string) (*credentials, error) {
	ca, caErr := pki.NewCA("sandbox", caLifetime)
	// kube-apiserver authenticates to the server as a front proxy, with a certificate of a separate CA.
	proxyCA, proxyErr := pki.NewCA("sandbox-front-proxy", caLifetime)
	tokenKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(caErr, proxyErr, keyErr, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}

	p := &credentials{dir: dir, host: host, ca: ca}
	var errs []error
	write := func(name string, data []byte) { errs = append(errs, os.WriteFile(p.path(name), data, 0o600)) }
	issued := func(pair pki.Pair, err error) pki.Pair {
		errs = append(errs, err)
		return pair
	}
	write("ca.crt", ca.CertPEM)
	write("front-proxy-ca.crt", proxyCA.CertPEM)
	write("tokens.key", tokenKey)
	for name, pair := range map[string]pki.Pair{
		"kube-apiserver": issued(ca.IssueServer(credentialLifetime, "localhost", host, kubernetesServiceIP)),
		"front-proxy":    issued(proxyCA.IssueClient(credentialLifetime, frontProxyUser)),
	} {
		write(name+".crt", pair.CertPEM)
		write(name+".key", pair.KeyPEM)
	}
	p.admin = issued(ca.IssueClient(credentialLifetime, "admin", "system:masters"))
	return p, errors.Join(errs...)
}

func (p *credentials) path(name string) string { return filepath.Join(p.dir, name) }

// client returns the configuration of an anonymous client of one of the sandbox's servers.
func (p *credentials) client(port int) *rest.Config {
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(p.host, strconv.Itoa(port)),
		TLSClientConfig: rest.TLSClientConfig{CAData: p.ca.CertPEM},
		QPS:             -1,
	}
}

// writeKubeconfig writes the file atomically, because scripts and tests wait for it to exist.
func writeKubeconfig(path string, config *rest.Config) error {
	const name = "sandbox"
	user := &clientcmdapi.AuthInfo{
		ClientCertificateData: config.CertData,
		ClientKeyData:         config.KeyData,
		Token:                 config.BearerToken,
	}
	cluster := &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return replaceFile(path, data)
}

func replaceFile(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

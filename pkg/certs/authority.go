// Package certs makes certificate authorities and the certificates that they sign, and rotates
// both. It is not for use outside this module.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// clockSkew is how far back a certificate is dated, for peers whose clocks are behind.
const clockSkew = time.Hour

// Authority signs certificates.
type Authority struct {
	// CertPEM is what peers must trust.
	CertPEM []byte

	cert *x509.Certificate
	key  crypto.Signer
}

// Pair is a certificate and its key.
type Pair struct {
	CertPEM, KeyPEM []byte
}

// DefaultLifetimes are long for an authority, because pods carry it in their spec.
var DefaultLifetimes = Lifetimes{Authority: 10 * 365 * 24 * time.Hour, Serving: 30 * 24 * time.Hour}

// NewAuthority makes a self-signed authority that lasts ten years.
func NewAuthority(name string) (*Authority, error) {
	return newAuthority(name, DefaultLifetimes.Authority)
}

func newAuthority(name string, lifetime time.Duration) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	a := &Authority{cert: template, key: key}
	if a.cert, err = a.vouchFor(a); err != nil {
		return nil, err
	}
	a.CertPEM, err = certutil.EncodeCertificates(a.cert)
	return a, err
}

// vouchFor signs an authority, so that whoever trusts this one trusts what that one signs.
func (a *Authority) vouchFor(other *Authority) (*x509.Certificate, error) {
	template := *other.cert
	template.SerialNumber, template.NotAfter = nil, a.cert.NotAfter
	der, err := x509.CreateCertificate(rand.Reader, &template, a.cert, other.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// Expiry is when the authority ends.
func (a *Authority) Expiry() time.Time { return a.cert.NotAfter }

// IssueServer makes a serving certificate for hosts, which are DNS names or IP addresses.
func (a *Authority) IssueServer(lifetime time.Duration, hosts ...string) (Pair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issue(template, lifetime)
}

// IssueClient makes a certificate that Kubernetes takes for a user in some groups.
func (a *Authority) IssueClient(lifetime time.Duration, user string, groups ...string) (Pair, error) {
	subject := pkix.Name{CommonName: user, Organization: groups}
	return a.issue(&x509.Certificate{Subject: subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, lifetime)
}

func (a *Authority) issue(template *x509.Certificate, lifetime time.Duration) (pair Pair, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(lifetime)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return pair, err
	}
	if pair.CertPEM, err = certutil.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return pair, err
	}
	pair.KeyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}

// KeyPEM returns the authority's key, for keeping.
func (a *Authority) KeyPEM() ([]byte, error) { return keyutil.MarshalPrivateKeyToPEM(a.key) }

// LoadAuthority reads an authority that was kept.
func LoadAuthority(kept Pair) (*Authority, error) {
	pair, err := tls.X509KeyPair(kept.CertPEM, kept.KeyPEM)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok || !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not that of an authority")
	}
	return &Authority{CertPEM: kept.CertPEM, cert: pair.Leaf, key: key}, nil
}

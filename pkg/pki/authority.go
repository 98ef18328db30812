// Package pki creates CAs, and signs certificates with them. It is not for use outside this module.
package pki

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

// ClockSkew is how far back a certificate is dated, for peers whose clocks are behind.
const ClockSkew = time.Hour

// CA signs certificates.
type CA struct {
	// CertPEM is what peers must trust.
	CertPEM []byte

	Cert *x509.Certificate
	key  crypto.Signer
}

// Pair is a certificate and its key.
type Pair struct {
	CertPEM, KeyPEM []byte
}

// NewCA creates a self-signed CA.
func NewCA(name string, lifetime time.Duration) (*CA, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-ClockSkew), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	a := &CA{Cert: template, key: key}
	if a.Cert, err = a.CrossSign(a); err != nil {
		return nil, err
	}
	a.CertPEM, err = certutil.EncodeCertificates(a.Cert)
	return a, err
}

// CrossSign signs an authority, so that whoever trusts this one trusts what that one signs.
func (a *CA) CrossSign(other *CA) (*x509.Certificate, error) {
	template := *other.Cert
	template.SerialNumber, template.NotAfter = nil, a.Cert.NotAfter
	der, err := x509.CreateCertificate(rand.Reader, &template, a.Cert, other.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// Expiry is when the authority ends.
func (a *CA) Expiry() time.Time { return a.Cert.NotAfter }

// IssueServer makes a serving certificate for hosts, which are DNS names or IP addresses.
func (a *CA) IssueServer(lifetime time.Duration, hosts ...string) (Pair, error) {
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
func (a *CA) IssueClient(lifetime time.Duration, user string, groups ...string) (Pair, error) {
	subject := pkix.Name{CommonName: user, Organization: groups}
	return a.issue(&x509.Certificate{Subject: subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, lifetime)
}

func (a *CA) issue(template *x509.Certificate, lifetime time.Duration) (pair Pair, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-ClockSkew), time.Now().Add(lifetime)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.Cert, key.Public(), a.key)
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
func (a *CA) KeyPEM() ([]byte, error) { return keyutil.MarshalPrivateKeyToPEM(a.key) }

// LoadCA reads an authority that was kept.
func LoadCA(kept Pair) (*CA, error) {
	pair, err := tls.X509KeyPair(kept.CertPEM, kept.KeyPEM)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok || !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not that of an authority")
	}
	return &CA{CertPEM: kept.CertPEM, Cert: pair.Leaf, key: key}, nil
}

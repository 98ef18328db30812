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
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-ClockSkew),
		NotAfter:              time.Now().Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	ca := &CA{Cert: template, key: key}
	ca.Cert, err = ca.CrossSign(ca)
	if err != nil {
		return nil, err
	}
	ca.CertPEM, err = certutil.EncodeCertificates(ca.Cert)
	return ca, err
}

// CrossSign signs another CA, so that a peer that trusts this CA also trusts what the other signs.
func (ca *CA) CrossSign(other *CA) (*x509.Certificate, error) {
	template := *other.Cert
	template.SerialNumber = nil
	template.NotAfter = ca.Cert.NotAfter
	der, err := x509.CreateCertificate(rand.Reader, &template, ca.Cert, other.key.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// Expiry is when the CA expires.
func (ca *CA) Expiry() time.Time { return ca.Cert.NotAfter }

// IssueServer creates a serving certificate for hosts, which are DNS names or IP addresses.
func (ca *CA) IssueServer(lifetime time.Duration, hosts ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.issue(template, lifetime)
}

// IssueClient creates a certificate that Kubernetes authenticates as a user in some groups.
func (ca *CA) IssueClient(lifetime time.Duration, user string, groups ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	return ca.issue(template, lifetime)
}

func (ca *CA) issue(template *x509.Certificate, lifetime time.Duration) (pair Pair, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	template.NotBefore = time.Now().Add(-ClockSkew)
	template.NotAfter = time.Now().Add(lifetime)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Cert, key.Public(), ca.key)
	if err != nil {
		return pair, err
	}
	pair.CertPEM, err = certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	if err != nil {
		return pair, err
	}
	pair.KeyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}

// KeyPEM returns the CA's key, so that it can be stored.
func (ca *CA) KeyPEM() ([]byte, error) { return keyutil.MarshalPrivateKeyToPEM(ca.key) }

// LoadCA parses a stored CA.
func LoadCA(stored Pair) (*CA, error) {
	pair, err := tls.X509KeyPair(stored.CertPEM, stored.KeyPEM)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok || !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not that of a CA")
	}
	return &CA{CertPEM: stored.CertPEM, Cert: pair.Leaf, key: key}, nil
}

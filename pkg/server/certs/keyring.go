// Package certs keeps the server's CAs and serving certificates in Secrets, and rotates them. It is not for use
// outside this module.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

// servingKeyKey is the key of the serving certificate's private key in the Secret.
const servingKeyKey = "serving.key"

// Lifetimes says how long new certificates last. Each is replaced when half its life is over.
type Lifetimes struct {
	CA, Serving time.Duration
}

// DefaultLifetimes are long for a CA, because pods carry it in their spec.
var DefaultLifetimes = Lifetimes{CA: 10 * 365 * 24 * time.Hour, Serving: 30 * 24 * time.Hour}

// Keyring is a CA, its predecessors, and a serving certificate that chains to each of them. So a rotation needs no
// order: a client may trust any of the CAs, and a replica may lag behind. A Keyring is never changed.
type Keyring struct {
	CA *pki.CA
	// Bundle holds the CA and those of its predecessors that have not expired.
	Bundle []byte
	// Serving is a chain: the certificate, then each CA as signed by the one before it.
	Serving pki.Pair
	TLS     *tls.Certificate
}

// loadKeyring accepts a Secret that has only the CA.
func loadKeyring(data map[string][]byte) (*Keyring, error) {
	ca, err := pki.LoadCA(pki.Pair{CertPEM: data[corev1.TLSCertKey], KeyPEM: data[corev1.TLSPrivateKeyKey]})
	if err != nil {
		return nil, err
	}
	ring := &Keyring{
		CA:      ca,
		Bundle:  data[names.BundleKey],
		Serving: pki.Pair{CertPEM: data[names.ServingCertKey], KeyPEM: data[servingKeyKey]},
	}
	if serving, err := tls.X509KeyPair(ring.Serving.CertPEM, ring.Serving.KeyPEM); err == nil {
		ring.TLS = &serving
	}
	return ring, nil
}

func (k *Keyring) data() (map[string][]byte, error) {
	key, err := k.CA.KeyPEM()
	return map[string][]byte{
		corev1.TLSCertKey:       k.CA.CertPEM,
		corev1.TLSPrivateKeyKey: key,
		names.BundleKey:         k.Bundle,
		names.ServingCertKey:    k.Serving.CertPEM,
		servingKeyKey:           k.Serving.KeyPEM,
	}, err
}

// renewal is when something in the keyring is next to be replaced.
func (k *Keyring) renewal() time.Time {
	return slices.MinFunc([]time.Time{halfLife(k.CA.Cert), halfLife(k.TLS.Leaf)}, time.Time.Compare)
}

func halfLife(cert *x509.Certificate) time.Time {
	return cert.NotAfter.Add(-cert.NotAfter.Sub(cert.NotBefore.Add(pki.ClockSkew)) / 2)
}

// renewed returns the keyring itself, unless something in it is due or rotate asks for a new CA. A nil keyring is due.
func (k *Keyring) renewed(name, host string, lifetimes Lifetimes, rotate bool) (*Keyring, error) {
	var chain caChain
	if k != nil {
		if !rotate && k.serves(host) && time.Now().Before(k.renewal()) {
			return k, nil
		}
		chain = k.chain()
	}
	if chain.current == nil || rotate || !time.Now().Before(halfLife(chain.current.Cert)) {
		if err := chain.rotate(name, lifetimes.CA); err != nil {
			return nil, err
		}
	}
	return chain.issue(host, lifetimes.Serving)
}

func (k *Keyring) serves(host string) bool {
	return k.TLS != nil && len(k.Bundle) > 0 &&
		k.TLS.Leaf.VerifyHostname(host) == nil &&
		k.TLS.Leaf.CheckSignatureFrom(k.CA.Cert) == nil
}

// caChain is a CA and its predecessors, newest first.
type caChain struct {
	current *pki.CA
	// trusted has the CAs' own certificates. crossSigned has each CA as signed by the one before it.
	trusted, crossSigned []*x509.Certificate
}

// chain drops certificates that cannot be parsed, since no client could use them.
func (k *Keyring) chain() caChain {
	trusted, _ := certutil.ParseCertsPEM(slices.Concat(k.CA.CertPEM, k.Bundle))
	crossSigned, _ := certutil.ParseCertsPEM(k.Serving.CertPEM)
	return caChain{current: k.CA, trusted: trusted, crossSigned: crossSigned}
}

// rotate adds a new CA to the chain.
func (c *caChain) rotate(name string, lifetime time.Duration) error {
	next, err := pki.NewCA(fmt.Sprintf("%s@%d", name, time.Now().Unix()), lifetime)
	if err != nil {
		return err
	}
	if c.current != nil {
		crossSigned, err := c.current.CrossSign(next)
		if err != nil {
			return err
		}
		c.crossSigned = slices.Insert(c.crossSigned, 0, crossSigned)
	}
	c.trusted = slices.Insert(c.trusted, 0, next.Cert)
	c.current = next
	return nil
}

// issue returns a keyring with a new serving certificate.
func (c *caChain) issue(host string, lifetime time.Duration) (*Keyring, error) {
	serving, err := c.current.IssueServer(lifetime, host)
	if err != nil {
		return nil, err
	}
	serving.CertPEM = append(serving.CertPEM, encodeCAs(c.crossSigned)...)
	parsed, err := tls.X509KeyPair(serving.CertPEM, serving.KeyPEM)
	bundle := encodeCAs(slices.CompactFunc(c.trusted, (*x509.Certificate).Equal))
	return &Keyring{CA: c.current, Bundle: bundle, Serving: serving, TLS: &parsed}, err
}

// encodeCAs leaves out certificates that have expired, or are not a CA's.
func encodeCAs(certs []*x509.Certificate) []byte {
	certs = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool {
		return !cert.IsCA || time.Now().After(cert.NotAfter)
	})
	encoded, _ := certutil.EncodeCertificates(certs...) // It only writes to memory.
	return encoded
}

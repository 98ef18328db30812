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
	Authority, Serving time.Duration
}

// DefaultLifetimes are long for an authority, because pods carry it in their spec.
var DefaultLifetimes = Lifetimes{Authority: 10 * 365 * 24 * time.Hour, Serving: 30 * 24 * time.Hour}

// Keyring is an authority, its predecessors, and a serving certificate that all of them vouch for.
// So a rotation needs no order: a client may trust any of them, and a replica may lag behind.
// It never changes.
type Keyring struct {
	Authority *pki.CA
	// Bundle holds the authority and those of its predecessors that have not expired.
	Bundle []byte
	// Serving is a chain: the certificate, then each authority as signed by the one before it.
	Serving pki.Pair
	TLS     *tls.Certificate
}

// loadKeyring accepts a Secret that has only the authority.
func loadKeyring(data map[string][]byte) (*Keyring, error) {
	authority, err := pki.LoadCA(pki.Pair{CertPEM: data[corev1.TLSCertKey], KeyPEM: data[corev1.TLSPrivateKeyKey]})
	if err != nil {
		return nil, err
	}
	ring := &Keyring{Authority: authority, Bundle: data[names.BundleKey], Serving: pki.Pair{CertPEM: data[names.ServingCertKey], KeyPEM: data[servingKeyKey]}}
	if serving, err := tls.X509KeyPair(ring.Serving.CertPEM, ring.Serving.KeyPEM); err == nil {
		ring.TLS = &serving
	}
	return ring, nil
}

func (k *Keyring) data() (map[string][]byte, error) {
	key, err := k.Authority.KeyPEM()
	return map[string][]byte{
		corev1.TLSCertKey: k.Authority.CertPEM, corev1.TLSPrivateKeyKey: key, names.BundleKey: k.Bundle,
		names.ServingCertKey: k.Serving.CertPEM, servingKeyKey: k.Serving.KeyPEM,
	}, err
}

// renewal is when something in the keyring is next to be replaced.
func (k *Keyring) renewal() time.Time {
	return slices.MinFunc([]time.Time{halfLife(k.Authority.Cert), halfLife(k.TLS.Leaf)}, time.Time.Compare)
}

func halfLife(cert *x509.Certificate) time.Time {
	return cert.NotAfter.Add(-cert.NotAfter.Sub(cert.NotBefore.Add(pki.ClockSkew)) / 2)
}

// renewed returns the keyring itself unless something in it is due, or rotate asks for a new
// authority. A nil keyring is due.
func (k *Keyring) renewed(name, host string, lifetimes Lifetimes, rotate bool) (next *Keyring, err error) {
	var authority *pki.CA
	var trusted, links []*x509.Certificate
	if k != nil {
		if !rotate && k.serves(host) && time.Now().Before(k.renewal()) {
			return k, nil
		}
		// What does not parse vouches for nothing, and is dropped.
		authority = k.Authority
		trusted, _ = certutil.ParseCertsPEM(slices.Concat(authority.CertPEM, k.Bundle))
		links, _ = certutil.ParseCertsPEM(k.Serving.CertPEM)
	}
	if previous := authority; previous == nil || rotate || !time.Now().Before(halfLife(previous.Cert)) {
		if authority, err = pki.NewCA(fmt.Sprintf("%s@%d", name, time.Now().Unix()), lifetimes.Authority); err != nil {
			return nil, err
		}
		trusted = slices.Insert(trusted, 0, authority.Cert)
		if previous != nil {
			link, err := previous.CrossSign(authority)
			if err != nil {
				return nil, err
			}
			links = slices.Insert(links, 0, link)
		}
	}

	next = &Keyring{Authority: authority, Bundle: encodeAuthorities(slices.CompactFunc(trusted, (*x509.Certificate).Equal))}
	if next.Serving, err = authority.IssueServer(lifetimes.Serving, host); err != nil {
		return nil, err
	}
	next.Serving.CertPEM = append(next.Serving.CertPEM, encodeAuthorities(links)...)
	serving, err := tls.X509KeyPair(next.Serving.CertPEM, next.Serving.KeyPEM)
	next.TLS = &serving
	return next, err
}

func (k *Keyring) serves(host string) bool {
	return k.TLS != nil && len(k.Bundle) > 0 && k.TLS.Leaf.VerifyHostname(host) == nil && k.TLS.Leaf.CheckSignatureFrom(k.Authority.Cert) == nil
}

// encodeAuthorities leaves out those that have expired.
func encodeAuthorities(certs []*x509.Certificate) []byte {
	certs = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool { return !cert.IsCA || time.Now().After(cert.NotAfter) })
	encoded, _ := certutil.EncodeCertificates(certs...) // It only writes to memory.
	return encoded
}

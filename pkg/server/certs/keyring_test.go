package certs

import (
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certutil "k8s.io/client-go/util/cert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

const day = 24 * time.Hour

func verify(t *testing.T, ring *Keyring, trusted []byte) error {
	roots, err := certutil.NewPoolFromBytes(trusted)
	require.NoError(t, err)
	chain, err := certutil.NewPoolFromBytes(ring.Serving.CertPEM)
	require.NoError(t, err)
	_, err = ring.TLS.Leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: chain, DNSName: "server"})
	return err
}

// renew goes through the Secret's form, as every renewal does.
func renew(t *testing.T, ring *Keyring, rotate bool) *Keyring {
	ring, err := ring.renewed("test", "server", Lifetimes{Authority: 100 * day, Serving: 10 * day}, rotate)
	require.NoError(t, err)
	data, err := ring.data()
	require.NoError(t, err)
	ring, err = loadKeyring(data)
	require.NoError(t, err)
	return ring
}

func TestEveryAuthorityVouchesUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ring *Keyring
		authorities, serials := map[string]*pki.CA{}, map[string]bool{}
		for today := range 200 {
			before := ring
			ring = renew(t, ring, today == 10)
			authorities[string(ring.Authority.CertPEM)], serials[ring.TLS.Leaf.SerialNumber.String()] = ring.Authority, true
			for _, authority := range authorities {
				if time.Now().Before(authority.Expiry()) {
					require.NoError(t, verify(t, ring, authority.CertPEM), "a client from before, on day %d", today)
				}
			}
			if before != nil {
				require.NoError(t, verify(t, before, ring.Bundle), "a replica that lags, on day %d", today)
			}
			<-time.After(day)
		}
		assert.Len(t, authorities, 5, "days 0, 10, 60, 110 and 160")
		assert.Len(t, serials, 40)
		trusted, err := certutil.ParseCertsPEM(ring.Bundle)
		require.NoError(t, err)
		assert.Len(t, trusted, 2, "expired ones are dropped")
		assert.Error(t, verify(t, renew(t, nil, false), ring.Bundle), "a stranger is not trusted")
	})
}

func TestASecretWithOnlyAnAuthorityKeepsIt(t *testing.T) {
	authority, err := pki.NewCA("earlier", DefaultLifetimes.Authority)
	require.NoError(t, err)
	key, err := authority.KeyPEM()
	require.NoError(t, err)
	ring, err := loadKeyring(map[string][]byte{"tls.crt": authority.CertPEM, "tls.key": key})
	require.NoError(t, err)
	ring = renew(t, ring, false)
	assert.Equal(t, authority.CertPEM, ring.Bundle)
	assert.NoError(t, verify(t, ring, authority.CertPEM))
}

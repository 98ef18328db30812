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
	ring, err := ring.renewed("test", "server", Lifetimes{CA: 100 * day, Serving: 10 * day}, rotate)
	require.NoError(t, err)
	data, err := ring.data()
	require.NoError(t, err)
	ring, err = loadKeyring(data)
	require.NoError(t, err)
	return ring
}

func TestEveryCAIsAcceptedUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ring *Keyring
		cas := map[string]*pki.CA{}
		serials := map[string]bool{}
		for today := range 200 {
			before := ring
			ring = renew(t, ring, today == 10)
			cas[string(ring.CA.CertPEM)] = ring.CA
			serials[ring.TLS.Leaf.SerialNumber.String()] = true
			for _, ca := range cas {
				if time.Now().Before(ca.Expiry()) {
					require.NoError(t, verify(t, ring, ca.CertPEM), "a client from before, on day %d", today)
				}
			}
			if before != nil {
				require.NoError(t, verify(t, before, ring.Bundle), "a replica that lags, on day %d", today)
			}
			<-time.After(day)
		}
		assert.Len(t, cas, 5, "days 0, 10, 60, 110 and 160")
		assert.Len(t, serials, 40)
		trusted, err := certutil.ParseCertsPEM(ring.Bundle)
		require.NoError(t, err)
		assert.Len(t, trusted, 2, "expired ones are dropped")
		assert.Error(t, verify(t, renew(t, nil, false), ring.Bundle), "an unrelated CA is not trusted")
	})
}

func TestASecretWithOnlyACAKeepsIt(t *testing.T) {
	ca, err := pki.NewCA("earlier", DefaultLifetimes.CA)
	require.NoError(t, err)
	key, err := ca.KeyPEM()
	require.NoError(t, err)
	ring, err := loadKeyring(map[string][]byte{"tls.crt": ca.CertPEM, "tls.key": key})
	require.NoError(t, err)
	ring = renew(t, ring, false)
	assert.Equal(t, ca.CertPEM, ring.Bundle)
	assert.NoError(t, verify(t, ring, ca.CertPEM))
}

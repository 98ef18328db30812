package certs

import (
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCertificateIsRenewedUnderTheSameAuthority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret, err := newAuthoritySecret("test")
		require.NoError(t, err)
		authority, err := LoadAuthority(Pair{CertPEM: secret.Data["tls.crt"], KeyPEM: secret.Data["tls.key"]})
		require.NoError(t, err)
		trusted := x509.NewCertPool()
		require.True(t, trusted.AppendCertsFromPEM(secret.Data["tls.crt"]))

		const day = 24 * time.Hour
		get, serials := authority.Renewing(30*day, "server"), map[string]bool{}
		for range 60 {
			certificate, err := get(nil)
			require.NoError(t, err)
			_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: trusted, DNSName: "server"})
			require.NoError(t, err)
			serials[certificate.Leaf.SerialNumber.String()] = true
			<-time.After(day)
		}
		assert.Len(t, serials, 4)
	})
}

package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// KeptAuthority returns the authority in a Secret, which it makes if there is none. Replicas that
// start together end up with the same one.
func KeptAuthority(ctx context.Context, secrets coreclient.SecretInterface, name string) (*Authority, error) {
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if secret, err = newAuthoritySecret(name); err == nil {
			secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
	}
	if apierrors.IsAlreadyExists(err) {
		secret, err = secrets.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	authority, err := LoadAuthority(Pair{CertPEM: secret.Data[corev1.TLSCertKey], KeyPEM: secret.Data[corev1.TLSPrivateKeyKey]})
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", name, err)
	}
	return authority, nil
}

func newAuthoritySecret(name string) (*corev1.Secret, error) {
	authority, err := NewAuthority(name)
	if err != nil {
		return nil, err
	}
	key, err := authority.KeyPEM()
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: authority.CertPEM, corev1.TLSPrivateKeyKey: key},
	}, err
}

// Renewing returns a tls.Config.GetCertificate that issues itself a new certificate whenever half
// the last one's life is over. The key never leaves the process.
func (a *Authority) Renewing(lifetime time.Duration, hosts ...string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var mu sync.Mutex
	var current *tls.Certificate
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current != nil && time.Until(current.Leaf.NotAfter) > lifetime/2 {
			return current, nil
		}
		pair, err := a.IssueServer(lifetime, hosts...)
		if err != nil {
			return nil, err
		}
		next, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
		if err != nil {
			return nil, err
		}
		current = &next
		return current, nil
	}
}

package certs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// AnnotationRotate on a Rotator's Secret asks for a new authority now. With the value "replace" the
// earlier ones are forgotten, as they must be once a key has leaked.
const AnnotationRotate = v1.GroupName + "/rotate"

// Rotator keeps a Keyring in a Secret, and renews it. Replicas that share the Secret share the keyring.
type Rotator struct {
	secrets    coreclient.SecretInterface
	name, host string
	lifetimes  Lifetimes
	ring       atomic.Pointer[Keyring]

	mu        sync.Mutex
	listeners []dynamiccertificates.Listener
}

var _ dynamiccertificates.CertKeyContentProvider = &Rotator{}

// StartRotator returns once there is a certificate for host, and renews it until ctx ends.
func StartRotator(ctx context.Context, secrets coreclient.SecretInterface, name, host string, lifetimes Lifetimes) (*Rotator, error) {
	k := &Rotator{secrets: secrets, name: name, host: host, lifetimes: lifetimes}
	if _, err := k.sync(ctx); err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", name, err)
	}
	go informers.NewSingleObject(unloggedLists{secrets}, &corev1.Secret{}, name).Run(ctx, k.sync)
	return k, nil
}

func (k *Rotator) sync(ctx context.Context) (next time.Time, err error) {
	var ring *Keyring
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		ring, err = k.renewSecret(unlogged(ctx))
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	if was := k.ring.Swap(ring); was == nil || !bytes.Equal(was.Serving.CertPEM, ring.Serving.CertPEM) {
		klog.InfoS("A certificate is in use", "secret", k.name, "authority", ring.Authority.Cert.Subject.CommonName, "expires", ring.TLS.Leaf.NotAfter)
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, listener := range k.listeners {
			listener.Enqueue()
		}
	}
	return ring.renewal(), nil
}

func (k *Rotator) renewSecret(ctx context.Context) (*Keyring, error) {
	var kept *Keyring
	secret, err := k.secrets.Get(ctx, k.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: k.name}, Type: corev1.SecretTypeTLS}, nil
	} else if err == nil {
		kept, err = loadKeyring(secret.Data)
	}
	if err != nil {
		return nil, err
	}

	from := cmp.Or(kept, k.Keyring()) // A deleted Secret is put back, or running pods would trust nobody.
	request, rotate := secret.Annotations[AnnotationRotate]
	if request == "replace" {
		from = nil
	}
	ring, err := from.renewed(k.name, k.host, k.lifetimes, rotate)
	if err != nil || ring == kept {
		return ring, err
	}
	delete(secret.Annotations, AnnotationRotate)
	if secret.Data, err = ring.data(); err != nil {
		return nil, err
	}
	if kept == nil {
		_, err = k.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = k.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return ring, err
}

// Keyring returns the present keyring.
func (k *Rotator) Keyring() *Keyring { return k.ring.Load() }

// Bundle returns the authorities to trust as the Secret has them now.
func (k *Rotator) Bundle(ctx context.Context) ([]byte, error) {
	secret, err := k.secrets.Get(unlogged(ctx), k.name, metav1.GetOptions{})
	return secret.Data[names.BundleKey], err
}

// unlogged keeps a client from logging keys, as it would at a high verbosity.
func unlogged(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

type unloggedLists struct{ coreclient.SecretInterface }

func (u unloggedLists) List(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	return u.SecretInterface.List(unlogged(ctx), options)
}

// GetCertificate is for a tls.Config.
func (k *Rotator) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return k.Keyring().TLS, nil
}

func (k *Rotator) Name() string { return k.name }

func (k *Rotator) CurrentCertKeyContent() (cert, key []byte) {
	serving := k.Keyring().Serving
	return serving.CertPEM, serving.KeyPEM
}

// AddListener has a listener told of each new keyring.
func (k *Rotator) AddListener(listener dynamiccertificates.Listener) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, listener)
}

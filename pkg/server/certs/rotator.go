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

// AnnotationRotate on a Rotator's Secret asks for a new CA now. With the value "replace" the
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
func StartRotator(ctx context.Context, secrets coreclient.SecretInterface, name, host string,
	lifetimes Lifetimes) (*Rotator, error) {
	r := &Rotator{secrets: secrets, name: name, host: host, lifetimes: lifetimes}
	if _, err := r.sync(ctx); err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", name, err)
	}
	go informers.NewSingleObject(unloggedLists{secrets}, &corev1.Secret{}, name).Run(ctx, r.sync)
	return r, nil
}

func (r *Rotator) sync(ctx context.Context) (next time.Time, err error) {
	var ring *Keyring
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		ring, err = r.renewSecret(unlogged(ctx))
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	previous := r.ring.Swap(ring)
	if previous == nil || !bytes.Equal(previous.Serving.CertPEM, ring.Serving.CertPEM) {
		klog.FromContext(ctx).Info("A certificate is in use",
			"secret", r.name, "ca", ring.CA.Cert.Subject.CommonName, "expires", ring.TLS.Leaf.NotAfter)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, listener := range r.listeners {
			listener.Enqueue()
		}
	}
	return ring.renewal(), nil
}

func (r *Rotator) renewSecret(ctx context.Context) (*Keyring, error) {
	var stored *Keyring
	secret, err := r.secrets.Get(ctx, r.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: r.name}, Type: corev1.SecretTypeTLS}
		err = nil
	} else if err == nil {
		stored, err = loadKeyring(secret.Data)
	}
	if err != nil {
		return nil, err
	}

	from := cmp.Or(stored, r.Keyring()) // A deleted Secret is recreated, or running pods would trust nobody.
	request, rotate := secret.Annotations[AnnotationRotate]
	if request == "replace" {
		from = nil
	}
	ring, err := from.renewed(r.name, r.host, r.lifetimes, rotate)
	if err != nil || ring == stored {
		return ring, err
	}
	delete(secret.Annotations, AnnotationRotate)
	secret.Data, err = ring.data()
	if err != nil {
		return nil, err
	}
	if stored == nil {
		_, err = r.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = r.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return ring, err
}

// Keyring returns the current keyring.
func (r *Rotator) Keyring() *Keyring { return r.ring.Load() }

// Bundle returns the CAs to trust as the Secret has them now.
func (r *Rotator) Bundle(ctx context.Context) ([]byte, error) {
	secret, err := r.secrets.Get(unlogged(ctx), r.name, metav1.GetOptions{})
	return secret.Data[names.BundleKey], err
}

// unlogged keeps a client from logging keys, as it would at a high verbosity.
func unlogged(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

type unloggedLists struct{ coreclient.SecretInterface }

func (u unloggedLists) List(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	return u.SecretInterface.List(unlogged(ctx), options)
}

// GetCertificate is for a tls.Config.
func (r *Rotator) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return r.Keyring().TLS, nil
}

// Name implements dynamiccertificates.CertKeyContentProvider.
func (r *Rotator) Name() string { return r.name }

// CurrentCertKeyContent implements dynamiccertificates.CertKeyContentProvider.
func (r *Rotator) CurrentCertKeyContent() (cert, key []byte) {
	serving := r.Keyring().Serving
	return serving.CertPEM, serving.KeyPEM
}

// AddListener registers a listener for each new keyring.
func (r *Rotator) AddListener(listener dynamiccertificates.Listener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener)
}

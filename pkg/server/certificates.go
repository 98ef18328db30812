package server

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
)

// minLifetime leaves a few seconds to renew in, given that a certificate's times are in whole ones.
const minLifetime = 10 * time.Second

type certificateOptions struct {
	manage    bool
	lifetimes certs.Lifetimes
}

func (o *certificateOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.manage, "manage-certificates", false,
		"Make and rotate the API's certificate and its authority, keep them in the Secret "+names.APISecret+", and set the APIService's caBundle.")
	flags.DurationVar(&o.lifetimes.Authority, "authority-lifetime", certs.DefaultLifetimes.Authority,
		"How long a new authority lasts. It is replaced at half of that, and the other half must outlast any pod with ranktable-agent.")
	flags.DurationVar(&o.lifetimes.Serving, "certificate-lifetime", certs.DefaultLifetimes.Serving, "How long a new certificate lasts. It is replaced at half of that.")
}

func (o *certificateOptions) check() error {
	if life := o.lifetimes; life.Serving < minLifetime || life.Authority < 2*life.Serving {
		return fmt.Errorf("--certificate-lifetime is %v and --authority-lifetime %v; the first must be at least %v, and the second twice the first",
			life.Serving, life.Authority, minLifetime)
	}
	return nil
}

// keepCertificates gets both listeners their certificates.
func (s *server) keepCertificates(ctx context.Context) (err error) {
	secrets, serving := s.clients.Kube.CoreV1().Secrets(s.namespace), s.generic.SecureServing
	// Pods carry their authority in their spec for as long as they run, so it is not the API's.
	if s.agentKeys, err = certs.StartRotator(ctx, secrets, names.AgentSecret, tablefile.ServerName, s.certificates.lifetimes); err != nil {
		return err
	}
	if s.certificates.manage {
		if s.apiKeys, err = certs.StartRotator(ctx, secrets, names.APISecret, name+"."+s.namespace+".svc", s.certificates.lifetimes); err != nil {
			return err
		}
		serving.ServerCert.GeneratedCert = s.apiKeys
		apiServices := s.clients.Dynamic.Resource(names.APIServices)
		watched := informers.NewSingleObject(apiServices, &unstructured.Unstructured{}, names.APIService)
		s.apiKeys.AddListener(watched)
		go watched.Run(ctx, func(ctx context.Context) (time.Time, error) {
			return time.Time{}, kube.IgnoreStale(s.publishBundle(ctx))
		})
	} else if err := serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return fmt.Errorf("making a serving certificate: %w", err)
	}
	go wait.UntilWithContext(ctx, s.exportExpiry, gaugeInterval)
	_, err = s.apiCertificate()
	return err
}

// publishBundle sets the APIService's caBundle, if that sends its requests to us.
func (s *server) publishBundle(ctx context.Context) error {
	apiServices := s.clients.Dynamic.Resource(names.APIServices)
	apiService, err := apiServices.Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return err
	}
	namespace, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "namespace")
	present, _, _ := unstructured.NestedString(apiService.Object, "spec", "caBundle")
	if namespace != s.namespace {
		return nil
	}
	// From the Secret: a replica that has yet to hear of a rotation would otherwise undo it.
	bundle, err := s.apiKeys.Bundle(ctx)
	if encoded := base64.StdEncoding.EncodeToString(bundle); err == nil && encoded != present {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"caBundle":%q}}`, apiService.GetResourceVersion(), encoded)
		_, err = apiServices.Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// apiCertificate reads the API's certificate from wherever it is.
func (s *server) apiCertificate() (_ *tls.Certificate, err error) {
	var pair tls.Certificate
	if source := s.generic.SecureServing.ServerCert; source.GeneratedCert != nil {
		pair, err = tls.X509KeyPair(source.GeneratedCert.CurrentCertKeyContent())
	} else {
		pair, err = tls.LoadX509KeyPair(source.CertKey.CertFile, source.CertKey.KeyFile)
	}
	return &pair, err
}

func (s *server) exportExpiry(context.Context) {
	export := func(certificate string, expiry time.Time) {
		metrics.CertificateExpiry.WithLabelValues(certificate).Set(float64(expiry.Unix()))
	}
	if api, err := s.apiCertificate(); err == nil {
		export("api", api.Leaf.NotAfter)
	}
	if s.apiKeys != nil {
		export("api-authority", s.apiKeys.Keyring().Authority.Expiry())
	}
	export("agent", s.agentKeys.Keyring().TLS.Leaf.NotAfter)
	export("agent-authority", s.agentKeys.Keyring().Authority.Expiry())
}

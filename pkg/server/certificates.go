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
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/dynamic"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
)

const (
	// minLifetime leaves a few seconds for a renewal, given that a certificate's times are in whole seconds.
	minLifetime = 10 * time.Second
	// expiryMetricInterval is how often the metric of the certificates' expiry is updated.
	expiryMetricInterval = 15 * time.Second
)

type certificateOptions struct {
	manage    bool
	lifetimes certs.Lifetimes
}

func (o *certificateOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.manage, "manage-certificates", false,
		"Create and rotate the API's certificate and its CA, keep them in the Secret "+names.APISecret+
			", and set the APIService's caBundle.")
	flags.DurationVar(&o.lifetimes.CA, "authority-lifetime", certs.DefaultLifetimes.CA,
		"How long a new CA is valid. It is replaced after half of that time, "+
			"and the other half must outlast any pod with ranktable-agent.")
	flags.DurationVar(&o.lifetimes.Serving, "certificate-lifetime", certs.DefaultLifetimes.Serving,
		"How long a new certificate is valid. It is replaced after half of that time.")
}

func (o *certificateOptions) validate() error {
	if o.lifetimes.Serving < minLifetime || o.lifetimes.CA < 2*o.lifetimes.Serving {
		return fmt.Errorf("--certificate-lifetime is %v and --authority-lifetime %v; "+
			"the first must be at least %v, and the second twice the first",
			o.lifetimes.Serving, o.lifetimes.CA, minLifetime)
	}
	return nil
}

// certificates are those of the two listeners. The agents have a CA of their own, because a pod keeps that CA in its
// spec for as long as it runs.
type certificates struct {
	agent *certs.Rotator
	// api is nil unless the server manages the API's certificate.
	api *certs.Rotator
	// apiSource is where the library finds the API's certificate, managed or not.
	apiSource genericoptions.GeneratableKeyCert
}

// startCertificates returns once both listeners have certificates, and rotates them until ctx ends. It sets the API's
// certificate in serving, unless flags name its files.
func startCertificates(ctx context.Context, clients kube.Clients, namespace string, options certificateOptions,
	serving *genericoptions.SecureServingOptionsWithLoopback) (*certificates, error) {
	secrets := clients.Kube.CoreV1().Secrets(namespace)
	agent, err := certs.StartRotator(ctx, secrets, names.AgentSecret, tablefile.ServerName, options.lifetimes)
	if err != nil {
		return nil, err
	}
	var api *certs.Rotator
	if options.manage {
		api, err = certs.StartRotator(ctx, secrets, names.APISecret, serviceHost(namespace), options.lifetimes)
		if err != nil {
			return nil, err
		}
		serving.ServerCert.GeneratedCert = api
		startCABundleSync(ctx, clients.Dynamic.Resource(names.APIServices), namespace, api)
	} else if err := serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{{127, 0, 0, 1}}); err != nil {
		return nil, fmt.Errorf("creating a serving certificate: %w", err)
	}

	c := &certificates{agent: agent, api: api, apiSource: serving.ServerCert}
	go wait.UntilWithContext(ctx, c.exportExpiry, expiryMetricInterval)
	_, err = c.apiCertificate()
	return c, err
}

// serviceHost is the DNS name of the server's Service.
func serviceHost(namespace string) string { return name + "." + namespace + ".svc" }

// startCABundleSync updates the APIService whenever it changes, and after each rotation.
func startCABundleSync(ctx context.Context, apiServices dynamic.ResourceInterface, namespace string,
	keys *certs.Rotator) {
	watched := informers.NewSingleObject(apiServices, &unstructured.Unstructured{}, names.APIService)
	keys.AddListener(watched)
	go watched.Run(ctx, func(ctx context.Context) (time.Time, error) {
		return time.Time{}, kube.IgnoreStale(syncCABundle(ctx, apiServices, namespace, keys))
	})
}

// syncCABundle sets the APIService's caBundle, if the APIService points to this server's namespace.
func syncCABundle(ctx context.Context, apiServices dynamic.ResourceInterface, namespace string,
	keys *certs.Rotator) error {
	apiService, err := apiServices.Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return err
	}
	target, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "namespace")
	if target != namespace {
		return nil
	}
	// The bundle is read from the Secret. Otherwise a replica that has not yet seen a rotation would undo it.
	bundle, err := keys.Bundle(ctx)
	if err != nil {
		return err
	}
	desired := base64.StdEncoding.EncodeToString(bundle)
	current, _, _ := unstructured.NestedString(apiService.Object, "spec", "caBundle")
	if current == desired {
		return nil
	}
	const format = `{"metadata":{"resourceVersion":%q},"spec":{"caBundle":%q}}`
	patch := fmt.Appendf(nil, format, apiService.GetResourceVersion(), desired)
	_, err = apiServices.Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// apiCertificate reads the API's current certificate, from memory or from its files.
func (c *certificates) apiCertificate() (*tls.Certificate, error) {
	if generated := c.apiSource.GeneratedCert; generated != nil {
		pair, err := tls.X509KeyPair(generated.CurrentCertKeyContent())
		return &pair, err
	}
	pair, err := tls.LoadX509KeyPair(c.apiSource.CertKey.CertFile, c.apiSource.CertKey.KeyFile)
	return &pair, err
}

func (c *certificates) exportExpiry(context.Context) {
	export := func(certificate string, expiry time.Time) {
		metrics.CertificateExpiry.WithLabelValues(certificate).Set(float64(expiry.Unix()))
	}
	if api, err := c.apiCertificate(); err == nil {
		export("api", api.Leaf.NotAfter)
	}
	if c.api != nil {
		export("api-authority", c.api.Keyring().CA.Expiry())
	}
	export("agent", c.agent.Keyring().TLS.Leaf.NotAfter)
	export("agent-authority", c.agent.Keyring().CA.Expiry())
}

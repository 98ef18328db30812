package doctor

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// expiryWarningPeriod is how long before its expiry a certificate gets a warning. For a short-lived certificate the
// period is a fifth of its lifetime. By then, any automatic renewal is overdue.
const expiryWarningPeriod = 30 * 24 * time.Hour

const (
	adviceManagedCertificate = "The server renews it automatically. " +
		"Read the server's log to see why it has not, and compare the clocks."
	adviceProvidedCertificate = "Renew it in the Secret, or see why cert-manager has not."
)

func checkCertificates(s *snapshot) []Finding {
	if s.apiServices.err != nil {
		return unknown(s.apiServices.err)
	}
	if s.serverAPIService() == nil {
		return nil
	}
	return slices.Concat(s.checkAPICertificate(), s.checkAgentCertificate())
}

func (s *snapshot) checkAPICertificate() []Finding {
	if s.usesProvidedCertificate() {
		secret := s.tlsSecret.value
		return slices.Concat(s.checkProvidedSecret(secret), s.checkTrust(secret.Data[corev1.TLSCertKey]))
	}
	if secret := s.apiSecret.value; secret != nil {
		return slices.Concat(s.checkManagedSecret(secret), s.checkTrust(secret.Data[names.ServingCertKey]))
	}
	if err := cmp.Or(s.apiSecret.err, s.tlsSecret.err); err != nil {
		return unknown(err)
	}
	return found(Unknown,
		fmt.Sprintf("the API's certificate is in neither of the Secrets %s and %s", names.APISecret, names.TLSSecret),
		"Check the expiry of the file that the server has as --tls-cert-file.")
}

// usesProvidedCertificate tells a certificate that the user provides from one that the server manages. If both Secrets
// exist, the caBundle shows which is in use. The server replaces the caBundle, so it has both CAs only if cert-manager
// has added one.
func (s *snapshot) usesProvidedCertificate() bool {
	provided := s.tlsSecret.value
	managed := s.apiSecret.value
	if provided == nil || managed == nil {
		return provided != nil
	}
	return s.bundleHas(provided.Data[names.BundleKey]) || s.checkTrust(managed.Data[names.ServingCertKey]) != nil
}

func (s *snapshot) bundleHas(ca []byte) bool {
	return len(ca) > 0 && bytes.Contains(s.serverAPIService().Spec.CABundle, bytes.TrimSpace(ca))
}

func (s *snapshot) checkAgentCertificate() []Finding {
	switch {
	case s.agentSecret.err != nil:
		return unknown(s.agentSecret.err)
	case s.agentSecret.value == nil:
		return found(Note, "there is no Secret "+names.AgentSecret+", so no agent can fetch a table",
			"Unless the agents' endpoint is off on purpose, read the server's log.")
	}
	return s.checkManagedSecret(s.agentSecret.value)
}

// checkManagedSecret checks a Secret in which the server keeps a CA and a serving certificate. The CA lasts much
// longer, so the finding gives both dates.
func (s *snapshot) checkManagedSecret(secret *corev1.Secret) []Finding {
	servingEnd, servingProblem := s.checkExpiry(secret, names.ServingCertKey, adviceManagedCertificate)
	caEnd, caProblem := s.checkExpiry(secret, corev1.TLSCertKey, adviceManagedCertificate)
	if servingProblem != nil || caProblem != nil {
		return slices.Concat(servingProblem, caProblem)
	}
	return okf("the serving certificate in the Secret %s is valid until %s, and its CA until %s",
		secret.Name, servingEnd.Format(time.DateOnly), caEnd.Format(time.DateOnly))
}

func (s *snapshot) checkProvidedSecret(secret *corev1.Secret) []Finding {
	end, problem := s.checkExpiry(secret, corev1.TLSCertKey, adviceProvidedCertificate)
	if problem != nil {
		return problem
	}
	return okf("the serving certificate in the Secret %s is valid until %s", secret.Name, end.Format(time.DateOnly))
}

// checkExpiry checks the first certificate under a key of a Secret. It returns its expiry, and a finding if it has a
// problem.
func (s *snapshot) checkExpiry(secret *corev1.Secret, key, advice string) (end time.Time, problem []Finding) {
	name := fmt.Sprintf("%s in the Secret %s", key, secret.Name)
	chain, err := cert.ParseCertsPEM(secret.Data[key])
	if err != nil {
		return time.Time{}, found(Warning, name+" is no certificate", advice)
	}
	start := chain[0].NotBefore
	end = chain[0].NotAfter
	switch {
	case s.now.After(end):
		problem = found(Error, name+" expired at "+end.Format(time.RFC3339), advice)
	case s.now.Before(start):
		problem = found(Error, name+" is not valid before "+start.Format(time.RFC3339),
			"Compare the clocks of this machine and of the nodes.")
	case end.Sub(s.now) < min(expiryWarningPeriod, end.Sub(start)/5):
		problem = found(Warning, name+" expires at "+end.Format(time.RFC3339), advice)
	}
	return end, problem
}

// checkTrust verifies the server's certificate as kube-apiserver does. It has no finding if that works.
func (s *snapshot) checkTrust(chainPEM []byte) []Finding {
	spec := s.serverAPIService().Spec
	if spec.InsecureSkipTLSVerify {
		return found(Warning, "kube-apiserver does not verify the server's certificate",
			"Replace the APIService's insecureSkipTLSVerify with a caBundle.")
	}
	chain, err := cert.ParseCertsPEM(chainPEM)
	if err != nil || s.now.After(chain[0].NotAfter) || s.now.Before(chain[0].NotBefore) {
		return nil // checkExpiry reports this.
	}
	options := x509.VerifyOptions{
		DNSName:       spec.Service.Name + "." + spec.Service.Namespace + ".svc",
		CurrentTime:   s.now,
		Roots:         x509.NewCertPool(),
		Intermediates: x509.NewCertPool(),
	}
	options.Roots.AppendCertsFromPEM(spec.CABundle)
	options.Intermediates.AppendCertsFromPEM(chainPEM)
	if _, err := chain[0].Verify(options); err != nil {
		return found(Error, "the APIService's caBundle does not trust the server's certificate: "+err.Error(),
			"The server sets the caBundle for its own certificate: read its log. "+
				"For a certificate that you provide, put its CA in the caBundle, and issue it for "+options.DNSName+".")
	}
	return nil
}

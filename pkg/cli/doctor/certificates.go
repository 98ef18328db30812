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

// expiryNotice is how early an expiry is warned of. A short-lived certificate gets a fifth of its
// life instead, by when any renewal is overdue.
const expiryNotice = 30 * 24 * time.Hour

const (
	renewOwn     = "The server renews this by itself. Read its log for why it has not, and compare the clocks."
	renewForeign = "Renew it in the Secret, or see why cert-manager has not."
)

func checkCertificates(s *survey) []Finding {
	if s.apiServices.err != nil {
		return unknown(s.apiServices.err)
	}
	if s.registration() == nil {
		return nil
	}
	return slices.Concat(s.checkAPICertificate(), s.checkAgentCertificate())
}

func (s *survey) checkAPICertificate() []Finding {
	// If one Secret is left over from the other way of doing it, the caBundle tells which. It can have
	// both only if cert-manager has added to it, since the server replaces it.
	switch given, own := s.tlsSecret.value, s.apiSecret.value; {
	case given != nil && (own == nil || s.bundleHas(given.Data[names.BundleKey]) || s.checkTrust(own.Data[names.ServingCertKey]) != nil):
		return slices.Concat(s.checkExpiry(given, renewForeign, corev1.TLSCertKey), s.checkTrust(given.Data[corev1.TLSCertKey]))
	case own != nil:
		return slices.Concat(s.checkExpiry(own, renewOwn, names.ServingCertKey, corev1.TLSCertKey), s.checkTrust(own.Data[names.ServingCertKey]))
	}
	if err := cmp.Or(s.apiSecret.err, s.tlsSecret.err); err != nil {
		return unknown(err)
	}
	return found(Unknown, fmt.Sprintf("the API's certificate is in neither of the Secrets %s and %s", names.APISecret, names.TLSSecret),
		"Check the expiry of the file that the server has as --tls-cert-file.")
}

func (s *survey) bundleHas(authority []byte) bool {
	return len(authority) > 0 && bytes.Contains(s.registration().Spec.CABundle, bytes.TrimSpace(authority))
}

func (s *survey) checkAgentCertificate() []Finding {
	switch {
	case s.agentSecret.err != nil:
		return unknown(s.agentSecret.err)
	case s.agentSecret.value == nil:
		return found(Note, "there is no Secret "+names.AgentSecret+", so no agent can fetch a table", "Unless the agents' endpoint is off on purpose, read the server's log.")
	}
	return s.checkExpiry(s.agentSecret.value, renewOwn, names.ServingCertKey, corev1.TLSCertKey)
}

// checkExpiry judges the first certificate under each of a Secret's keys.
func (s *survey) checkExpiry(secret *corev1.Secret, advice string, keys ...string) []Finding {
	var problems []Finding
	var ends []time.Time
	for _, key := range keys {
		name := fmt.Sprintf("%s in the Secret %s", key, secret.Name)
		chain, err := cert.ParseCertsPEM(secret.Data[key])
		if err != nil {
			problems = append(problems, found(Warning, name+" is no certificate", advice)...)
			continue
		}
		from, to := chain[0].NotBefore, chain[0].NotAfter
		switch ends = append(ends, to); {
		case s.now.After(to):
			problems = append(problems, found(Error, name+" expired at "+to.Format(time.RFC3339), advice)...)
		case s.now.Before(from):
			problems = append(problems, found(Error, name+" is not valid before "+from.Format(time.RFC3339), "Compare the clocks of this machine and of the nodes.")...)
		case to.Sub(s.now) < min(expiryNotice, to.Sub(from)/5):
			problems = append(problems, found(Warning, name+" expires at "+to.Format(time.RFC3339), advice)...)
		}
	}
	if problems != nil {
		return problems
	}
	return okf("the Secret %s is valid until %s", secret.Name, slices.MinFunc(ends, time.Time.Compare).Format(time.DateOnly))
}

// checkTrust verifies the server's certificate as kube-apiserver does. It has no finding if that works.
func (s *survey) checkTrust(chainPEM []byte) []Finding {
	spec := s.registration().Spec
	if spec.InsecureSkipTLSVerify {
		return found(Warning, "kube-apiserver does not verify the server's certificate", "Replace the APIService's insecureSkipTLSVerify with a caBundle.")
	}
	chain, err := cert.ParseCertsPEM(chainPEM)
	if err != nil || s.now.After(chain[0].NotAfter) || s.now.Before(chain[0].NotBefore) {
		return nil // checkExpiry has said so.
	}
	options := x509.VerifyOptions{
		DNSName: spec.Service.Name + "." + spec.Service.Namespace + ".svc", CurrentTime: s.now,
		Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
	}
	options.Roots.AppendCertsFromPEM(spec.CABundle)
	options.Intermediates.AppendCertsFromPEM(chainPEM)
	if _, err := chain[0].Verify(options); err != nil {
		return found(Error, "the APIService's caBundle does not vouch for the server's certificate: "+err.Error(),
			"The server sets the caBundle for its own certificate: read its log. For another, put its authority there, and have it name "+options.DNSName+".")
	}
	return nil
}

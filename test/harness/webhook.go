package harness

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// HangingWebhook is an admission webhook on loopback that answers no request until it is stopped. kube-apiserver gives
// up on each request after 30 seconds, which is the most that it allows.
type HangingWebhook struct {
	kube      kubernetes.Interface
	namespace string
	server    *httptest.Server
	stopped   chan struct{}
	requests  atomic.Int32
}

// StartHangingWebhook returns once one operation on one resource hangs in a namespace.
func StartHangingWebhook(
	ctx context.Context, kube kubernetes.Interface, namespace string,
	operation registrationv1.OperationType, resource string,
) (*HangingWebhook, error) {
	h := &HangingWebhook{kube: kube, namespace: namespace, stopped: make(chan struct{})}
	h.server = httptest.NewTLSServer(http.HandlerFunc(h.review))
	rule := func(operation registrationv1.OperationType, resource string) registrationv1.RuleWithOperations {
		return registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{operation},
			Rule: registrationv1.Rule{
				APIGroups:   []string{"*"},
				APIVersions: []string{"*"},
				Resources:   []string{resource},
			},
		}
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw})
	configurations := kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := configurations.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:         "hangs.example.com",
			ClientConfig: registrationv1.WebhookClientConfig{URL: &h.server.URL, CABundle: ca},
			Rules: []registrationv1.RuleWithOperations{
				rule(operation, resource), rule(registrationv1.Create, "secrets"),
			},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: namespace},
			},
			SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          ptr.To[int32](30),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, pollInterval, Timeout, true, h.isActive)
	}
	if err != nil {
		return nil, errors.Join(err, h.Stop())
	}
	return h, nil
}

// isActive asks with a dry run, which the webhook denies at once.
func (h *HangingWebhook) isActive(ctx context.Context) (bool, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := h.kube.CoreV1().Secrets(h.namespace).Create(ctx, secret, dryRun)
	if err != nil && strings.Contains(err.Error(), "denied the request") {
		return true, nil
	}
	return false, err
}

func (h *HangingWebhook) review(w http.ResponseWriter, r *http.Request) {
	var message admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		return // The caller has given up.
	}
	dryRun := ptr.Deref(message.Request.DryRun, false)
	if !dryRun {
		h.requests.Add(1)
		<-h.stopped
	}
	message.Response = &admissionv1.AdmissionResponse{UID: message.Request.UID, Allowed: !dryRun}
	_ = json.NewEncoder(w).Encode(message) // The caller may have given up.
}

// Requests counts the requests that have reached the webhook and hung.
func (h *HangingWebhook) Requests() int { return int(h.requests.Load()) }

// Stop allows the requests that wait, and removes the webhook.
func (h *HangingWebhook) Stop() error {
	defer h.server.Close()
	close(h.stopped)
	webhooks := h.kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	return webhooks.Delete(context.Background(), h.namespace, metav1.DeleteOptions{})
}

// Hang makes one operation on one resource hang in the namespace, until the test ends.
func (n *Namespace) Hang(operation registrationv1.OperationType, resource string) *HangingWebhook {
	n.t.Helper()
	webhook, err := StartHangingWebhook(n.ctx, n.Kube, n.Name, operation, resource)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { assert.NoError(n.t, webhook.Stop()) })
	return webhook
}

// AwaitRequests waits until at least a number of requests have hung.
func (h *HangingWebhook) AwaitRequests(ctx context.Context, count int) error {
	arrived := func(context.Context) (bool, error) { return h.Requests() >= count, nil }
	return wait.PollUntilContextTimeout(ctx, pollInterval, Timeout, true, arrived)
}

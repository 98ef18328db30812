package migrate

import (
	"context"
	"errors"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// Writes are frozen by a webhook that cannot be reached, which works on every version of
// Kubernetes, and on the CRD and the server alike. Its name is what a user reads in the error.
const (
	freezeName     = "ascendjob-migration"
	freezeWebhook  = "jobs-are-being-migrated-try-again-soon." + v1.GroupName
	unreachableURL = "https://127.0.0.1:0"
)

func (m *migration) webhooks() admissionclient.ValidatingWebhookConfigurationInterface {
	return m.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
}

func freezeConfiguration() *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: freezeName},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         freezeWebhook,
			ClientConfig: admissionv1.WebhookClientConfig{URL: ptr.To(unreachableURL)},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete},
				Rule: admissionv1.Rule{
					APIGroups:   []string{v1.GroupName},
					APIVersions: []string{"*"},
					Resources:   []string{"ascendjobs", "ascendjobs/*"},
				},
			}},
			FailurePolicy:           ptr.To(admissionv1.Fail),
			SideEffects:             ptr.To(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

func (m *migration) freeze(ctx context.Context) error {
	_, err := m.webhooks().Create(ctx, freezeConfiguration(), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return m.waitFor(ctx, "writes to be refused", func(ctx context.Context) error {
		if err := m.dryRunCreate(ctx); !isFrozen(err) {
			return errors.Join(errors.New("a dry run was not stopped by the webhook "+freezeName), err)
		}
		return nil
	})
}

func (m *migration) unfreeze(ctx context.Context) error {
	if err := m.webhooks().Delete(ctx, freezeName, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
		return err
	}
	return m.waitFor(ctx, "writes to be allowed", func(ctx context.Context) error {
		if err := m.dryRunCreate(ctx); isFrozen(err) {
			return err
		}
		return nil
	})
}

func isFrozen(err error) bool { return err != nil && strings.Contains(err.Error(), freezeWebhook) }

func (m *migration) dryRunCreate(ctx context.Context) error {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: ascend.ContainerName, Image: "none"}}}
	master := v1.ReplicaSpec{Template: corev1.PodTemplateSpec{Spec: pod}}
	job := &v1.AscendJob{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "probe-",
			Labels:       map[string]string{ascend.LabelFramework: "pytorch"},
		},
		Spec: v1.AscendJobSpec{ReplicaSpecs: map[v1.ReplicaType]v1.ReplicaSpec{v1.ReplicaTypeMaster: master}},
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := m.Jobs.MindxdlV1().AscendJobs(m.Namespace).Create(ctx, job, dryRun)
	return err
}

package migrate

import (
	"context"
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// serverCA returns what kube-apiserver must trust to reach the server behind a Service.
func (m *migration) serverCA(ctx context.Context, service *corev1.Service) ([]byte, error) {
	if m.CAFile != "" {
		return os.ReadFile(m.CAFile)
	}
	secrets, err := m.certificateSecrets(ctx, service)
	if err != nil {
		return nil, err
	}
	for _, name := range secrets {
		secret, err := m.Kube.CoreV1().Secrets(m.Namespace).Get(ctx, name, metav1.GetOptions{})
		if bundle := secret.Data[names.BundleKey]; len(bundle) > 0 || kube.IgnoreStale(err) != nil {
			return bundle, err
		}
	}
	return nil, fmt.Errorf("the Secret %s has no %s: wait for the server's pod to start, or give --ca-file",
		secrets[0], names.BundleKey)
}

// certificateSecrets looks at the server's pods, because an uninstall can leave either Secret behind. For a server
// that does not run in a pod, it returns both.
func (m *migration) certificateSecrets(ctx context.Context, service *corev1.Service) ([]string, error) {
	if len(service.Spec.Selector) == 0 {
		return []string{names.APISecret, names.TLSSecret}, nil
	}
	selector := labels.FormatLabels(service.Spec.Selector)
	pods, err := m.Kube.CoreV1().Pods(m.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	serving := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	mountsTLSSecret := func(volume corev1.Volume) bool {
		return volume.Secret != nil && volume.Secret.SecretName == names.TLSSecret
	}
	switch {
	case len(serving) == 0:
		return nil, fmt.Errorf("the server has no pod in the namespace %q: wait for it to start", m.Namespace)
	case slices.ContainsFunc(serving[0].Spec.Volumes, mountsTLSSecret):
		return []string{names.TLSSecret}, nil
	}
	return []string{names.APISecret}, nil
}

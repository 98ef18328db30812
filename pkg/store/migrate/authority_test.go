package migrate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

func TestALeftoverAuthorityIsNotTrusted(t *testing.T) {
	selector := map[string]string{"app": "server"}
	secret := func(name, authority string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{names.BundleKey: []byte(authority)}}
	}
	own, given := secret(names.APISecret, "own"), secret(names.TLSSecret, "given")
	managing := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server", Labels: selector}}
	mounting := managing.DeepCopy()
	mounting.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: names.TLSSecret}}}}

	for _, test := range []struct {
		objects            []runtime.Object
		authority, refusal string
	}{
		{objects: []runtime.Object{own, given, managing}, authority: "own"},
		{objects: []runtime.Object{own, given, mounting}, authority: "given"},
		{objects: []runtime.Object{own, mounting}, refusal: "the Secret ascendjob-apiserver-tls has no ca.crt"},
		{objects: []runtime.Object{given, managing}, refusal: "the Secret ascendjob-apiserver-ca has no ca.crt"},
		{objects: []runtime.Object{own, given}, refusal: "the server has no pod"},
	} {
		var m migration
		m.Kube = fake.NewClientset(test.objects...)
		authority, err := m.serverAuthority(t.Context(), &corev1.Service{Spec: corev1.ServiceSpec{Selector: selector}})
		assert.Equal(t, test.authority, string(authority))
		if test.refusal != "" {
			assert.ErrorContains(t, err, test.refusal)
		}
	}
}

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

func TestALeftoverCAIsNotTrusted(t *testing.T) {
	selector := map[string]string{"app": "server"}
	secret := func(name, ca string) *corev1.Secret {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Data:       map[string][]byte{names.BundleKey: []byte(ca)},
		}
	}
	own := secret(names.APISecret, "own")
	given := secret(names.TLSSecret, "given")
	managing := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server", Labels: selector}}
	mounting := managing.DeepCopy()
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: names.TLSSecret}}
	mounting.Spec.Volumes = []corev1.Volume{{VolumeSource: source}}

	for _, test := range []struct {
		objects     []runtime.Object
		ca, wantErr string
	}{
		{objects: []runtime.Object{own, given, managing}, ca: "own"},
		{objects: []runtime.Object{own, given, mounting}, ca: "given"},
		{objects: []runtime.Object{own, mounting}, wantErr: "the Secret ascendjob-apiserver-tls has no ca.crt"},
		{objects: []runtime.Object{given, managing}, wantErr: "the Secret ascendjob-apiserver-ca has no ca.crt"},
		{objects: []runtime.Object{own, given}, wantErr: "the server has no pod"},
	} {
		var m migration
		m.Kube = fake.NewClientset(test.objects...)
		ca, err := m.serverCA(t.Context(), &corev1.Service{Spec: corev1.ServiceSpec{Selector: selector}})
		assert.Equal(t, test.ca, string(ca))
		if test.wantErr != "" {
			assert.ErrorContains(t, err, test.wantErr)
		}
	}
}

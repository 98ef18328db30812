package informers

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

func TestAnInformerSurvivesAnObjectThatCausesPanics(t *testing.T) {
	kube.DisableStreamingLists()
	synctest.Test(t, func(t *testing.T) {
		pod := func(name string) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
		}
		touch := func(pod *corev1.Pod) *corev1.Pod {
			if pod.Name == "bad" {
				panic("a bug")
			}
			return pod
		}
		pods := fake.NewSimpleClientset(pod("bad"), pod("good")).CoreV1().Pods("")
		informer := newInformer(pods, source[*corev1.Pod]{example: &corev1.Pod{}, trim: touch})
		var handled []string
		informer.OnChange(func(_, now *corev1.Pod) { handled = append(handled, touch(now).Name) })
		go informer.Run(t.Context())
		synctest.Wait()

		assert.Equal(t, []string{"good"}, handled)
		assert.Len(t, informer.List(), 2, "a pod that is missing would be taken for lost")
	})
}

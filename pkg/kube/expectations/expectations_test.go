package expectations

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
}

func TestExpectationsCoverForASlowCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e Tracker[*corev1.Pod]
		var answer error
		asked := 0
		view := func(cached ...*corev1.Pod) ([]*corev1.Pod, error) {
			return e.Merge(t.Context(), getter(func(name string) (*corev1.Pod, error) {
				asked++
				return pod(name), answer
			}), cached)
		}
		expect := func(want int, cached ...*corev1.Pod) {
			t.Helper()
			pods, err := view(cached...)
			require.NoError(t, err)
			assert.Len(t, pods, want)
		}
		a, b := pod("a"), pod("b")
		for _, created := range []*corev1.Pod{a, b, pod("c"), pod("d")} {
			e.expect(created)
		}

		expect(4)
		expect(4, a)
		e.DeletionObserved(b.UID)
		expect(3, a)
		assert.Zero(t, asked)

		<-time.After(Timeout)
		answer = errors.New("connection refused")
		_, err := view(a)
		assert.Error(t, err, "an unreachable cluster is no proof of a loss")

		answer, asked = nil, 0
		expect(3, a)
		expect(3, a)
		assert.Equal(t, 1, asked, "one pod that exists shows that the cache is merely behind")

		<-time.After(Timeout)
		answer = apierrors.NewNotFound(corev1.Resource("pods"), "")
		expect(1, a)
		assert.False(t, e.Pending())
	})
}

type getter func(name string) (*corev1.Pod, error)

func (g getter) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	return g(name)
}

func TestAChangedObjectIsSparedAndCanBeDeletedLater(t *testing.T) {
	live := pod("a")
	live.ResourceVersion = "2"
	cluster := fake.NewClientset(live)
	cluster.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		version := action.(clienttesting.DeleteAction).GetDeleteOptions().Preconditions.ResourceVersion
		if version != nil && *version != live.ResourceVersion {
			return true, nil, apierrors.NewConflict(corev1.Resource("pods"), "a", errors.New("changed"))
		}
		return false, nil, nil
	})

	var e Tracker[*corev1.Pod]
	for _, c := range []struct {
		version string
		sent    bool
	}{{"1", false}, {"2", true}, {"2", false}} {
		cached := pod("a")
		cached.ResourceVersion = c.version
		sent, err := e.DeleteIfUnchanged(t.Context(), cluster.CoreV1().Pods(""), cached)
		require.NoError(t, err)
		assert.Equal(t, c.sent, sent)
	}
	assert.Len(t, cluster.Actions(), 2)
}

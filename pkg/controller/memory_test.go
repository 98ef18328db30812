package controller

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
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
}

func TestExpectationsCoverForASlowCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e expectations[*corev1.Pod]
		var answer error
		asked := 0
		view := func(cached ...*corev1.Pod) ([]*corev1.Pod, error) {
			return e.complete(t.Context(), cached, func(_ context.Context, name string) (*corev1.Pod, error) {
				asked++
				return pod(name), answer
			})
		}
		expect := func(want int, cached ...*corev1.Pod) {
			t.Helper()
			pods, err := view(cached...)
			require.NoError(t, err)
			assert.Len(t, pods, want)
		}
		a, b := pod("a"), pod("b")
		for _, made := range []*corev1.Pod{a, b, pod("c"), pod("d")} {
			e.expect(made)
		}

		expect(4)
		expect(4, a)
		e.gone(b.UID)
		expect(3, a)
		assert.Zero(t, asked)

		<-time.After(cachePatience)
		answer = errors.New("connection refused")
		_, err := view(a)
		assert.Error(t, err, "an unreachable cluster is no proof of a loss")

		answer, asked = nil, 0
		expect(3, a)
		expect(3, a)
		assert.Equal(t, 1, asked, "one pod that exists shows that the cache is merely behind")

		<-time.After(cachePatience)
		answer = apierrors.NewNotFound(corev1.Resource("pods"), "")
		expect(1, a)
		assert.False(t, e.pending())
	})
}

func TestOwnWriteBeatsAStaleCache(t *testing.T) {
	at := func(version string) *v1.AscendJob {
		return &v1.AscendJob{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
	}
	m := &memory{stored: at("10")}
	assert.Equal(t, "10", m.latest(at("9")).ResourceVersion)
	assert.Equal(t, "11", m.latest(at("11")).ResourceVersion)
	assert.Nil(t, m.stored)
}

func TestRefusalsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r refusal
		var waits []time.Duration
		for range 11 {
			r.record(lifecycle.Obstacle{Reason: lifecycle.ReasonPodFailed})
			_, wait := r.get()
			waits = append(waits, wait)
		}
		assert.Equal(t, []time.Duration{firstRetry, 2 * firstRetry, slowestRetry}, []time.Duration{waits[0], waits[1], waits[10]})
		r.hurry()
		obstacle, wait := r.get()
		assert.Equal(t, lifecycle.ReasonPodFailed, obstacle.Reason)
		assert.Zero(t, wait)
	})
}

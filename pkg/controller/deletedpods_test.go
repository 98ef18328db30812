package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func podIn(phase corev1.PodPhase, deletion, grace int64) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "uid"}, Status: corev1.PodStatus{Phase: phase}}
	if deletion > 0 {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: time.Unix(deletion, 0)}, &grace
	}
	return pod
}

// play passes a pod through its states, and then removes it.
func (d *deletedPods) play(states ...*corev1.Pod) {
	for i, now := range append(states[1:], nil) {
		d.podChanged(states[i], now)
	}
}

func TestADeletedPodKeepsTheStartOfItsDeletion(t *testing.T) {
	var d deletedPods
	d.play(
		podIn(corev1.PodRunning, 0, 0),
		podIn(corev1.PodRunning, 130, 30),
		podIn(corev1.PodFailed, 130, 30),
		podIn(corev1.PodFailed, 105, 0),
	)
	unread, _ := d.peek()
	assert.Equal(t, []*corev1.Pod{podIn(corev1.PodFailed, 130, 30)}, unread)
	assert.Empty(t, d.terminating)
}

func TestASuccessBeforeTheDeletionIsPassedOn(t *testing.T) {
	var d deletedPods
	d.play(podIn(corev1.PodSucceeded, 0, 0), podIn(corev1.PodSucceeded, 100, 0))
	unread, _ := d.peek()
	assert.Equal(t, []*corev1.Pod{podIn(corev1.PodSucceeded, 0, 0), podIn(corev1.PodSucceeded, 100, 0)}, unread)
}

func TestDeletedPodsAreKeptForAWhileAndOnceEach(t *testing.T) {
	var d deletedPods
	now := time.Unix(1000, 0)
	for range 3 {
		d.play(podIn(corev1.PodFailed, 0, 0))
		require.Equal(t, lifecycle.CorrectionPeriod, d.markRead(1, now))
	}
	unread, recent := d.peek()
	assert.Empty(t, unread)
	assert.Len(t, recent, 1)
	assert.Zero(t, d.markRead(0, now.Add(lifecycle.CorrectionPeriod)))
	_, recent = d.peek()
	assert.Empty(t, recent)
}

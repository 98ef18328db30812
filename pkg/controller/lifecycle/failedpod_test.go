package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestFindFailedPod(t *testing.T) {
	failedAt := func(name string, second int64) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: "node.example"}}
		fixture.Exit(pod, 137)
		exit := pod.Status.ContainerStatuses[0].State.Terminated
		exit.Reason = "OOMKilled"
		exit.FinishedAt = metav1.Unix(second, 0)
		return pod
	}
	ended := &v1.AscendJobStatus{CompletionTime: &metav1.Time{Time: time.Unix(20, 0)}}
	first := failedAt("a", 10)
	second := failedAt("b", 11)
	late := failedAt("c", 21)
	blamed := &v1.AscendJobStatus{
		Attempts: []v1.Attempt{{Cause: classifyFailure(first).Cause}, {Cause: classifyFailure(second).Cause}},
	}

	assert.Equal(t, "b", FindFailedPod(blamed, []*corev1.Pod{first, second}).Pod)
	assert.False(t, FindFailedPod(blamed, []*corev1.Pod{second}).Gone)
	assert.Equal(t,
		&FailedPod{
			Pod:       "b",
			Node:      "node.example",
			Container: "ascend",
			Exit:      &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"},
			Gone:      true,
		},
		FindFailedPod(blamed, []*corev1.Pod{first}), "the record is all that is left of a deleted pod")
	assert.Equal(t, "a", FindFailedPod(ended, []*corev1.Pod{second, first}).Pod)
	assert.Nil(t, FindFailedPod(ended, []*corev1.Pod{late}))
}

func TestOfFailuresInOneSecondTheKilledPodIsBlamed(t *testing.T) {
	exit := func(code int32, second int64) failure {
		return failure{
			Cause: v1.Cause{Type: v1.CausePodFailed, ExitCode: code, Time: &metav1.Time{Time: time.Unix(second, 0)}},
		}
	}
	assert.EqualValues(t, 137, firstFailure([]failure{exit(1, 10), exit(134, 10), exit(137, 10)}).ExitCode)
	assert.EqualValues(t, 139, firstFailure([]failure{exit(1, 10), exit(139, 10)}).ExitCode)
	assert.EqualValues(t, 1, firstFailure([]failure{exit(137, 11), exit(1, 10)}).ExitCode)
}

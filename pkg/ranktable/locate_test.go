package ranktable_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestLocate(t *testing.T) {
	pod := func(name, rankIndex string, node int) *corev1.Pod {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:        name,
				Annotations: map[string]string{ascend.AnnotationRankIndex: rankIndex},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: fixture.NPUs(ascend.Resource910, 2)}}},
		}
		fixture.Run(pod, node)
		return pod
	}
	uneven := layout.Of(fixture.Job(fixture.Role("Master", 1, 4)))
	failed := pod("j-worker-1", "2", 7)
	fixture.Exit(failed, 1)

	got, err := ranktable.Locate(uneven, []*corev1.Pod{failed}, 7)
	require.NoError(t, err)
	assert.Equal(t, ranktable.Location{
		Rank:      7,
		Pod:       "j-worker-1",
		LocalRank: 1,
		Node:      "node-7",
		HostIP:    "192.168.0.7",
		Chip:      ptr.To(1),
		ChipIP:    "10.0.7.1",
	}, got, "pods that are gone keep their ranks")

	got, err = ranktable.Locate(uneven, []*corev1.Pod{failed}, 4)
	require.NoError(t, err)
	assert.Equal(t, ranktable.Location{Rank: 4, Pod: "j-worker-0"}, got)

	got, err = ranktable.Locate(uneven, []*corev1.Pod{pod("j-worker-0", "2", 1), pod("j-worker-1", "1", 2)}, 4)
	require.NoError(t, err)
	assert.Equal(t, "j-worker-1", got.Pod, "the annotation decides, as it does in the table")

	got, err = ranktable.Locate(layout.Of(fixture.Job(fixture.Role("Master", 1, 0))), nil, 0)
	require.NoError(t, err)
	assert.Equal(t, "j-worker-0", got.Pod, "a leader without NPUs has no rank")

	_, err = ranktable.Locate(uneven, nil, 8)
	assert.EqualError(t, err, "there is no rank 8: the job has the ranks 0 to 7")
}

package ascend

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReplicaName(t *testing.T) {
	for pod, replica := range map[string]string{
		"j-worker-1":                   "j-worker-1",
		"j-worker-1-hot-0042":          "j-worker-1",
		"j-worker-1-hot-0042-hot-9000": "j-worker-1",
		"j-hot-1234-worker-1":          "j-hot-1234-worker-1",
	} {
		assert.Equal(t, replica, ReplicaName(pod))
	}
}

func FuzzSuperPodBlock(f *testing.F) {
	for _, config := range []string{"level1=4,level2=8", "level1=-4", "level1=99999999999", "=", "", "level1=1=2"} {
		f.Add("", config, 5)
	}
	f.Add("-16", "", 5)
	f.Fuzz(func(t *testing.T, block, config string, position int) {
		settings := Settings{Annotations: map[string]string{
			AnnotationSchedulePolicy: PolicyMultilevel,
			AnnotationSuperPodBlock:  block,
			AnnotationAffinityConfig: config,
		}}
		size := settings.SuperPodBlock(NPURequest{Resource: Resource910, Count: 16})
		assert.GreaterOrEqual(t, size, int64(0))
		position = max(position, 0)
		superPod := LogicalSuperPod(position, size, 16)
		assert.True(t, 0 <= superPod && superPod <= position)
	})
}

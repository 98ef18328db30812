package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestWorkdirIsUnpackedBeforeTheCommand(t *testing.T) {
	own := Container(func(c *corev1.Container) {
		c.WorkingDir = "/home"
		c.VolumeMounts = []corev1.VolumeMount{{MountPath: "code/$(data)/"}, {MountPath: "/codes"}}
	})
	pod := leaderPod(PodOptions{}, Workdir("/code/", "b", "a"), own)
	training := pod.Containers[0]
	assert.Equal(t, []string{
		"/.ascendjob/supervisor/ranktable-agent", "--unpack=/.ascendjob/workdir",
		"--unpack-sha256=" + strings.Repeat("a", 64), "--unpack-to=/code",
		"--unpack-done=/.ascendjob/supervisor/unpacked", "--termination-log=/dev/termination-log",
		"--unpack-skip=$$(data)", "--", "train",
	}, training.Command)
	assert.Equal(t, "/code", training.WorkingDir)
	assert.Subset(t, training.VolumeMounts, []corev1.VolumeMount{
		{Name: "ascendjob-workdir", MountPath: "/code"},
		{Name: "ascendjob-workdir-archive", MountPath: "/.ascendjob/workdir", ReadOnly: true},
	})

	require.Len(t, pod.Volumes, 3, "no token is needed")
	assert.Equal(t, emptyDir("ascendjob-workdir"), pod.Volumes[1])
	var parts []string
	for _, source := range pod.Volumes[2].Projected.Sources {
		parts = append(parts, source.Secret.Name, source.Secret.Items[0].Key, source.Secret.Items[0].Path)
	}
	assert.Equal(t, []string{"b", "part", "0", "a", "part", "1"}, parts)
}

func TestWorkdirIsUnpackedBeforeTheSupervisorStarts(t *testing.T) {
	training := leaderPod(PodOptions{}, supervised, Workdir("", "a")).Containers[0]
	assert.Equal(t, "/workdir", training.WorkingDir)
	assert.Equal(t, "--unpack=/.ascendjob/workdir", training.Command[1])
	assert.Equal(t, "--supervise", training.Command[slices.Index(training.Command, "--")+2])
}

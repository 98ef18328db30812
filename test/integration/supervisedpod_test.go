package integration

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The cluster accepts a supervised pod, and the real binary accepts the commands of its two containers.
func TestSupervisedPodIsRestrictedAndRuns(t *testing.T) {
	ns := manual(t)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	crash := Container(func(c *corev1.Container) {
		c.Command = []string{"bash", "-c"}
		c.Args = []string{"(echo attempt $ASCENDJOB_ATTEMPT; exit 7) | cat"}
	})
	supervisor := v1.Supervisor{Pipefail: true, StepPattern: `step (?P<step>\d+)`}
	ns.Admit(Job(crash, Restricted(1234), Delivered(briefly), Supervised(supervisor)))
	pod := ns.AwaitPods(3)[0]
	assert.Equal(t, corev1.PodQOSBestEffort, pod.Status.QOSClass)

	dir := t.TempDir()
	run := func(args ...string) (string, error) {
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], ascend.SupervisorDir+"/supervisor", dir)
			args[i] = strings.ReplaceAll(args[i], corev1.TerminationMessagePathDefault, dir+"/message")
		}
		out, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
		return string(out), err
	}
	out, err := run(append([]string{harness.Path("bin", "ranktable-agent")}, pod.Spec.InitContainers[0].Args...)...)
	require.NoError(t, err, out)
	out, err = run(append(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args...)...)
	assert.EqualError(t, err, "exit status 7")
	assert.Equal(t, "attempt 0\n", out)
}

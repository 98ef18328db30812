package neighbours

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func runScenario(name, hardware string, superPods int, totals ...int) scenario {
	return scenario{
		name: "RunOn" + name, run: testShapesOfRun(totals), hardware: hardware, superPods: superPods,
		needsReal: needsValidator,
	}
}

// testShapesOfRun submits a job for each number of NPUs with `kubectl acjob run`, which learns the hardware from the
// nodes alone. The plugin must schedule each.
func testShapesOfRun(totals []int) func(*testing.T, *site) {
	return func(t *testing.T, s *site) {
		// The pods exit at once, and leave their chips to the next job.
		job := Job(on(s.nodes), PodAnnotation(simulator.AnnotationExitCode, "0"))
		defaults := &corev1.PodTemplate{Template: job.Spec.ReplicaSpecs["Master"].Template}
		defaults.Name = "default"
		defaults.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
		_, err := s.Kube.CoreV1().PodTemplates(s.Name).Create(t.Context(), defaults, metav1.CreateOptions{})
		require.NoError(t, err)
		for _, npus := range totals {
			run := s.Plugin("run", fmt.Sprint("npus-", npus), fmt.Sprint("--npus=", npus), "-l", "run=shapes",
				"--detach", "--", "torchrun", "train.py")
			assert.Empty(t, run.Exits(0).Stderr.String(), "neither the command nor the server warns")
		}
		s.Plugin("wait", "-l", "run=shapes", "--timeout=100s").Exits(0)
	}
}

// testRunOutsideSuperPods is for A5 nodes, whose policy depends on whether they are in a super pod.
func testRunOutsideSuperPods(t *testing.T, s *site) {
	for _, node := range s.nodes {
		s.annotateNode(node.Name, ascend.AnnotationNodeSuperPod, "-1")
	}
	testShapesOfRun([]int{3, 16})(t, s)
	job := s.AwaitState("npus-16", v1.JobSucceeded)
	assert.NotContains(t, job.Annotations, ascend.AnnotationSuperPodBlock)
}

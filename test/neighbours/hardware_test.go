package neighbours

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// testAcceptedCounts submits jobs of one pod and of two, with every count. Each job that the server accepts must be
// scheduled.
func testAcceptedCounts(t *testing.T, s *site) {
	accepted := 0
	for count := int64(1); count <= s.chips(); count++ {
		if s.real == nil && count > 1 && count < s.chips() && count != 6 {
			continue // The simulator has few rules of its own, so a sample will do.
		}
		for workers := range int32(2) {
			// The pods exit at once, and leave their chips to the next job.
			named := Named(fmt.Sprintf("pods-%d-npus-%d", workers+1, count))
			job := s.job(workers, count, named, PodAnnotation(simulator.AnnotationExitCode, "0"))
			if _, err := s.Jobs.Create(t.Context(), job, metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
				require.NoError(t, err)
				accepted++
			}
		}
	}
	require.GreaterOrEqual(t, accepted, 4)
	eventually(t, func(t *assert.CollectT) {
		jobs, err := s.Jobs.List(s.t.Context(), metav1.ListOptions{FieldSelector: "status.state!=Succeeded"})
		require.NoError(t, err)
		for _, job := range jobs.Items {
			assert.Fail(t, "a job has not run", "%s is %s: %s", job.Name, job.Status.State, job.Status.WaitingFor)
		}
	})
}

// testRefusedCounts tries each row of the hardware table. The plugin must reject each job that the server rejects.
func testRefusedCounts(t *testing.T, s *site) {
	refused := sets.New[string]()
	for row, hardware := range ascend.HardwareTable {
		if hardware.Counts == nil {
			continue
		}
		var naming Option
		if len(hardware.AcceleratorTypes) > 0 {
			naming = Accelerator(hardware.AcceleratorTypes[0])
		} else {
			naming = Annotation(ascend.AnnotationSchedulePolicy, hardware.Policies[0])
		}
		before := len(refused)
		for _, count := range []int64{1, 3, 4, 6, 9, 10, 17} {
			for workers := range int32(2) {
				named := Named(fmt.Sprintf("row-%d-pods-%d-npus-%d", row, workers+1, count))
				job := s.job(workers, count, named, naming)
				_, err := s.Jobs.Create(t.Context(), job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				if apierrors.IsInvalid(err) {
					s.createGang(job)
					refused.Insert(job.Name)
				} else {
					require.NoError(t, err)
				}
			}
		}
		require.Greater(t, len(refused), before, "nothing is refused on %s", hardware.Name)
	}
	s.awaitRefusedByPlugin(refused)
}

func testMasterWithoutNPUs(t *testing.T, s *site) {
	job := s.job(1, 16, Container(func(c *corev1.Container) { c.Resources = corev1.ResourceRequirements{} }, "Master"))
	output := s.Try(string(mustMarshal(t, job)), "create", "--dry-run=server", "-f", "-")
	assert.Contains(t, output.Stderr, ascend.AnnotationSkipPlugin, "an error or a warning gives the remedy")
	s.createGang(job)
	s.awaitRefusedByPlugin(sets.New(job.Name))
}

// createGang creates the PodGroup and pods that a job would have had, so that the plugin can validate it.
func (s *site) createGang(job *v1.AscendJob) {
	s.t.Helper()
	group := &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: job.Name, Annotations: job.Annotations},
		Spec:       scheduling.PodGroupSpec{Queue: ascend.DefaultQueue},
	}
	var npus int64
	for _, role := range []v1.ReplicaType{"Master", "Worker"} {
		spec, ok := job.Spec.ReplicaSpecs[role]
		if !ok {
			continue
		}
		require.EqualValues(s.t, 1, *spec.Replicas)
		task := strings.ToLower(string(role))
		pod := &corev1.Pod{Spec: spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
			Name:        job.Name + "-" + task,
			Annotations: map[string]string{ascend.AnnotationPodGroup: group.Name, ascend.AnnotationTaskSpec: task},
		}}
		pod.Spec.SchedulerName = ascend.VolcanoScheduler
		_, err := s.Pods.Create(s.t.Context(), pod, metav1.CreateOptions{})
		require.NoError(s.t, err)
		group.Spec.MinMember++
		npus += ascend.PodNPUs(&pod.Spec).Count
	}
	group.Spec.MinResources = ptr.To(NPUs(ascend.Resource910, npus).Requests)
	groups := s.Volcano.SchedulingV1beta1().PodGroups(s.Name)
	_, err := groups.Create(s.t.Context(), group, metav1.CreateOptions{})
	require.NoError(s.t, err)
	// An admitted PodGroup slows every round of the scheduler.
	s.t.Cleanup(func() { assert.NoError(s.t, groups.Delete(context.Background(), group.Name, metav1.DeleteOptions{})) })
}

func (s *site) awaitRefusedByPlugin(names sets.Set[string]) {
	s.t.Helper()
	isRejection := func(c scheduling.PodGroupCondition) bool {
		return c.Reason == "JobValidateFailed" && !strings.HasPrefix(c.Message, "NotEnoughPod")
	}
	refused := sets.New[string]()
	eventually(s.t, func(t *assert.CollectT) {
		for _, group := range s.PodGroups(t) {
			if slices.ContainsFunc(group.Status.Conditions, isRejection) {
				refused.Insert(group.Name)
			}
		}
		assert.Empty(t, sets.List(names.Difference(refused)), "the plugin has not refused these")
	})
}

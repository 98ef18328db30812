package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// invalidFields returns the paths of a 422.
func invalidFields(t *testing.T, err error) []string {
	t.Helper()
	require.True(t, apierrors.IsInvalid(err), "not a 422: %v", err)
	var status *apierrors.StatusError
	require.ErrorAs(t, err, &status)
	var fields []string
	for _, cause := range status.ErrStatus.Details.Causes {
		fields = append(fields, cause.Field)
	}
	return fields
}

var unknownVolume = Container(func(c *corev1.Container) {
	c.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
}, "Worker")

func TestAllMistakesAreRefusedAtOnce(t *testing.T) {
	ns := manual(t)
	_, err := ns.Jobs.Create(t.Context(), Job(
		Named("a.b"),
		Label(ascend.LabelScaleOutType, "ib"),
		Role("Master", 2, 3),
		Accelerator("module"),
		unknownVolume,
		Container(func(c *corev1.Container) { c.Image = "" }, "Master"),
		Replica(func(spec *v1.ReplicaSpec) { spec.Template.Labels = map[string]string{"tier": "no spaces"} }, "Worker"),
	), metav1.CreateOptions{})
	assert.ElementsMatch(t, []string{
		"metadata.name",
		"metadata.labels[scaleout-type]",
		"spec.replicaSpecs[Master].replicas",
		"spec.replicaSpecs[Master].template.spec.containers[0].image",
		"spec.replicaSpecs[Master].template.spec.containers[0].resources.requests[huawei.com/Ascend910]",
		"spec.replicaSpecs[Worker].template.metadata.labels",
		"spec.replicaSpecs[Worker].template.spec.containers[0].volumeMounts[0].name",
	}, invalidFields(t, err))
	assert.ErrorContains(t, err, "1, 2, 4 or 8")
	assert.ErrorContains(t, err, `volumeMounts[0].name: Not found: "data"`)
}

func TestTemplatesAreValidatedLikePods(t *testing.T) {
	ns := manual(t)
	_, err := ns.Jobs.Create(t.Context(), Job(Pod(func(pod *corev1.PodSpec) {
		pod.HostNetwork = true
		pod.Containers[0].Ports = []corev1.ContainerPort{{Name: "ssh", ContainerPort: 2222}}
	})), metav1.CreateOptions{})
	assert.Equal(t, []string{"spec.replicaSpecs[Master].template.spec.containers[0].ports[1].hostPort"},
		invalidFields(t, err))

	ns.Admit(Job(Replica(func(spec *v1.ReplicaSpec) {
		spec.Template.Labels = map[string]string{"job-name": "${job}"}
	})))
	ns.AwaitPods(3)
}

func TestLimits(t *testing.T) {
	ns := manual(t)
	for field, option := range map[string]Option{
		"spec":                               Env("SCRIPT", strings.Repeat("x", 600<<10)),
		"metadata.annotations":               Annotation("note", strings.Repeat("x", 257<<10)),
		"spec.replicaSpecs[Worker].replicas": Size(20001, 8),
		"spec.replicaSpecs[Worker].template.metadata.annotations": PodAnnotation(
			"note", strings.Repeat("x", 257<<10), "Worker"),
	} {
		_, err := ns.Jobs.Create(t.Context(), Job(option), metav1.CreateOptions{})
		assert.Equal(t, []string{field}, slices.Compact(invalidFields(t, err)))
	}
}

func TestLikelyMistakesAreWarnings(t *testing.T) {
	ns := manual(t)
	doubtful := Job(Annotation("sp-block", "abc"), Env("MASTER_PORT", "1234"), Env("HostNetwork", "false"))
	created := ns.Try(asYAML(t, doubtful), "create", "-f", "-")
	require.NoError(t, created.Err, created.Stderr)
	assert.Contains(t, created.Stderr, `Warning: metadata.annotations[sp-block]: "abc" is not a number`)
	assert.Contains(t, created.Stderr,
		"Warning: spec.replicaSpecs[Worker].template.spec.containers[0].env[0]: the controller sets MASTER_PORT")
	assert.NotContains(t, created.Stderr, "HostNetwork", "the user's value equals the controller's")
}

func TestOnlyAWaitingJobCanBeReshaped(t *testing.T) {
	ns := manual(t)
	job := ns.Create(Job())
	ns.SetPhase(job, scheduling.PodGroupPending)
	patch := func(body string) error {
		_, err := ns.Jobs.Patch(t.Context(), "j", types.MergePatchType, []byte(body), metav1.PatchOptions{})
		return err
	}

	require.NoError(t, patch(`{"spec":{"replicaSpecs":{"Worker":{"replicas":3}}}}`))
	harness.Eventually(t, func(t *assert.CollectT) {
		groups := ns.PodGroups(t)
		require.Len(t, groups, 1)
		assert.EqualValues(t, 4, groups[0].Spec.MinMember)
	})
	ns.SetPhase(job, scheduling.PodGroupInqueue)
	ns.AwaitPods(4)

	err := patch(`{"metadata":{"annotations":{"sp-block":"8"}},` +
		`"spec":{"replicaSpecs":{"Worker":{"replicas":1,"template":{"spec":{"hostname":"x"}}}}}}`)
	assert.ElementsMatch(t, []string{
		"metadata.annotations[sp-block]",
		"spec.replicaSpecs[Worker].replicas",
		"spec.replicaSpecs[Worker].template",
	}, invalidFields(t, err))
	assert.NoError(t, patch(`{"metadata":{"labels":{"app":"mine"}},`+
		`"spec":{"runPolicy":{"backoffLimit":9,"cleanPodPolicy":"All"}}}`))
}

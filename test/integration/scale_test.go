package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/scheme"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestScaleTakesOwnershipOfReplicas(t *testing.T) {
	for _, key := range []v1.ReplicaType{"Worker", "worker", "WORKER"} {
		t.Run(string(key), func(t *testing.T) {
			ns := manual(t)
			manifest := []byte(asYAML(t, Job(Without("Worker"), Role(key, 1, 2), Suspended(true))))
			apply := func(force bool) (*v1.AscendJob, error) {
				options := metav1.PatchOptions{FieldManager: "user", Force: ptr.To(force)}
				return ns.Jobs.Patch(t.Context(), "j", types.ApplyPatchType, manifest, options)
			}
			_, err := apply(false)
			require.NoError(t, err)

			ns.Kubectl("scale", "acjob/j", "--replicas=3")
			_, err = apply(false)
			assert.True(t, apierrors.IsConflict(err), err)
			assert.ErrorContains(t, err, fmt.Sprintf(`subresource "scale" using %s: .spec.replicaSpecs.%s.replicas`,
				v1.SchemeGroupVersion, key))
			job, err := apply(true)
			require.NoError(t, err)
			assert.EqualValues(t, 1, *job.Spec.ReplicaSpecs[key].Replicas)

			const scale = `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"j"},"spec":{"replicas":2}}`
			applyScale := func(force bool) error {
				options := &metav1.PatchOptions{FieldManager: "autoscaler", Force: ptr.To(force)}
				return ns.Ascend.MindxdlV1().RESTClient().Patch(types.ApplyPatchType).
					Namespace(ns.Name).Resource("ascendjobs").Name("j").SubResource("scale").
					VersionedParams(options, scheme.ParameterCodec).Body([]byte(scale)).Do(t.Context()).Error()
			}
			assert.ErrorContains(t, applyScale(false), `conflict with "user"`)
			require.NoError(t, applyScale(true))
			assert.Equal(t, "2", ns.Kubectl("get", "acjob/j", "--subresource=scale", "-o=jsonpath={.spec.replicas}"))
		})
	}
}

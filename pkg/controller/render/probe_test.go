package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// Ascend's Volcano plugin and ClusterD dereference the field without a check.
func TestEveryOwnerReferenceSaysWhetherItIsTheController(t *testing.T) {
	r := renderer()
	probe := r.ProbeGroup(&v1.AscendJobStatus{Elastic: &v1.ElasticStatus{ProbedWorkers: 3}})
	for name, c := range map[string]struct {
		object     metav1.Object
		controller bool
	}{
		"PodGroup":    {r.PodGroup(), true},
		"Service":     {r.Service(""), true},
		"pod":         {pods()[0], true},
		"probe":       {probe, false},
		"placeholder": {r.Placeholder(probe, 0), false},
	} {
		owners := c.object.GetOwnerReferences()
		require.Len(t, owners, 1, name)
		assert.Equal(t, ptr.To(c.controller), owners[0].Controller, name)
	}
}

func TestAProbeOutranksNobody(t *testing.T) {
	r := renderer(Scheduling(v1.SchedulingPolicy{PriorityClass: "high"}), Pod(func(pod *corev1.PodSpec) {
		pod.PriorityClassName = "high"
		pod.Priority = ptr.To[int32](1000)
	}))
	probe := r.ProbeGroup(&v1.AscendJobStatus{Elastic: &v1.ElasticStatus{ProbedWorkers: 3}})
	pod := r.Placeholder(probe, 0).Spec
	assert.Equal(t, []string{ProbePriorityClass, ProbePriorityClass},
		[]string{probe.Spec.PriorityClassName, pod.PriorityClassName})
	assert.Nil(t, pod.Priority, "kube-apiserver refuses one that is not the class's")
}

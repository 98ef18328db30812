package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Ascend's Volcano plugin and ClusterD dereference the field without a check.
func TestEveryOwnerReferenceSaysWhetherItIsTheController(t *testing.T) {
	r := renderer()
	probe := r.ProbeGroup(&v1.ElasticStatus{ProbedWorkers: 3})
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

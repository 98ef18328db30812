package shape

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func node(name corev1.ResourceName, npus int64, acceleratorType string) *corev1.Node {
	node := &corev1.Node{}
	node.Labels = map[string]string{ascend.LabelAccelerator: "huawei-" + string(name[len(ascend.ResourcePrefix):])}
	if acceleratorType != "" {
		node.Labels[ascend.LabelAcceleratorType] = acceleratorType
	}
	node.Status.Capacity = corev1.ResourceList{name: *resource.NewQuantity(npus, resource.DecimalSI)}
	return node
}

func cluster(all ...*corev1.Node) *Nodes {
	nodes := &Nodes{}
	for _, node := range all {
		nodes.Add(node, &corev1.PodSpec{})
	}
	return nodes
}

// superPods returns a cluster with super pods of these numbers of nodes.
func superPods(model *corev1.Node, sizes ...int) *Nodes {
	var all []*corev1.Node
	for id, size := range sizes {
		node := model.DeepCopy()
		node.Annotations = map[string]string{ascend.AnnotationNodeSuperPod: strconv.Itoa(id)}
		for range size {
			all = append(all, node)
		}
	}
	return cluster(all...)
}

func annotated(key, value string) ascend.Settings {
	return ascend.Settings{Annotations: map[string]string{key: value}}
}

func describe(s Shape) string {
	text := fmt.Sprintf("%d×%d %s", s.Pods, s.NPUs.Count, s.NPUs.Resource[len(ascend.ResourcePrefix):])
	for _, more := range []string{labels.FormatLabels(s.NodeSelector), labels.FormatLabels(s.Annotations)} {
		if more != "<none>" {
			text += " " + more
		}
	}
	if s.Assumption != "" {
		text += " assuming " + s.Assumption
	}
	return text
}

var (
	unlabelled = node(ascend.Resource910, 8, "")
	atlas800   = node(ascend.Resource910, 8, "module")
	a2         = node(ascend.Resource910, 8, "module-910b-8")
	a2With16   = node(ascend.Resource910, 16, "module-910b-16")
	a3         = node(ascend.Resource910, 16, "module-a3-16")
	a3SuperPod = node(ascend.Resource910, 16, "module-a3-16-super-pod")
	a5         = node(ascend.ResourceA5, 8, "")
	inference  = node(ascend.Resource310P, 8, "")

	four910 = ascend.NPURequest{Resource: ascend.Resource910, Count: 4}
)

func TestLegalShapes(t *testing.T) {
	const a3Selector = " accelerator-type=module-a3-16-super-pod"
	sample := superPods(a3SuperPod, 2, 2)
	sample.IsSample = true
	for name, c := range map[string]struct {
		nodes   *Nodes
		request Request
		want    string
	}{
		"no count":      {cluster(a2), Request{}, "1×1 Ascend910 accelerator-type=module-910b-8"},
		"part of an A2": {cluster(a2), Request{NPUs: 3}, "1×3 Ascend910 accelerator-type=module-910b-8"},
		"whole A2s":     {cluster(a2), Request{NPUs: 32}, "4×8 Ascend910 accelerator-type=module-910b-8"},
		"16 on a node":  {cluster(a2With16), Request{NPUs: 32}, "2×16 Ascend910 accelerator-type=module-910b-16"},
		"Atlas 800":     {cluster(atlas800), Request{NPUs: 4}, "1×4 Ascend910 accelerator-type=module"},
		"Atlas 300T": {
			cluster(node(ascend.Resource910, 8, "card")), Request{NPUs: 6}, "3×2 Ascend910 accelerator-type=card",
		},
		"A3":              {cluster(a3), Request{NPUs: 1}, "1×1 Ascend910 accelerator-type=module-a3-16"},
		"310P":            {cluster(inference), Request{NPUs: 24}, "3×8 Ascend310P"},
		"a huge node":     {cluster(node(ascend.Resource910, 64, "")), Request{NPUs: 32}, "4×8 Ascend910"},
		"a small node":    {cluster(node(ascend.Resource910, 6, "")), Request{NPUs: 8}, "2×4 Ascend910"},
		"an unknown type": {cluster(node(ascend.Resource910, 8, "new")), Request{NPUs: 8}, "1×8 Ascend910"},
		"the usual size": {
			cluster(unlabelled, unlabelled, node(ascend.Resource910, 4, "")), Request{NPUs: 8}, "1×8 Ascend910",
		},

		"a size for each pod":  {cluster(unlabelled), Request{NPUs: 6, NPUsPerPod: 2}, "3×2 Ascend910"},
		"only that size":       {cluster(unlabelled), Request{NPUsPerPod: 2}, "1×2 Ascend910"},
		"the template's count": {cluster(unlabelled), Request{Template: four910}, "1×4 Ascend910"},
		"several of it":        {cluster(unlabelled), Request{NPUs: 8, Template: four910}, "2×4 Ascend910"},
		"less than it":         {cluster(unlabelled), Request{NPUs: 2, Template: four910}, "1×2 Ascend910"},
		"more than it":         {cluster(unlabelled), Request{NPUsPerPod: 8, Template: four910}, "1×8 Ascend910"},
		"another scheduler":    {cluster(unlabelled), Request{NPUs: 3, OtherScheduler: true}, "1×3 Ascend910"},

		"part of a super pod's node": {
			superPods(a3SuperPod, 4), Request{NPUs: 6}, "1×6 Ascend910" + a3Selector + " sp-block=6",
		},
		"one super pod": {
			superPods(a3SuperPod, 4), Request{NPUs: 48}, "3×16 Ascend910" + a3Selector + " sp-block=48",
		},
		"two super pods": {
			superPods(a3SuperPod, 4, 4), Request{NPUs: 96}, "6×16 Ascend910" + a3Selector + " sp-block=48",
		},
		"uneven super pods": {
			superPods(a3SuperPod, 4, 2), Request{NPUs: 96}, "6×16 Ascend910" + a3Selector + " sp-block=32",
		},
		"a sample": {sample, Request{NPUs: 1024}, "64×16 Ascend910" + a3Selector + " sp-block=512"},
		"the template's block": {
			superPods(a3SuperPod, 8), Request{NPUs: 64, Settings: annotated("sp-block", "32")},
			"4×16 Ascend910" + a3Selector + " sp-block=32",
		},
		"less than that block": {
			superPods(a3SuperPod, 8), Request{NPUs: 2, Settings: annotated("sp-block", "32")},
			"1×2 Ascend910" + a3Selector + " sp-block=2",
		},
		"A5": {cluster(a5), Request{NPUs: 16}, "2×8 npu huawei.com/schedule_policy=chip8-node8"},
		"an A5 super pod": {
			superPods(a5, 4), Request{NPUs: 16}, "2×8 npu huawei.com/schedule_policy=chip8-node8-sp,sp-block=16",
		},

		"a resource chooses": {cluster(inference, unlabelled), Request{Template: four910}, "1×4 Ascend910"},
		"a policy chooses": {
			cluster(a2, a3), Request{NPUs: 32, Settings: annotated(ascend.AnnotationSchedulePolicy, "chip2-node16")},
			"2×16 Ascend910 accelerator-type=module-a3-16",
		},
		"whole chips come first": {
			cluster(unlabelled, node(ascend.Resource910+"-4c", 8, "")), Request{}, "1×1 Ascend910",
		},
		"static vNPUs": {
			cluster(node(ascend.Resource910+"-4c", 8, "")), Request{NPUs: 2}, "2×1 Ascend910-4c",
		},
		"dynamic vNPUs": {
			cluster(), Request{NPUs: 2, Template: ascend.NPURequest{Resource: ascend.ResourceNPUCore, Count: 4}},
			"2×4 npu-core",
		},

		"no nodes": {cluster(), Request{NPUs: 16}, "2×8 Ascend910 assuming nodes with 8 huawei.com/Ascend910"},
		"no nodes, but a size": {
			cluster(), Request{NPUs: 32, NPUsPerPod: 16}, "2×16 Ascend910 assuming nodes with 16 huawei.com/Ascend910",
		},
		"no nodes, but a count": {cluster(), Request{NPUs: 8, Template: four910}, "2×4 Ascend910"},
		"no nodes, but a type":  {cluster(), Request{NPUs: 32, AcceleratorType: "module-910b-16"}, "2×16 Ascend910"},
		"no nodes, but their size": {
			cluster(), Request{NPUs: 16, Settings: annotated(ascend.AnnotationSchedulePolicy, "chip2-node8")},
			"2×8 Ascend910",
		},
		"no nodes, but a policy": {
			cluster(), Request{NPUs: 16, Settings: annotated(ascend.AnnotationSchedulePolicy, "chip8-node8-sp")},
			"2×8 npu sp-block=16",
		},
	} {
		t.Run(name, func(t *testing.T) {
			shape, err := Find(c.request, c.nodes)
			require.NoError(t, err)
			assert.Equal(t, c.want, describe(shape))
		})
	}
}

func TestErrorsSayWhatIsLegal(t *testing.T) {
	for _, c := range []struct {
		nodes   *Nodes
		request Request
		want    string
	}{
		{
			cluster(atlas800), Request{NPUs: 3},
			"on Atlas 800: --npus may be 1, 2, 4 or a multiple of 8; the nearest is 2 or 4",
		},
		{cluster(unlabelled), Request{NPUs: 6}, "on Atlas 800, which Volcano assumes if no accelerator-type is known"},
		{cluster(a2), Request{NPUs: 20}, "may be 1 to 7 or a multiple of 8; the nearest is 16 or 24"},
		{cluster(a2With16), Request{NPUs: 9}, "7, 8, 10, 12, 14 or a multiple of 16; the nearest is 8 or 10"},
		{
			cluster(a3), Request{NPUs: 2, NPUsPerPod: 1},
			"--npus-per-pod 1 is not legal on A3: a pod of this job may have 2, 4,",
		},
		{cluster(a3SuperPod), Request{NPUs: 16, NPUsPerPod: 8}, "a pod of this job may have 16 NPUs"},
		{cluster(a2), Request{NPUsPerPod: 16}, "a pod of this job may have 1 to 8 NPUs"},
		{
			cluster(a2), Request{NPUs: 2, NPUsPerPod: 4},
			"with --npus-per-pod 4: --npus may be a multiple of 4; the nearest is 4",
		},
		{cluster(a2), Request{NPUs: 1 << 30}, "more than 20000 pods"},
		{cluster(node(ascend.Resource910, 8, "module-a3-16-super-pod")), Request{NPUs: 16}, "may be 1, 2, 4, 6 or 8;"},
		{
			cluster(a3SuperPod), Request{NPUs: 48, Settings: annotated("sp-block", "32")},
			"with the annotation sp-block: 32: --npus may be 1, 2, 4, 6, 8, 10, 12, 14, 16 or a multiple of 32",
		},
		{
			cluster(a2, inference, a3), Request{},
			"accelerator=huawei-Ascend310P (8 huawei.com/Ascend310P each); " +
				"accelerator-type=module-910b-8 (8 huawei.com/Ascend910 each); accelerator-type=module-a3-16 (16 ",
		},
		{cluster(a2, unlabelled), Request{}, "nodes without the label accelerator-type"},
		{cluster(node(ascend.ResourceNPUCore, 64, "")), Request{}, "a PodTemplate that asks for huawei.com/npu-core"},
	} {
		_, err := Find(c.request, c.nodes)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestOnlyUsableNodesCount(t *testing.T) {
	tainted := func(key string) *corev1.Node {
		node := a2.DeepCopy()
		node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		return node
	}
	anyPod := &corev1.PodSpec{}
	tolerant := &corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}}
	var nodes Nodes
	assert.False(t, nodes.Add(&corev1.Node{}, anyPod))
	assert.False(t, nodes.Add(a2, &corev1.PodSpec{NodeSelector: map[string]string{"pool": "a"}}))
	assert.False(t, nodes.Add(tainted("team"), anyPod))
	assert.True(t, nodes.IsEmpty())
	assert.True(t, nodes.Add(tainted("team"), tolerant))
	assert.True(t, nodes.Add(tainted(corev1.TaintNodeNotReady), anyPod))
}

func TestADeadChipDoesNotChangeTheShape(t *testing.T) {
	damaged := a2.DeepCopy()
	damaged.Status.Allocatable = corev1.ResourceList{ascend.Resource910: resource.MustParse("7")}
	shape, err := Find(Request{NPUs: 16}, cluster(damaged))
	require.NoError(t, err)
	assert.EqualValues(t, 8, shape.NPUs.Count)
}

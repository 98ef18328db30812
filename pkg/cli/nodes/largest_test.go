package nodes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

func TestLargestJob(t *testing.T) {
	const a2, a3 = "module-910b-8", ascend.AcceleratorA3SuperPod16
	held := func(node int, chips ...int) *corev1.Pod {
		return it.BarePod("ns", fmt.Sprint("p", node), fmt.Sprint("node-", node), chips...)
	}
	first, second := nodeIn(-1, 0, 8, a2), nodeIn(-1, 1, 8, a2)
	changed := func(change func(*corev1.Node)) *corev1.Node {
		node := second.DeepCopy()
		change(node)
		return node
	}
	tainted := func(key string) *corev1.Node {
		return changed(func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		})
	}
	badSwitch := it.Report("node-1")
	badSwitch.Data["SwitchInfoCfg"] = `{"NodeStatus":"UnHealthy"}`
	noNetwork := it.ReportWith("node-1", map[string]string{"huawei.com/Ascend910-NetworkUnhealthy": "Ascend910-0"})
	const two, one = "16 NPUs, as 2 pods of 8", "8 NPUs, as 1 pod"

	for name, test := range map[string]struct {
		objects objects
		want    string
	}{
		"whole nodes":         {objects{first, second}, two},
		"parts of nodes":      {objects{first, second, held(0, 0), held(1, 0, 1)}, "7 NPUs, as 1 pod"},
		"nothing":             {objects{first, held(0, 0, 1, 2, 3, 4, 5, 6, 7)}, "none"},
		"a taint":             {objects{first, tainted("reserved")}, one},
		"a taint for NPUs":    {objects{first, tainted(string(ascend.Resource910))}, two},
		"not ready":           {objects{first, changed(func(n *corev1.Node) { n.Status.Conditions = nil })}, one},
		"a bad switch":        {objects{first, second, badSwitch}, one},
		"no network":          {objects{first, second, noNetwork}, one},
		"no network, no peer": {objects{second, noNetwork}, one},
		"an unknown node":     {objects{first, second, it.ReportWith("node-1", nil)}, "at least " + one},
		"a dead chip counts twice for the scheduler while it is held": {
			objects{
				changed(func(n *corev1.Node) { n.Status.Allocatable = it.NPUs(7) }), it.Report("node-1", 0), held(1, 0),
			},
			"6 NPUs, as 1 pod",
		},
		"rings of four": {objects{nodeIn(-1, 0, 8, ""), held(0, 0, 7)}, "2 NPUs, as 1 pod"},
		"cards of two":  {objects{nodeIn(0, 0, 16, a3), held(0, 0, 2)}, "12 NPUs, as 1 pod with sp-block 12"},
		"super pods": {
			objects{
				nodeIn(0, 0, 16, a3), nodeIn(0, 1, 16, a3), nodeIn(1, 2, 16, a3), nodeIn(1, 3, 16, a3),
				nodeIn(1, 4, 16, a3), held(4, 0),
			},
			"64 NPUs, as 4 pods of 16 with sp-block 32; 32 within one super pod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			jobs := Build(it.Cluster(test.objects...)).LargestJobs
			require.Len(t, jobs, 1)
			assert.Equal(t, test.want, jobs[0].Size())
		})
	}
}

func TestKindsOfHardwareAreNotAddedUp(t *testing.T) {
	shared := it.Node("shared", 800)
	jobs := Build(it.Cluster(nodeIn(-1, 0, 8, "module"), nodeIn(-1, 1, 16, "module-910b-16"), shared)).LargestJobs
	require.Len(t, jobs, 2)
	assert.EqualValues(t, 8, jobs[0].NPUs)
	assert.EqualValues(t, 16, jobs[1].NPUs)
}

package nodes

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

type objects = []runtime.Object

func text(view View) string {
	var page output.Page
	view.Describe(&page)
	return page.String()
}

func nodeIn(superPod, number, npus int, acceleratorType string) *corev1.Node {
	node := it.Node(fmt.Sprint("node-", number), npus)
	node.Annotations[ascend.AnnotationNodeSuperPod] = strconv.Itoa(superPod)
	node.Labels[ascend.LabelAcceleratorType] = acceleratorType
	return node
}

func scene() objects {
	const a2 = "module-910b-8"
	failed := it.Job("a", "old", v1.JobFailed, 1, 4)
	running := it.Job("b", "new", v1.JobRunning, 1, 2)
	running.Labels["team"] = "b"
	cordoned := nodeIn(-1, 1, 8, a2)
	cordoned.Spec.Unschedulable = true
	cordoned.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	all := objects{
		cordoned, nodeIn(3, 10, 8, a2), nodeIn(3, 2, 8, a2), it.Node("cpu", 0), it.Report("node-2", 3, 7),
		failed, it.Pod(failed, "master-0", "node-2", 0, 1, 2, 3), running, it.Pod(running, "master-0", "node-2", 4, 5),
	}
	for i := range 3 {
		job := it.Job("c", fmt.Sprint("j", i), v1.JobFailed, 1, 8)
		all = append(all, it.Crash(job, "master-0", "node-10", int32(i+1), time.Hour))
	}
	return all
}

func TestText(t *testing.T) {
	assert.Equal(t, `Super pod 3: 2 nodes, 16 NPUs: 9 free, 5 held, 2 dead
  node-2   AAA!BB.x  A a/old (failed), B b/new
           > fault: Ascend910-3: CardUnhealthy
           > fault: Ascend910-7: CardUnhealthy
  node-10  ........
           > SUSPECT: 3 failures of 3 jobs began here

Outside super pods: 1 node, 8 NPUs: 8 free, 0 held
  node-1  ........
          > cordoned

Map:  . free   A held by that line's A   x dead   ! dead and held

Holders:
     4 NPUs on 1 node     a/old (failed)
     2 NPUs on 1 node     b/new

Cluster:
  3 nodes, 24 NPUs: 17 free, 5 held, 2 dead
  8 NPUs free on nodes that are cordoned, tainted, not ready or unhealthy
  4 NPUs held by finished jobs; delete such a job to free them

Largest job that could start now, by free NPUs:
  huawei.com/Ascend910 (module-910b-8): 8 NPUs, as 1 pod

Suspect nodes:
  3 failures of 3 different jobs began on node-10 in the last 24 hours: c/j0, c/j1, c/j2
    > Drain it with `+"`kubectl drain node-10 --ignore-daemonsets --delete-emptydir-data`"+`, and check its hardware.
`, text(Build(it.Cluster(scene()...))))
}

func TestAScopeFreesNoChip(t *testing.T) {
	for _, scope := range []inventory.Scope{{Namespace: "b"}, {Selector: labels.Set{"team": "b"}.AsSelector()}} {
		c := it.Cluster(scene()...)
		whole := Build(c)
		c.Scope = scope
		view := Build(c)
		assert.Equal(t, "###!AA.x", view.Nodes[0].Map)
		assert.Equal(t, whole.Summary, view.Summary)
		assert.NotContains(t, text(view), "a/old")
	}
}

func TestNamedNodes(t *testing.T) {
	view, err := Build(it.Cluster(scene()...)).only([]string{"node-10"})
	require.NoError(t, err)
	assert.Contains(t, text(view), "60m ago: c/j1, pod j1-master-0, PodFailed, exit code 2")
	assert.NotContains(t, text(view), "node-2")
	assert.Empty(t, view.Holders)

	_, err = Build(it.Cluster(scene()...)).only([]string{"node-10", "cpu"})
	assert.EqualError(t, err, `the cluster has no node "cpu" with NPUs`)
}

func TestWhatWasNotReadIsSaid(t *testing.T) {
	printed := text(Build(it.ClusterWithGaps([]inventory.Part{inventory.Pods}, it.Node("n", 4))))
	assert.Contains(t, printed, "n  ????")
	assert.Contains(t, printed, "huawei.com/Ascend910: not known")
	assert.Contains(t, printed, "Could not read:\n  pods: forbidden")

	printed = text(Build(it.Cluster(it.Node("n", 1), it.BarePod("a", "p", "n", 0), it.ReportWith("n", nil))))
	assert.Contains(t, printed, "> unknown: the ConfigMap kube-system/mindx-dl-deviceinfo-n is not a health report")
	assert.Contains(t, printed, "1 node unknown")

	printed = text(Build(it.ClusterWithGaps([]inventory.Part{inventory.Nodes})))
	assert.Equal(t, "No node with NPUs could be read.\n\nCould not read:\n  nodes: forbidden\n", printed)
}

func TestReportsStayText(t *testing.T) {
	faults := `[{"npu_name":"\u001b[2J","fault_type":"%s\nok"}]`
	report := it.ReportWith("n", map[string]string{"huawei.com/Ascend910-Fault": faults})
	assert.Contains(t, text(Build(it.Cluster(it.Node("n", 1), report))), `> fault: \x1b[2J: %s ok`)
}

func TestALargeClusterFoldsOnlyPlainNodes(t *testing.T) {
	failed := it.Crash(it.Job("a", "old", v1.JobFailed, 1, 8), "master-0", "node-5", 1, time.Hour)
	all := objects{failed, it.Pod(failed, "master-0", "node-77", 0), it.Report("node-88", 1)}
	for i := range 200 {
		all = append(all, nodeIn(i/100, i, 8, ""))
		if i >= 150 {
			all = append(all, it.BarePod("b", fmt.Sprint("p", i), fmt.Sprint("node-", i), 0, 1, 2, 3, 4, 5, 6, 7))
		}
	}
	view := Build(it.Cluster(all...))
	printed := text(view)
	assert.Contains(t, printed, `
  node-0 and 97 more  ........  784 NPUs: 784 free, 0 held
  node-77             A.......  A a/old (failed)
  node-88             .x......
`)
	assert.Contains(t, printed, "node-150 and 49 more  ########  400 NPUs: 0 free, 400 held; 50 holders")
	assert.Contains(t, printed, "Holders:\n      1 NPU on 1 node     a/old (failed)")
	assert.Contains(t, printed, "and 31 more; --all shows them")

	view.showsAll = true
	assert.Equal(t, 200, strings.Count(text(view), "\n  node-"))
	assert.Contains(t, text(view), "> 1 failure of a/old began here")
}

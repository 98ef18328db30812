package integration

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestSimulatedNodesReportTheirChips(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--nodes", "1").Namespace(t, "default")
	ctx := t.Context()
	awaitReport := func(free, dead string, allocatable int64) {
		t.Helper()
		harness.Eventually(t, func(t *assert.CollectT) {
			configMaps := ns.Kube.CoreV1().ConfigMaps("kube-system")
			configMap, err := configMaps.Get(ctx, "mindx-dl-deviceinfo-node-0", metav1.GetOptions{})
			require.NoError(t, err)
			var report struct {
				DeviceInfo struct{ DeviceList map[string]string }
			}
			require.NoError(t, json.Unmarshal([]byte(configMap.Data["DeviceInfoCfg"]), &report))
			assert.Equal(t, free, report.DeviceInfo.DeviceList["huawei.com/Ascend910"])
			assert.Equal(t, dead, report.DeviceInfo.DeviceList["huawei.com/Ascend910-Unhealthy"])
			node, err := ns.Kube.CoreV1().Nodes().Get(ctx, "node-0", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, allocatable, node.Status.Allocatable.Name(ascend.Resource910, "").Value())
			assert.EqualValues(t, 8, node.Status.Capacity.Name(ascend.Resource910, "").Value())
		})
	}
	ns.Create(Job(Without("Worker"), Role("Master", 1, 4)))
	ns.AwaitReady("j", 1)
	awaitReport("Ascend910-4,Ascend910-5,Ascend910-6,Ascend910-7", "", 8)

	ns.Kubectl("annotate", "node", "node-0", simulator.AnnotationChipFault+"=3,4")
	awaitReport("Ascend910-5,Ascend910-6,Ascend910-7", "Ascend910-3,Ascend910-4", 6)
	ns.Create(Job(Named("next"), Without("Worker")))
	ns.AwaitReady("next", 1)
	assert.Equal(t, "Ascend910-5,Ascend910-6",
		ns.AwaitPod("next-master-0", nil).Annotations[ascend.AnnotationRealDevices])
	assert.Equal(t, corev1.PodRunning, ns.AwaitPod("j-master-0", nil).Status.Phase, "a dead chip stops no container")

	ns.Kubectl("annotate", "node", "node-0", simulator.AnnotationChipFault+"-")
	awaitReport("Ascend910-4,Ascend910-7", "", 8)
	ns.Kubectl("annotate", "node", "node-0", simulator.AnnotationChipFault+"=8")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, ns.Try("", "describe", "node", "node-0").Stdout,
			`is "8" and is ignored; it must list chips from 0 to 7`)
	})
}

func TestAPodGroupThatWouldCrashVolcanoFailsItsSandbox(t *testing.T) {
	t.Parallel()
	cluster, err := harness.Launch(t.TempDir(), "--nodes", "0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.ErrorContains(t, cluster.Stop(), simulator.CrashWarning) })
	ns := cluster.NewNamespace(t)
	owner, err := ns.Kube.CoreV1().ServiceAccounts(ns.Name).Get(t.Context(), "default", metav1.GetOptions{})
	require.NoError(t, err)
	_, err = ns.Volcano.SchedulingV1beta1().PodGroups(ns.Name).Create(t.Context(), &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{
			Name: "group",
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "ServiceAccount", Name: owner.Name, UID: owner.UID},
			},
		},
		Spec: scheduling.PodGroupSpec{MinMember: 1, Queue: ascend.DefaultQueue},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	harness.Eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, ns.PodGroups(t)[0].Status.Phase) })
}

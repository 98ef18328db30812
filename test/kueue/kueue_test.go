//go:build kueue && linux

package kueue

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// unlabelledJob is the only job that needs no quota.
const unlabelledJob = "unlabelled"

// TestKueue follows one site from a time without Kueue to its uninstall. A history of all pods and Workloads checks
// throughout that no pod is ever without its quota.
func TestKueue(t *testing.T) {
	cluster := harness.Start(t, "--nodes=64", "--server-arg=--enable-kueue")
	early := teamWithoutQueues(t, cluster.NewNamespace(t))
	// Another scenario's pod must not take a node that Kueue has just chosen for the scenario with a topology.
	early.Kubectl("taint", "nodes", "-l", simulator.LabelSuperPod+"=1", "topology:NoSchedule")
	early.Create(queued("early", 1))
	early.awaitWait("early", v1.WaitingKueueBlocked, `Kueue's queue "training": Kueue is not installed`)
	assert.Contains(t, early.Plugin("doctor").Exits(1).Stdout.String(), "the cluster does not serve kueue.x-k8s.io")
	early.Create(Job(Named(unlabelledJob), Size(0, 8)))
	early.AwaitReady(unlabelledJob, 1)

	kueue := installKueue(t, cluster)
	early.Apply(sharedObjects)
	watching, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	history := watchHistory(watching, t, cluster)
	if !t.Run("the guide", func(t *testing.T) { testGuide(t, cluster) }) {
		return // The guide also gives Kueue its rights.
	}
	t.Run("a job from before the installation", func(t *testing.T) {
		early := teamWithoutQueues(t, cluster.Namespace(t, early.Name))
		early.awaitWait("early", v1.WaitingKueueBlocked, "LocalQueue training doesn't exist")
		early.applyQueues("npus", 8)
		early.AwaitReady("early", 1)
		assert.Len(t, early.workloads(t, ""), 1, "the job without the label has none")
	})
	t.Run("scenarios", func(t *testing.T) {
		for name, scenario := range scenarios {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(t, cluster)
			})
		}
	})
	t.Run("a job is deleted while the server is away", func(t *testing.T) { testDeletionDuringOutage(t, cluster) })
	t.Run("100 preemptions", func(t *testing.T) { testChaos(t, cluster, history) })
	t.Run("pods that never get ready", func(t *testing.T) { testPodsReadyTimeout(t, kueue) })
	history.check(t)
	stopWatching()
	t.Run("an uninstall keeps the pods", func(t *testing.T) { testUninstall(t, kueue, early.Name) })
}

func testGuide(t *testing.T, cluster *harness.Cluster) {
	ns := cluster.NewNamespace(t)
	said := ns.Shell(t.TempDir(), harness.PageScript(t, "docs", "guides", "kueue.md")).Succeeded(t)
	assert.Contains(t, said, "Waiting for Kueue, in the LocalQueue vision/training")

	vision := teamWithoutQueues(t, cluster.Namespace(t, "vision"))
	vision.awaitEviction("large", "Preempted")
	vision.awaitWait("large", v1.WaitingKueueQuota, "insufficient unused quota for huawei.com/Ascend910")
	for command, code := range map[string]int{"why large": 3, "queue": 0, "report --file -": 0} {
		said := vision.Plugin(strings.Fields(command)...).Exits(code).Stdout.String()
		assert.Contains(t, said, "insufficient unused quota for huawei.com/Ascend910", command)
		assert.Contains(t, said, "training", command)
	}
	assert.Regexp(t, `ok +kueue +Kueue's queues are active`, vision.Plugin("doctor").Exits(3).Stdout.String())

	cluster.Namespace(t, "speech").Plugin("delete", "small").Exits(0)
	vision.AwaitReady("large", 4)
	vision.Plugin("delete", "large").Exits(0)
}

func testPodsReadyTimeout(t *testing.T, kueue *manager) {
	kueue.stop()
	kueue.start(t, "waitForPodsReady: {timeout: 2s, requeuingStrategy: {backoffBaseSeconds: 1, backoffLimitCount: 1}}")
	m := newTeam(t, kueue.Cluster, 8)
	m.Create(queued("stuck", 1, Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"no": "node"} })))

	t.Log("Kueue evicts the job, admits it again after its back-off, and then gives up.")
	m.awaitWait("stuck", v1.WaitingKueueBlocked, "is deactivated")
	m.awaitUse(0)
	m.assertOnlyWorkload("stuck")
	name := m.awaitCondition("stuck", kueueapi.Evicted, "DeactivatedDueToRequeuingLimitExceeded").Name
	assert.Contains(t, m.Kubectl("get", "workload", name, "-o=jsonpath={.status.schedulingStats}"), "PodsReadyTimeout")
}

func testUninstall(t *testing.T, kueue *manager, namespace string) {
	m := teamWithoutQueues(t, kueue.Namespace(t, namespace))
	before := m.LivePods()
	require.Contains(t, before, "early-master-0")
	for _, kind := range []string{"mutating", "validating"} {
		m.Kubectl("delete", kind+"webhookconfiguration", "kueue-"+kind+"-webhook-configuration")
	}
	kueue.stop()
	m.Kubectl("delete", "crd", kueueapi.Workloads.GroupResource().String(), "--timeout=2m")
	m.Create(queued("late", 1))
	m.awaitWait("late", v1.WaitingKueueBlocked, "Kueue is not installed")
	m.Kubectl("annotate", "acjob", "early", "example.com/causes=a-sync")
	m.awaitWait("early", v1.WaitingKueueBlocked, "Kueue is not installed")
	assert.Equal(t, before, m.LivePods())
}

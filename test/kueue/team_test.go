//go:build kueue && linux

package kueue

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const sharedObjects = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: npus}
spec:
  nodeLabels: {accelerator: huawei-Ascend910}
  tolerations: [{key: example.com/npus, operator: Exists, effect: NoSchedule}]
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: urgent}, value: 1000}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: spare}, value: -10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: important}, value: 500}
`

// queues takes a name, a flavor, a number of NPUs, and more fields of the ClusterQueue's spec.
const queues = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: %[1]s}
spec:
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [huawei.com/Ascend910, cpu, memory]
    flavors:
    - name: %[2]s
      resources:
      - {name: huawei.com/Ascend910, nominalQuota: %[3]d}
      - {name: cpu, nominalQuota: 1000}
      - {name: memory, nominalQuota: 1Ti}
  %[4]s
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: training}
spec: {clusterQueue: %[1]s}
`

// team is a namespace with the LocalQueue "training". Its ClusterQueue has the namespace's name.
type team struct {
	*harness.Namespace
	t      *testing.T
	client kueueapi.Client
}

func teamWithoutQueues(t *testing.T, ns *harness.Namespace) team {
	clients, err := kube.NewClients(ns.Config)
	require.NoError(t, err)
	return team{Namespace: ns, t: t, client: clients.Kueue}
}

func newTeam(t *testing.T, cluster *harness.Cluster, npus int, moreSpec ...string) team {
	created := teamWithoutQueues(t, cluster.NewNamespace(t))
	created.applyQueues("npus", npus, moreSpec...)
	return created
}

func (m team) applyQueues(flavor string, npus int, moreSpec ...string) {
	m.Apply(fmt.Sprintf(queues, m.Name, flavor, npus, strings.Join(moreSpec, "\n  ")))
}

// queued returns a job whose pods have 8 NPUs each.
func queued(name string, pods int32, options ...Option) *v1.AscendJob {
	all := []Option{Named(name), Size(pods-1, 8), Label(ascend.LabelKueueQueue, "training")}
	return Job(append(all, options...)...)
}

func (m team) run(name string, pods int32, options ...Option) *kueueapi.Workload {
	m.t.Helper()
	m.Create(queued(name, pods, options...))
	m.AwaitReady(name, pods)
	return m.awaitCondition(name, kueueapi.PodsReady, "Started")
}

func (m team) workloads(t require.TestingT, selector string) []kueueapi.Workload {
	list, err := m.client.Workloads(m.Name).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	return list.Items
}

func (m team) awaitWorkload(job string, check func(*assert.CollectT, *kueueapi.Workload)) (found *kueueapi.Workload) {
	m.t.Helper()
	harness.Eventually(m.t, func(t *assert.CollectT) {
		all := m.workloads(t, ascend.LabelJobName+"="+job)
		require.Len(t, all, 1)
		found = &all[0]
		check(t, found)
	})
	return found
}

func (m team) awaitCondition(job, kind, reason string) *kueueapi.Workload {
	m.t.Helper()
	return m.awaitWorkload(job, func(t *assert.CollectT, workload *kueueapi.Workload) {
		condition := meta.FindStatusCondition(workload.Status.Conditions, kind)
		require.NotNil(t, condition, "%+v", workload.Status)
		assert.Equal(t, reason, condition.Reason)
	})
}

func (m team) awaitWait(job string, reason v1.WaitingReason, words string) *v1.AscendJob {
	m.t.Helper()
	return m.AwaitJob(job, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, reason, status.WaitingReason, status.WaitingFor)
		assert.Contains(t, status.WaitingFor, words)
	})
}

// awaitUse waits until Kueue itself counts a number of NPUs for the team.
func (m team) awaitUse(npus int) {
	m.t.Helper()
	const path = `jsonpath={.status.flavorsReservation[0].resources[?(@.name=="huawei.com/Ascend910")].total}`
	harness.Eventually(m.t, func(t *assert.CollectT) {
		assert.Equal(t, fmt.Sprint(npus), m.Try("", "get", "clusterqueue", m.Name, "-o", path).Stdout)
	})
}

// awaitEviction waits until an eviction has ended the job's last attempt, without a counted restart.
func (m team) awaitEviction(job, reason string) {
	m.t.Helper()
	m.AwaitJob(job, func(t *assert.CollectT, status v1.AscendJobStatus) {
		require.NotEmpty(t, status.Attempts)
		last := status.Attempts[len(status.Attempts)-1]
		assert.Equal(t, v1.CauseEvicted, last.Cause.Type)
		assert.Equal(t, reason, last.Cause.Reason)
		assert.Equal(t, v1.ActionRestartUncounted, last.Action)
		assert.Zero(t, status.Restarts)
	})
}

func (m team) assertOnlyWorkload(job string) {
	m.t.Helper()
	harness.Eventually(m.t, func(t *assert.CollectT) {
		for _, pod := range m.ListPods(t) {
			assert.NotEqual(t, job, pod.Labels[ascend.LabelJobName], pod.Name)
		}
		for _, group := range m.PodGroups(t) {
			assert.NotEqual(t, job, group.OwnerReferences[0].Name, group.Name)
		}
	})
}

func (m team) patch(kind, name, patch string, more ...string) {
	m.t.Helper()
	m.Kubectl(append([]string{"patch", kind, name, "--type=merge", "-p", patch}, more...)...)
}

// holdPod keeps a pod terminating after its deletion, until release is called.
func (m team) holdPod(name string) (release func()) {
	setFinalizers := func(list string) {
		patch := []byte(`{"metadata": {"finalizers": ` + list + `}}`)
		_, err := m.Pods.Patch(m.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(m.t, err)
	}
	setFinalizers(`["example.com/slow"]`)
	return func() { setFinalizers("null") }
}

func (m team) awaitTerminating(name string) {
	m.t.Helper()
	m.AwaitPod(name, func(t *assert.CollectT, pod *corev1.Pod) { assert.NotNil(t, pod.DeletionTimestamp) })
}

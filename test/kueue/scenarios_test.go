//go:build kueue && linux

package kueue

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var scenarios = map[string]func(*testing.T, *harness.Cluster){
	"two teams and a batch Job share a cohort": testCohort,
	"priorities":                              testPriorities,
	"restart, suspension and resize":          testQuotaFollowsTheJob,
	"a finished job":                          testFinishedJob,
	"a deleted job or Workload":               testDeletions,
	"deactivation and a stopped queue":        testDeactivation,
	"an admission check":                      testAdmissionCheck,
	"topology":                                testTopology,
	"another scheduler, in the default queue": testDefaultQueue,
	"what cannot be admitted":                 testBlocked,
}

const batchJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: batch, labels: {kueue.x-k8s.io/queue-name: training}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {huawei.com/Ascend910: 8}}}]
`

func testCohort(t *testing.T, cluster *harness.Cluster) {
	a := newTeam(t, cluster, 16, "cohortName: shared")
	b := newTeam(t, cluster, 16, "cohortName: shared")
	workload := a.run("borrower", 4, Policy(v1.FailurePolicy{MaxRestarts: new(int32(0))}))
	a.awaitUse(32)
	require.Len(t, workload.Spec.PodSets, 2)
	for _, pod := range a.AwaitPods(4) {
		assert.Equal(t, "huawei-Ascend910", pod.Spec.NodeSelector["accelerator"])
		assert.Contains(t, pod.Spec.Tolerations, corev1.Toleration{
			Key: "example.com/npus", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
		})
	}

	t.Log("A batch Job reclaims its team's quota. It gets it only when the last pod is gone.")
	release := a.holdPod("borrower-worker-2")
	b.Apply(batchJob)
	a.awaitEviction("borrower", "Preempted")
	a.awaitWait("borrower", v1.WaitingPodTerminating, "borrower-worker-2")
	assert.Empty(t, b.ListPods(t))
	release()
	batchPod := b.AwaitPods(1)[0].Name
	a.awaitUse(0)
	a.awaitWait("borrower", v1.WaitingKueueQuota, "insufficient unused quota")
	a.assertOnlyWorkload("borrower")

	t.Log("The job comes back when the Job ends, although it has no restart left.")
	b.Annotate(batchPod, map[string]string{simulator.AnnotationExitCode: "0"})
	job := a.AwaitReady("borrower", 4)
	assert.Nil(t, job.Spec.ReplicaSpecs[v1.ReplicaTypeWorker].Template.Spec.NodeSelector)
	assert.Equal(t, workload.UID, a.awaitCondition("borrower", kueueapi.PodsReady, "Started").UID)

	t.Log("In one queue, an urgent AscendJob preempts a batch Job.")
	a.Kubectl("delete", "acjob", "borrower")
	c := newTeam(t, cluster, 8)
	c.Apply(batchJob)
	c.AwaitPods(1)
	c.run("urgent", 1, Label(ascend.LabelKueuePriorityClass, "urgent"))
	assert.Equal(t, "true", c.Kubectl("get", "job", "batch", "-o=jsonpath={.spec.suspend}"))
	c.Kubectl("delete", "job", "batch") // Its Workload's finalizer would block the uninstall.
}

func testPriorities(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8)
	assert.Equal(t, kueueapi.Priority{}, m.run("plain", 1).Spec.Priority)
	byPods := m.run("by-pods", 1, Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "important" }))
	assert.EqualValues(t, 500, byPods.Spec.Value)
	m.awaitEviction("plain", "Preempted")

	m.Create(queued("by-label", 1, Label(ascend.LabelKueuePriorityClass, "spare")))
	m.awaitWait("by-label", v1.WaitingKueueQuota, "insufficient unused quota")
	m.Kubectl("label", "acjob", "by-label", "--overwrite", ascend.LabelKueuePriorityClass+"=urgent")
	m.AwaitReady("by-label", 1)
	m.awaitEviction("by-pods", "Preempted")

	t.Log("A running job that lowers its priority is preempted in turn.")
	m.Kubectl("label", "acjob", "by-label", "--overwrite", ascend.LabelKueuePriorityClass+"=spare")
	m.awaitEviction("by-label", "Preempted")
}

func testQuotaFollowsTheJob(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 24)
	repeatsVariable := Container(func(c *corev1.Container) {
		c.Env = []corev1.EnvVar{{Name: "A", Value: "a"}, {Name: "A", Value: "$(A):b"}}
	})
	first := m.run("job", 2, Policy(v1.FailurePolicy{}), Delivered(v1.RankTableDelivery{}), repeatsVariable)
	assert.NotEmpty(t, first.Spec.PodSets[0].Template.Spec.InitContainers, "the agent is counted")
	m.Create(queued("next", 2))
	m.awaitWait("next", v1.WaitingKueueQuota, "insufficient unused quota")
	m.assertOnlyWorkload("next")

	t.Log("A gang restart keeps the quota.")
	release := m.holdPod("job-master-0")
	m.Annotate("job-worker-0", map[string]string{simulator.AnnotationExitCode: "1"})
	m.awaitCondition("job", kueueapi.PodsReady, "WaitForRecovery")
	release()
	recovered := m.awaitCondition("job", kueueapi.PodsReady, "Recovered")
	assert.Equal(t, first.UID, recovered.UID)
	assert.Zero(t, recovered.Status.PastSeconds)
	m.assertOnlyWorkload("next")
	leave := m.Try("", "label", "acjob", "job", ascend.LabelKueueQueue+"-").Failed(t)
	assert.Contains(t, leave, "unless the job is suspended")

	t.Log("A suspension frees it, and a resize asks again.")
	m.Plugin("suspend", "job").Exits(0)
	m.AwaitReady("next", 2)
	m.Plugin("resume", "job").Exits(0)
	m.awaitWait("job", v1.WaitingKueueQuota, "insufficient unused quota")
	m.Kubectl("delete", "acjob", "next")
	m.AwaitReady("job", 2)
	m.Kubectl("scale", "acjob", "job", "--replicas=2")
	m.AwaitReady("job", 3)
	m.awaitUse(24)
	m.Kubectl("scale", "acjob", "job", "--replicas=3")
	m.awaitWait("job", v1.WaitingKueueBlocked, "maximum capacity")
	m.awaitUse(0)
	m.Kubectl("scale", "acjob", "job", "--replicas=0")
	m.AwaitReady("job", 1)
	m.awaitUse(8)

	t.Log("With a suspension, the job can leave Kueue.")
	m.patch("acjob", "job", `{"metadata": {"labels": {"`+ascend.LabelKueueQueue+`": null}},
		"spec": {"runPolicy": {"suspend": true}}}`)
	m.AwaitState("job", v1.JobSuspended)
	harness.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, m.workloads(t, "")) })
}

func testFinishedJob(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 16)
	m.run("fails", 2, Clean(v1.CleanPodPolicyNone))
	release := m.holdPod("fails-master-0")
	m.Annotate("fails-worker-0", map[string]string{simulator.AnnotationExitCode: "1"})
	m.awaitTerminating("fails-master-0")
	m.awaitUse(16)
	release()
	m.awaitUse(0)
	m.awaitCondition("fails", kueueapi.Finished, "Failed")
	assert.Equal(t, corev1.PodFailed, m.AwaitPod("fails-worker-0", nil).Status.Phase, "its log is kept")

	m.Create(queued("succeeds", 2, PodAnnotation(simulator.AnnotationExitCode, "0")))
	m.awaitCondition("succeeds", kueueapi.Finished, "Succeeded")
	for _, job := range []string{"fails", "succeeds"} {
		m.awaitWorkload(job, func(t *assert.CollectT, w *kueueapi.Workload) { assert.Empty(t, w.Finalizers) })
	}
}

func testDeletions(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8)
	first := m.run("job", 1)
	m.Kubectl("delete", "workload", first.Name, "--wait=false")
	m.awaitEviction("job", "WorkloadDeleted")
	m.AwaitReady("job", 1)
	assert.NotEqual(t, first.UID, m.awaitCondition("job", kueueapi.PodsReady, "Started").UID)

	for _, cascade := range []string{"background", "foreground"} {
		release := m.holdPod("job-master-0")
		m.Kubectl("delete", "acjob", "job", "--wait=false", "--cascade="+cascade)
		m.awaitTerminating("job-master-0")
		m.awaitWorkload("job", func(t *assert.CollectT, w *kueueapi.Workload) { assert.NotNil(t, w.DeletionTimestamp) })
		m.awaitUse(8)
		release()
		m.awaitUse(0)
		m.Kubectl("wait", "--for=delete", "acjob/job", "--timeout=2m")
		m.run("job", 1)
	}

	t.Log("A finalizer keeps a deleted job and its pods, but does not protect them from a preemption.")
	m.patch("acjob", "job", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	m.Kubectl("delete", "acjob", "job", "--wait=false")
	m.run("urgent", 1, Label(ascend.LabelKueuePriorityClass, "urgent"))
	m.patch("acjob", "job", `{"metadata": {"finalizers": null}}`)

	t.Log("Nothing keeps the namespace from going.")
	m.Kubectl("delete", "namespace", m.Name, "--timeout=2m")
	m.awaitUse(0)
}

func testDeletionDuringOutage(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8)
	m.run("job", 1)
	release := m.holdPod("job-master-0")
	m.Kubectl("delete", "acjob", "job", "--wait=false")
	m.awaitTerminating("job-master-0")
	m.awaitWorkload("job", func(t *assert.CollectT, w *kueueapi.Workload) { assert.NotNil(t, w.DeletionTimestamp) })
	cluster.WhileServerIsAway(t, release)()
	m.awaitUse(0)
}

func testDeactivation(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8)
	name := m.run("job", 1).Name
	m.patch("workload", name, `{"spec": {"active": false}}`)
	m.awaitEviction("job", "Deactivated")
	m.awaitWait("job", v1.WaitingKueueBlocked, name+" is deactivated")
	m.awaitUse(0)
	m.patch("workload", name, `{"spec": {"active": true}}`)
	m.AwaitReady("job", 1)

	m.patch("clusterqueue", m.Name, `{"spec": {"stopPolicy": "HoldAndDrain"}}`)
	m.awaitEviction("job", "ClusterQueueStopped")
	m.awaitWait("job", v1.WaitingKueueBlocked, "")
	m.patch("clusterqueue", m.Name, `{"spec": {"stopPolicy": "None"}}`)
	m.AwaitReady("job", 1)

	m.Kubectl("delete", "acjob", "job")
	m.Create(queued("limited", 1, Label(ascend.LabelKueueMaxSeconds, "1")))
	m.awaitWait("limited", v1.WaitingKueueBlocked, "exceeding the maximum execution time")
}

func testAdmissionCheck(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8, "admissionChecksStrategy: {admissionChecks: [{name: budget}]}")
	m.Apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: budget},
		spec: {controllerName: example.com/budget}}`)
	const common = `"message": "so says the budget", "lastTransitionTime": "2026-01-01T00:00:00Z"`
	m.patch("admissioncheck", "budget",
		`{"status": {"conditions": [{"type": "Active", "status": "True", "reason": "Active", `+common+`}]}}`,
		"--subresource=status")
	m.Create(queued("job", 1))
	answer := func(state string) {
		name := m.awaitCondition("job", kueueapi.QuotaReserved, "QuotaReserved").Name
		m.patch("workload", name, fmt.Sprintf(`{"status": {"admissionChecks": [{"name": "budget", "state": %q, %s,
			"podSetUpdates": [{"name": "master", "labels": {"paid": "yes"},
			"nodeSelector": {"kubernetes.io/os": "linux"}}]}]}}`, state, common), "--subresource=status")
	}

	m.awaitWait("job", v1.WaitingKueueCheck, "the admission check budget is Pending")
	m.assertOnlyWorkload("job")
	answer("Ready")
	m.AwaitReady("job", 1)
	pod := m.AwaitPod("job-master-0", nil)
	assert.Equal(t, "yes", pod.Labels["paid"])
	assert.Equal(t, "linux", pod.Spec.NodeSelector["kubernetes.io/os"])

	answer("Retry")
	m.awaitEviction("job", "AdmissionCheck")
	m.awaitWait("job", v1.WaitingKueueCheck, "the admission check budget is Pending")
	answer("Rejected")
	m.awaitWait("job", v1.WaitingKueueBlocked, "is deactivated")
	m.awaitUse(0)

	t.Log("A Workload that Kueue itself has deactivated can be activated again.")
	m.patch("workload", m.awaitCondition("job", kueueapi.Admitted, "NoReservation").Name, `{"spec": {"active": true}}`)
	m.awaitWait("job", v1.WaitingKueueCheck, "the admission check budget is Pending")
}

const topology = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: super-pods}
spec: {levels: [{nodeLabel: sandbox.mindxdl.gitee.com/super-pod}, {nodeLabel: kubernetes.io/hostname}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: with-topology}
spec:
  topologyName: super-pods
  nodeLabels: {sandbox.mindxdl.gitee.com/super-pod: "1"}
  tolerations: [{key: topology, operator: Exists, effect: NoSchedule}]
`

func testTopology(t *testing.T, cluster *harness.Cluster) {
	m := teamWithoutQueues(t, cluster.NewNamespace(t))
	m.Apply(topology)
	m.applyQueues("with-topology", 32)
	m.run("asks", 3, PodAnnotation(ascend.AnnotationKueueRequiredTopology, simulator.LabelSuperPod))
	m.run("implied", 1)
	for _, pod := range m.AwaitPods(4) {
		assert.Equal(t, pod.Spec.NodeName, pod.Spec.NodeSelector[corev1.LabelHostname], "Kueue has chosen the node")
	}

	t.Log("A job that cannot use its admission gives the quota back.")
	m.Kubectl("delete", "acjob", "asks")
	m.Create(queued("conflict", 2, Annotation("sp-block", "16")))
	blocked := m.awaitWait("conflict", v1.WaitingKueueBlocked, "is deactivated")
	assert.Contains(t, blocked.Status.WaitingFor, "cannot be used with the annotation sp-block")
	m.awaitUse(8)
}

// In a namespace with a LocalQueue named default, Kueue queues each pod whose owner it does not know.
func testDefaultQueue(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 16)
	m.Apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default},
		spec: {clusterQueue: ` + m.Name + `}}`)
	inTemplate := Replica(func(role *v1.ReplicaSpec) {
		role.Template.Labels = map[string]string{ascend.LabelKueueQueue: "default"}
	})
	m.run("job", 2, Scheduler(corev1.DefaultSchedulerName), Label(ascend.LabelKueueQueue, "default"), inTemplate)
	assert.Len(t, m.workloads(t, ""), 1)
	assert.Empty(t, m.PodGroups(t))
	for _, pod := range m.AwaitPods(2) {
		assert.NotContains(t, pod.Labels, ascend.LabelKueueQueue)
	}
}

func testBlocked(t *testing.T, cluster *harness.Cluster) {
	m := newTeam(t, cluster, 8)
	elsewhere := Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"accelerator": "other"} })
	for name, c := range map[string]struct {
		option Option
		words  string
	}{
		"class":    {Label(ascend.LabelKueuePriorityClass, "later"), `WorkloadPriorityClass "later" does not exist`},
		"large":    {Size(1, 8), "maximum capacity"},
		"resource": {Resource("huawei.com/Ascend310P", 1), "unavailable in ClusterQueue"},
		"selector": {elsewhere, "doesn't match node affinity"},
		"queue":    {Label(ascend.LabelKueueQueue, "typo"), `Kueue's queue "typo": Inadmissible`},
	} {
		m.Create(queued(name, 1, c.option))
		m.awaitWait(name, v1.WaitingKueueBlocked, c.words)
		assert.Contains(t, m.Plugin("why", name).Exits(3).Stdout.String(), "Waiting will not help")
	}
	assert.Empty(t, m.ListPods(t))

	m.Kubectl("label", "acjob", "queue", "--overwrite", ascend.LabelKueueQueue+"=training")
	m.AwaitReady("queue", 1)
	m.Apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: later}, value: 1}`)
	m.AwaitReady("class", 1)
}

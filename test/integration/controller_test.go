package integration

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func hasVersion(version string) func(*assert.CollectT, *corev1.Pod) {
	return func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, version, pod.Labels[ascend.LabelVersion]) }
}

func TestJobSucceeds(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Size(11, 2), PodAnnotation(simulator.AnnotationExitAfter, "1")))
	job := ns.AwaitState("j", v1.JobSucceeded)
	want := map[v1.ReplicaType]v1.ReplicaStatus{"Master": {Succeeded: 1}, "Worker": {Succeeded: 11}}
	assert.Equal(t, want, job.Status.ReplicaStatuses)

	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, ns.PodGroups(t))
		events := ns.Events(t)
		assert.True(t, slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "JobSucceeded" }))
		assert.LessOrEqual(t, len(events), 4, "events are for the job, not for each pod")
	})
	assert.Len(t, ns.ListPods(t), 12)
	assert.Len(t, ns.Services(t), 1)
}

func TestJobFails(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job())
	ns.AwaitReady("j", 3)
	ns.Annotate("j-worker-1", map[string]string{simulator.AnnotationExitCode: "3"})
	job := ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.EqualValues(t, 4, status.HeldNPUs)
	})
	assert.Equal(t, v1.JobFailed, job.Status.State)
	assert.Regexp(t, `^pod j-worker-1 failed on node-\d+: container ascend exited with code 3$`,
		job.Status.Conditions[2].Message)
}

func TestDeletedObjectsComeBack(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job())
	ns.AwaitReady("j", 3)
	first := ns.AwaitTable("j", "")

	ns.Kubectl("delete", "pod", "j-worker-0", "--wait=false")
	ns.AwaitPod("j-worker-0", hasVersion("1"))
	assert.EqualValues(t, 1, ns.AwaitReady("j", 3).Status.Restarts)
	assert.NotEqual(t, first.ResourceVersion, ns.AwaitTable("j", "").ResourceVersion)

	service := ns.Services(t)[0]
	ns.Kubectl("delete", "service", service.Name, "--wait=false")
	harness.Eventually(t, func(t *assert.CollectT) {
		services := ns.Services(t)
		require.Len(t, services, 1)
		assert.NotEqual(t, service.UID, services[0].UID)
		assert.Equal(t, service.Spec.ClusterIP, services[0].Spec.ClusterIP, "the pods were given this address")
	})
}

func TestJobSaysWhyVolcanoHoldsItBack(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Named("huge"), Size(999, 8)))
	// Volcano's event and phase come in either order.
	ns.AwaitJob("huge", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Contains(t, status.WaitingFor, "resource in cluster is overused")
		assert.Equal(t, "PodGroupPending", status.Conditions[0].Reason)
	})
	assert.Contains(t, ns.Kubectl("get", "acjob", "huge", "-o", "wide"), "Volcano: resource in cluster is overused")

	ns.Create(Job(Named("queued"), Scheduling(v1.SchedulingPolicy{Queue: ns.Name})))
	ns.AwaitWaitingFor("queued", `the queue "`+ns.Name+`" does not exist`)
	ns.Apply(`{"apiVersion":"scheduling.volcano.sh/v1beta1","kind":"Queue",` +
		`"metadata":{"name":"` + ns.Name + `"},"spec":{"capability":{"huawei.com/Ascend910":4}}}`)
	ns.AwaitWaitingFor("queued", "queue resource quota insufficient")
	assert.Empty(t, ns.ListPods(t))
	ns.Kubectl("patch", "queue", ns.Name, "--type=merge", "-p", `{"spec":{"capability":null}}`)
	ns.AwaitReady("queued", 3)

	ns.Create(Job(Named("misfit"), Size(0, 16)))
	ns.AwaitWaitingFor("misfit",
		"Volcano: 1/1 tasks in gang unschedulable: 0/64 nodes are available: 64 Insufficient huawei.com/Ascend910")
}

func TestMissingServiceAccountIsAwaited(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Pod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "trainer" })))
	ns.AwaitWaitingFor("j", `serviceaccount "trainer" not found`)
	ns.Kubectl("create", "serviceaccount", "trainer")
	ns.AwaitReady("j", 3)
}

func TestOthersObjectsAreNeitherTakenNorTouched(t *testing.T) {
	ns := manual(t)
	ns.Kubectl("create", "deployment", "j", "--image=example.com/web:1", "--replicas=0")
	ns.Kubectl("run", "j-worker-1", "--image=example.com/web:1",
		"--labels="+ascend.LabelJobName+"=j,"+ascend.LabelOperatorName+"="+ascend.OperatorName)
	stranger := ns.AwaitPod("j-worker-1", nil)

	ns.Admit(Job())
	ns.AwaitWaitingFor("j", `"j-worker-1" already exists, and belongs to something other than this job`)
	assert.Equal(t, stranger.ResourceVersion, ns.AwaitPod("j-worker-1", nil).ResourceVersion)
	ns.DeletePod("j-worker-1")
	ns.AwaitPod("j-worker-1", hasVersion("0"))
}

func TestDeadlineAndTTLNeedNoOtherEvent(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Named("late"), Deadline(2)))
	assert.Contains(t, ns.AwaitState("late", v1.JobFailed).Status.Conditions[1].Message, "deadline of 2 seconds")
	ns.AwaitPods(0)

	ns.Admit(Job(Size(0, 1), TTL(2)))
	ns.RunPods(1)
	ns.Exit("j-master-0", 0)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), err)
	})
	ns.AwaitPods(0)
}

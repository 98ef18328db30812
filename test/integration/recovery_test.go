package integration

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	whycmd "github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// awaitAttempt waits until an attempt runs with a number of pods, all of that attempt.
func awaitAttempt(t *testing.T, ns *harness.Namespace, attempt, pods int32) *v1.AscendJob {
	t.Helper()
	job := ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, []int32{attempt, pods}, []int32{status.Attempt, status.ReadyPods}, "%+v", status)
		assert.Equal(t, v1.JobRunning, status.State)
		assert.Empty(t, status.WaitingFor)
	})
	for _, pod := range ns.AwaitPods(int(pods)) {
		assert.Equal(t, attempt, ascend.Version(&pod), pod.Name)
	}
	return job
}

func TestGangRestartIsRecordedAndExplained(t *testing.T) {
	ns := manual(t)
	node := ns.Name + "-node"
	_, err := ns.Kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ascend.DeviceHealthPrefix + node},
		Data: map[string]string{
			"DeviceInfoCfg": `{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Unhealthy":"Ascend910-3"}}}`,
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		ns.Cluster.Kubectl(context.Background(), "", "-n", ascend.DeviceHealthNamespace,
			"delete", "configmap", ascend.DeviceHealthPrefix+node)
	})
	run := func() {
		for i, pod := range ns.AwaitPods(3) {
			place := Place(&pod, i)
			if i == 1 {
				place.Node = node
			}
			ns.RunPod(pod.Name, place)
		}
	}
	ns.Admit(Job(Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](1)})))
	run()
	group := ns.PodGroups(t)[0].UID

	ns.ExitAt("j-master-0", 1, time.Now().Add(-time.Minute))
	ns.AwaitState("j", v1.JobRestarting)
	// A pod that has already ended when it is deleted would be removed at once.
	ns.AwaitPod("j-worker-0", func(t *assert.CollectT, pod *corev1.Pod) { assert.NotNil(t, pod.DeletionTimestamp) })
	ns.ExitAt("j-worker-0", 137, time.Now().Add(-2*time.Minute))
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, "j-worker-0", status.Attempts[0].Cause.Pod)
	})
	ns.DeletePod("j-worker-0")
	job := ns.AwaitWaitingFor("j", "pod j-worker-1 is terminating on node-2")
	assert.EqualValues(t, 1, job.Status.Restarts)
	require.Len(t, job.Status.Attempts[0].Cause.Faults, 1)
	assert.Contains(t, job.Status.Attempts[0].Cause.Faults[0], "Ascend910-3 on "+node)
	assert.Len(t, ns.ListPods(t), 1, "no pod is created while an old one is there")
	ns.AwaitTable("j", ranktable.ReasonPodMissing)
	restarting := ns.Plugin("why", "j", "-o", "json").Exits(3)
	assert.Equal(t, whycmd.CauseRestarting, harness.Result[whycmd.Explanation](restarting).Cause)

	ns.Kubectl("patch", "acjob", "j", "--type=merge", "-p",
		`{"spec":{"failurePolicy":{"terminationTimeoutSeconds":1}}}`)
	run()
	awaitAttempt(t, ns, 1, 3)
	assert.Equal(t, group, ns.PodGroups(t)[0].UID)
	ns.ExitAt("j-worker-0", 1, time.Now())
	ns.AwaitState("j", v1.JobFailed)
	why := ns.Plugin("why", "j").Exits(1).Stdout.String()
	assert.Contains(t, why, "Restart: pod j-worker-0 failed on "+node+": container ascend exited with code 137")
	assert.Contains(t, why, "reported at the time: Ascend910-3")
	assert.Contains(t, why, "failure that began on "+node)
}

func TestEvictionAndDeletionCostNoRestart(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)})))
	awaitAttempt(t, ns, 0, 3)
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "j-worker-0"}}
	require.NoError(t, ns.Pods.EvictV1(t.Context(), eviction))
	awaitAttempt(t, ns, 1, 3)
	node := ns.AwaitPod("j-worker-1", nil).Spec.NodeName
	ns.DeletePod("j-worker-1")
	status := awaitAttempt(t, ns, 2, 3).Status
	assert.Zero(t, status.Restarts)
	assert.Equal(t, "EvictionByEvictionAPI", status.Attempts[0].Cause.Reason)
	assert.Equal(t, []string{"j-worker-1", node}, []string{status.Attempts[1].Cause.Pod, status.Attempts[1].Cause.Node})
}

func TestSuspendResumeAndRestart(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Suspended(true), Scheduling(v1.SchedulingPolicy{Queue: "absent"})))
	ns.Kubectl("wait", "--for=condition=Suspended", "acjob/j", "--timeout=2m")
	assert.Empty(t, ns.PodGroups(t))
	assert.Contains(t, ns.Plugin("restart", "j").Exits(2).Stderr.String(), "resume it instead")
	ns.Kubectl("patch", "acjob", "j", "-p",
		`{"spec":{"runPolicy":{"suspend":false,"schedulingPolicy":{"queue":"default"}}}}`)
	awaitAttempt(t, ns, 0, 3)

	const placement = `{"spec":{"runPolicy":{"schedulingPolicy":{"priorityClass":"high"}},
"replicaSpecs":{"Worker":{"template":{"spec":{"nodeSelector":{"host-arch":"huawei-arm"},
		"tolerations":[{"key":"spot"}]}}}}}}`
	assert.Contains(t, ns.Try("", "patch", "acjob", "j", "-p", placement).Failed(t), "set spec.runPolicy.suspend first")
	assert.Equal(t, "ascendjob.mindxdl.gitee.com/j suspended\n", ns.Plugin("suspend", "j").Exits(0).Stdout.String())
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, ns.ListPods(t))
		assert.Empty(t, ns.PodGroups(t))
	})
	assert.Contains(t, ns.Plugin("why", "j").Exits(3).Stdout.String(), "j is suspended")
	ns.Kubectl("patch", "acjob", "j", "-p", placement)
	hostnamePatch := `{"spec":{"replicaSpecs":{"Worker":{"template":{"spec":{"hostname":"x"}}}}}}`
	assert.Contains(t, ns.Try("", "patch", "acjob", "j", "-p", hostnamePatch).Failed(t), "delete the job")
	ns.Plugin("resume", "j").Exits(0)
	awaitAttempt(t, ns, 1, 3)
	assert.Equal(t, "huawei-arm", ns.AwaitPod("j-worker-0", nil).Spec.NodeSelector["host-arch"])
	assert.Equal(t, "high", ns.PodGroups(t)[0].Spec.PriorityClassName)

	ns.Plugin("restart", "j").Exits(0)
	assert.Zero(t, awaitAttempt(t, ns, 2, 3).Status.Restarts)
}

func TestScale(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Size(1, 2), Annotation("sp-block", "4"), Annotation(ascend.AnnotationSchedulePolicy, "chip8-node8")))
	awaitAttempt(t, ns, 0, 2)
	group := ns.PodGroups(t)[0].UID
	ns.Kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.NoError(t, ns.Try("", "--as=editor", "scale", "acjob/j", "--current-replicas=1", "--replicas=3").Err)
	})
	status := awaitAttempt(t, ns, 1, 4).Status
	assert.Equal(t, []int32{3, 0, 8}, []int32{*status.Workers, status.Restarts, status.RankTable.Ranks})
	for _, pod := range ns.ListPods(t) {
		assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "WORLD_SIZE", Value: "8"})
	}
	resized := ns.PodGroups(t)[0]
	assert.Equal(t, group, resized.UID)
	assert.Equal(t, map[string]int32{"master": 1, "worker": 3}, resized.Spec.MinTaskMember)
	assert.Equal(t, "8", ptr.To((*resized.Spec.MinResources)[ascend.Resource910]).String())

	var scale autoscalingv1.Scale
	printed := ns.Kubectl("get", "acjob", "j", "--subresource=scale", "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(printed), &scale))
	assert.Equal(t, []int32{3, 3}, []int32{scale.Spec.Replicas, scale.Status.Replicas})
	assert.Len(t, strings.Fields(ns.Kubectl("get", "pods", "-o", "name", "-l", scale.Status.Selector)), 3)

	rejection := func(job, replicas string) string {
		return ns.Try("", "scale", "acjob/"+job, "--replicas="+replicas).Failed(t)
	}
	assert.Contains(t, rejection("j", "2"),
		"6 NPUs are not a multiple of the sp-block, 4; the next smaller size is 1; the next larger size is 3")
	assert.Contains(t, rejection("j", "20001"), "must be between 0 and 20000")
	ownResources := Scheduling(v1.SchedulingPolicy{MinResources: &corev1.ResourceList{"cpu": resource.MustParse("1")}})
	ns.Create(Job(Named("own"), Suspended(true), ownResources))
	assert.Contains(t, rejection("own", "3"), "minResources")
	ns.Create(Job(Named("least"), Suspended(true), Elastic(2, 60)))
	assert.Contains(t, rejection("least", "1"), "spec.elastic.minWorkers")

	ns.Kubectl("patch", "acjob", "j", "--subresource=scale", "-p", `{"spec":{"replicas":1}}`)
	awaitAttempt(t, ns, 2, 2)
}

func TestElasticJobShrinksAndGrowsBack(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--nodes", "4").Namespace(t, "default")
	ns.Create(Job(Size(3, 8), Elastic(1, 2), Policy(v1.FailurePolicy{TerminationTimeoutSeconds: ptr.To[int32](1)})))
	awaitAttempt(t, ns, 0, 4)
	awaitSize := func(workers int32) *v1.AscendJob {
		return ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.Equal(t, []int32{workers, 3, workers + 1},
				[]int32{*status.Workers, *status.DesiredWorkers, status.ReadyPods}, "%+v", status)
			assert.EqualValues(t, 8*(workers+1), status.RankTable.Ranks)
		})
	}
	node := ns.AwaitPod("j-worker-1", nil).Spec.NodeName
	ns.Kubectl("annotate", "node", node, simulator.AnnotationFault+"="+simulator.FaultLost)
	shrunk := awaitSize(2)
	assert.Equal(t, v1.CauseNodeLost, shrunk.Status.Attempts[0].Cause.Type)

	t.Log("The node is back, and Volcano counts it, but it takes no pod of the job.")
	ns.Kubectl("taint", "node", node, "repair=true:NoSchedule")
	ns.Kubectl("annotate", "node", node, simulator.AnnotationFault+"-")
	for _, probing := range []bool{true, false, true} {
		harness.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, probing, len(ns.ListPods(t)) == 4) })
	}
	assert.Equal(t, shrunk.Status.GangGeneration, awaitSize(2).Status.GangGeneration)

	ns.Kubectl("taint", "node", node, "repair-")
	assert.Zero(t, awaitSize(3).Status.Restarts)
	ns.AwaitPods(4)
	harness.Eventually(t, func(t *assert.CollectT) { assert.Len(t, ns.PodGroups(t), 1) })
}

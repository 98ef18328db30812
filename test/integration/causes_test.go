package integration

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	whycmd "github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestASucceededPodThatIsDeletedDoesNotRunAgain(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Policy(v1.FailurePolicy{})))
	ns.RunPods(3)
	ns.AwaitReady("j", 3)
	ns.Exit("j-worker-0", 0)
	ns.DeletePod("j-worker-0")
	harness.Eventually(t, func(t *assert.CollectT) { assert.EqualValues(t, 2, ns.PodGroups(t)[0].Spec.MinMember) })

	ns.Exit("j-master-0", 0)
	ns.AwaitWaitingFor("j", "the leader j-master-0 has succeeded")
	assert.Equal(t, whycmd.CauseHeld, why(ns, exitUndecided, "j").Cause)
	ns.Exit("j-worker-1", 0)
	status := ns.AwaitState("j", v1.JobSucceeded).Status
	assert.Zero(t, status.Attempt)
	assert.EqualValues(t, 2, status.ReplicaStatuses["Worker"].Succeeded)
}

func TestAJobEndsWithItsLeader(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Policy(v1.FailurePolicy{})))
	ns.RunPods(3)
	ns.AwaitReady("j", 3)
	ns.Exit("j-master-0", 0)
	ns.AwaitWaitingFor("j", "the leader j-master-0 has succeeded")
	assert.Contains(t, why(ns, exitUndecided, "j").Advice, "spec.successPolicy Leader")

	ns.Kubectl("patch", "acjob", "j", "--type=merge", "-p", `{"spec":{"successPolicy":"Leader"}}`)
	assert.Zero(t, ns.AwaitState("j", v1.JobSucceeded).Status.Attempt)
	harness.Eventually(t, func(t *assert.CollectT) {
		gracePeriods := map[string]int64{}
		for _, pod := range ns.ListPods(t) {
			gracePeriods[pod.Name] = ptr.Deref(pod.DeletionGracePeriodSeconds, -1)
		}
		assert.Equal(t, map[string]int64{"j-master-0": -1, "j-worker-0": 5, "j-worker-1": 5}, gracePeriods)
	})
}

func TestAFalseConditionIsNoState(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job())
	ns.RunPods(3)
	ns.AwaitReady("j", 3)
	state := ns.Kubectl("patch", "acjob", "j", "--subresource=status", "--type=json", "-o", "jsonpath={.status.state}",
		"-p", `[{"op":"add","path":"/status/conditions/-","value":{"type":"Failed","status":"False"}}]`)
	assert.Equal(t, "Running", state)
	ns.Plugin("why", "j").Exits(0)
	for _, pod := range []string{"j-master-0", "j-worker-0", "j-worker-1"} {
		ns.Exit(pod, 0)
	}
	ns.AwaitState("j", v1.JobSucceeded)
}

func TestTwoJobsTakeTurnsUnderAQuota(t *testing.T) {
	oneCPU := Container(func(c *corev1.Container) { c.Resources.Requests["cpu"] = resource.MustParse("1") })
	for _, hard := range []string{"requests.huawei.com/Ascend910=16", "requests.cpu=4"} {
		t.Run(hard, func(t *testing.T) {
			ns := simulated(t)
			ns.Kubectl("create", "quota", "q", "--hard="+hard)
			ns.Kubectl("wait", "quota/q", "--for=jsonpath={.status.used}", "--timeout=2m")
			// Both are admitted at the same moment, when their queue appears.
			queue := Scheduling(v1.SchedulingPolicy{Queue: ns.Name})
			for _, name := range []string{"a", "b"} {
				noRestarts := Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)})
				ns.Create(Job(Named(name), Size(3, 4), oneCPU, queue, noRestarts))
			}
			ns.Apply(`{"apiVersion":"scheduling.volcano.sh/v1beta1","kind":"Queue",` +
				`"metadata":{"name":"` + ns.Name + `"},"spec":{"weight":1}}`)

			var first string
			harness.Eventually(t, func(t *assert.CollectT) {
				pods := ns.ListPods(t)
				require.Len(t, pods, 4)
				first = pods[0].Labels["job-name"]
				for _, pod := range pods {
					assert.Equal(t, []string{first, "Running"},
						[]string{pod.Labels["job-name"], string(pod.Status.Phase)})
				}
			})
			second := map[string]string{"a": "b", "b": "a"}[first]
			ns.AwaitWaitingFor(second, "exceeded quota: q")
			ns.Kubectl("annotate", "pods", "-l", "job-name="+first, simulator.AnnotationExitCode+"=0")
			ns.AwaitState(first, v1.JobSucceeded)
			assert.Empty(t, ns.AwaitReady(second, 4).Status.Attempts)
		})
	}
}

// This has a cluster of its own, because it freezes the server.
func TestAnOutageOfOursIsNotChargedToAJob(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--simulate", "none").Namespace(t, "default")
	ns.Admit(Job(Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0), StartTimeoutSeconds: ptr.To[int32](3600)})))
	ns.AwaitPods(3)
	admitted := ns.AwaitWaitingFor("j", "has no node").Status.AttemptStartTime.Time

	const timeout = 8 * time.Second
	server := ns.ServerPID(t)
	require.NoError(t, syscall.Kill(server, syscall.SIGSTOP))
	frozen := time.Now()
	harness.Eventually(t, func(t *assert.CollectT) { assert.Greater(t, time.Since(frozen), timeout) })
	back := time.Now().Truncate(time.Second)
	require.NoError(t, syscall.Kill(server, syscall.SIGCONT))
	harness.Eventually(t, func(t *assert.CollectT) {
		patch := `{"spec":{"failurePolicy":{"startTimeoutSeconds":8}}}`
		assert.NoError(t, ns.Try("", "patch", "acjob", "j", "--type=merge", "-p", patch).Err)
	})

	attempt := ns.AwaitState("j", v1.JobFailed).Status.Attempts[0]
	assert.Equal(t, admitted, attempt.StartTime.Time)
	assert.False(t, attempt.EndTime.Time.Before(back.Add(timeout)),
		"ended at %v, though the server was back only at %v", attempt.EndTime, back)
}

func TestAResizeWarnsThatClusterDKeepsTheOldSize(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Annotation("recover-strategy", "recover")))
	ns.AwaitPods(3)
	assert.Contains(t, ns.Try("", "scale", "acjob/j", "--replicas=3").Stderr, "restart ClusterD")
	harness.Eventually(t, func(t *assert.CollectT) {
		var reasons []string
		for _, event := range ns.Events(t) {
			reasons = append(reasons, event.Reason)
		}
		assert.Contains(t, reasons, "ClusterDSizeStale")
	})
}

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// test/neighbours shows what schedulers do with such pods.
func TestOnlyTheWaitingPodIsReplacedWhenANodeIsNoLongerAvoided(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Policy(v1.FailurePolicy{RestartScope: v1.RestartScopePod, AvoidNodeAfter: new(int32(1))})))
	ns.RunPods(3)
	awaitAttempt(t, ns, 0, 3)
	peer := ns.AwaitPod("j-worker-1", nil)

	ns.ExitAt("j-worker-0", 1, time.Now())
	job := ns.AwaitWaitingFor("j", "the job avoids node-1")
	assert.Equal(t, []string{"node-1"}, job.Status.AvoidedNodes)
	assert.NotNil(t, ns.AwaitPod("j-worker-0", nil).Spec.Affinity)
	assert.Contains(t, ns.Plugin("why", "j").Exits(3).Stdout.String(), "New pods of the job keep off node-1")

	ns.Kubectl("patch", "acjob", "j", "--type=merge", "-p", `{"spec":{"failurePolicy":{"avoidNodeAfter":0}}}`)
	pod := ns.AwaitPod("j-worker-0", func(t *assert.CollectT, pod *corev1.Pod) { assert.Nil(t, pod.Spec.Affinity) })
	ns.RunPod(pod.Name, Place(pod, 1))
	job = ns.AwaitReady("j", 3)
	assert.Len(t, job.Status.Attempts, 1)
	assert.Equal(t, peer.UID, ns.AwaitPod("j-worker-1", nil).UID)
}

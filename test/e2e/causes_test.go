//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var noCountedRestart = Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)})

// The Master never becomes ready, and the Worker finds it by a variable of the user's own.
func workersReachAnUnreadyMaster(t *testing.T, ns *harness.Namespace) {
	neverReady := Container(func(c *corev1.Container) {
		fail := &corev1.ExecAction{Command: []string{"/busybox", "false"}}
		c.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: fail}}
	}, "Master")
	const script = `if [ $RANK = 0 ]; then echo hello | nc -l -p $MASTER_PORT; ` +
		`else until nc -w 2 $LEADER | grep hello; do sleep 1; done; fi`
	ns.Create(Job(Size(1, 1), shell(script), neverReady, Env("LEADER", "$(MASTER_ADDR) $(MASTER_PORT)")))
	ns.AwaitState("j", v1.JobSucceeded)
}

func aPodThatSavesHasNotSucceeded(t *testing.T, ns *harness.Namespace) {
	ns.Create(Job(Size(0, 1), Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0), RestartScope: v1.RestartScopePod}),
		shell(`trap 'sleep 2; exit 0' TERM; echo trapped; while :; do sleep 1; done`),
		Pod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = ptr.To[int64](60) })))
	awaitAttempt := func(number int32) v1.AscendJobStatus {
		job := ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.Equal(t, v1.JobRunning, status.State)
			assert.Equal(t, number, status.Attempt)
		})
		harness.Eventually(t, func(t *assert.CollectT) {
			assert.Contains(t, ns.Try("", "logs", "j-master-0").Stdout, "trapped")
		})
		return job.Status
	}
	awaitAttempt(0)
	ns.Kubectl("delete", "pod", "j-master-0", "--wait=false")
	awaitAttempt(1)
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}}
	require.NoError(t, ns.Pods.EvictV1(t.Context(), eviction))
	attempts := awaitAttempt(2).Attempts
	assert.Equal(t, v1.CausePodDeleted, attempts[0].Cause.Type)
	assert.Equal(t, v1.CausePodDisrupted, attempts[1].Cause.Type)
}

// The pod names its node, so only the kubelet looks at its selector.
func aRejectedPodIsNotCounted(t *testing.T, ns *harness.Namespace) {
	wrongNode := Pod(func(pod *corev1.PodSpec) {
		pod.NodeName = "node"
		pod.NodeSelector = map[string]string{"absent": "true"}
	})
	ns.Create(Job(Size(0, 1), shell("true"), noCountedRestart, Scheduler(corev1.DefaultSchedulerName), wrongNode))
	status := ns.AwaitWaitingFor("j", "back-off").Status
	assert.Zero(t, status.Restarts)
	assert.Equal(t, v1.CausePodDisrupted, status.Attempts[0].Cause.Type)
	assert.Equal(t, "NodeAffinity", status.Attempts[0].Cause.Reason)
}

func anOverfilledVolumeIsThePodsOwnFault(t *testing.T, ns *harness.Namespace) {
	smallVolume := Pod(func(pod *corev1.PodSpec) {
		limited := &corev1.EmptyDirVolumeSource{SizeLimit: ptr.To(resource.MustParse("1Mi"))}
		pod.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: limited}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	})
	overfill := shell("dd if=/dev/zero of=/scratch/file bs=1M count=8; sleep 3600")
	ns.Create(Job(Size(0, 1), overfill, noCountedRestart, smallVolume))
	cause := ns.AwaitState("j", v1.JobFailed).Status.Attempts[0].Cause
	assert.Equal(t, v1.CausePodFailed, cause.Type)
	assert.Equal(t, "Evicted", cause.Reason)
}

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// runOnKubelet starts a job of two pods whose logs a kubelet serves.
func runOnKubelet(t *testing.T, n *harness.Namespace, options ...fixture.Option) (*v1.AscendJob, *logKubelet) {
	kubelet := startKubelet(t, n)
	n.Admit(fixture.Job(append([]fixture.Option{fixture.Size(1, 2)}, options...)...))
	for i, pod := range []string{"j-master-0", "j-worker-0"} {
		kubelet.write(pod, "the log of "+pod+"\n")
		kubelet.run(pod, i+1)
	}
	return n.AwaitState("j", v1.JobRunning), kubelet
}

// awaitReplacement waits until a failed pod has been deleted and created again.
func awaitReplacement(n *harness.Namespace, name string) {
	n.AwaitPod(name, func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, pod.Spec.NodeName) })
}

func awaitEvidenceEvent(t *testing.T, n *harness.Namespace, words string) {
	harness.Eventually(t, func(t *assert.CollectT) {
		var messages string
		for _, event := range n.Events(t) {
			if event.Reason == archive.ReasonNotKept {
				messages += event.Message + "\n"
			}
		}
		assert.Contains(t, messages, words)
	})
}

func TestEvidenceOutlivesTheRestartButNotTheJob(t *testing.T) {
	n := manual(t)
	job, kubelet := runOnKubelet(t, n, fixture.Restart(v1.RestartPolicyExitCode))
	var log, want string
	for line := range 300 {
		log += fmt.Sprintln("line", line)
		if line >= 100 {
			want += fmt.Sprintln("[j-worker-0] line", line)
		}
	}
	kubelet.write("j-worker-0", log)
	before := n.Plugin("ranktable", "j", "--rank=3").Exits(exitYes).Stdout.String()
	assert.Contains(t, n.Plugin("logs", "j", "--attempt=0").Exits(exitUndecided).Stderr.String(), "has not ended")

	n.Exit("j-worker-0", 137)
	awaitReplacement(n, "j-worker-0")
	kubelet.write("j-worker-0", "the next attempt\n")
	kubelet.run("j-worker-0", 9)

	assert.Equal(t, want, n.Plugin("logs", "j", "--attempt=0").Exits(exitYes).Stdout.String())
	assert.Equal(t, "[j-worker-0] line 299\n",
		n.Plugin("logs", "j", "--attempt=0", "--tail=1").Exits(exitYes).Stdout.String())
	assert.Equal(t, before, n.Plugin("ranktable", "j", "--rank=3", "--attempt=0").Exits(exitYes).Stdout.String())
	assert.NotEqual(t, before, n.Plugin("ranktable", "j", "--rank=3").Exits(exitYes).Stdout.String())
	assert.Contains(t, n.Plugin("logs", "j", "--attempt=7").Exits(exitUndecided).Stderr.String(), "no attempt 7")
	assert.Contains(t, n.Plugin("ranktable", "j", "--attempt=0").Exits(exitError).Stderr.String(), "needs --rank")

	n.Kubectl("delete", "acjob", "j")
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := n.Kube.CoreV1().ConfigMaps(n.Name).Get(t.Context(), archive.Name(job), metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), "%v", err)
	})
}

func TestEvidenceOutlivesTheCleanUpOfAFailedJob(t *testing.T) {
	n := manual(t)
	runOnKubelet(t, n, fixture.Clean(v1.CleanPodPolicyAll),
		fixture.Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](0)}))
	n.Exit("j-worker-0", 3)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := n.Pods.Get(t.Context(), "j-worker-0", metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), "%v", err)
	})

	answer := why(n, exitNo, "j")
	require.NotNil(t, answer.Pod)
	assert.Equal(t, []string{"the log of j-worker-0"}, answer.Pod.Log)
	assert.Contains(t, strings.Join(answer.Details, "\n"), "`kubectl acjob logs j --attempt 0`")
	assert.Contains(t, n.Plugin("logs", "j", "--rank=2").Exits(exitUndecided).Stderr.String(), "--attempt 0")
	assert.Contains(t, n.Kubectl("get", "acjob", "-o", "wide"), "container ascend exited with code 3")
}

func TestEvidenceFollowsACorrectedCause(t *testing.T) {
	n := manual(t)
	job, _ := runOnKubelet(t, n)
	n.ExitAt("j-master-0", 1, time.Now())
	awaitLog := func(pod string) {
		harness.Eventually(t, func(ct *assert.CollectT) {
			entry := n.Try("", "get", "configmap", archive.Name(job), "-o", `jsonpath={.data.0\.json}`)
			assert.Contains(ct, entry.Stdout, pod)
		})
		assert.Equal(t, "["+pod+"] the log of "+pod+"\n",
			n.Plugin("logs", "j", "--attempt=0").Exits(exitYes).Stdout.String())
	}
	awaitLog("j-master-0")
	n.ExitAt("j-worker-0", 1, time.Now().Add(-time.Minute))
	awaitLog("j-worker-0")
}

func TestThePluginFollowsRestartsInPlaceAndAHang(t *testing.T) {
	n := manual(t)
	kubelet := startKubelet(t, n)
	n.Admit(fixture.Job(fixture.Supervised(v1.Supervisor{}), inPlace))
	for i, pod := range supervisedPods {
		place := fixture.Place(n.AwaitPod(pod, nil), i)
		place.Node = addNode(t, n, pod, kubelet.port)
		kubelet.write(pod, "the log of "+pod+"\n")
		n.RunPod(pod, place)
	}
	job := supervise(t, n)
	waiting := n.Plugin("wait", "j")
	waiting.Stderr.Await(t, " of 100000")
	requireLog := func(attempt, pod string) {
		harness.Eventually(t, func(ct *assert.CollectT) {
			kept := n.Try("", "get", "configmaps", "-l", archive.Label, "-o", "jsonpath={.items[*].data}")
			assert.Contains(ct, kept.Stdout, attempt+".json")
		})
		require.Equal(t, "["+pod+"] the log of "+pod+"\n",
			n.Plugin("logs", "j", "--attempt", attempt).Exits(exitYes).Stdout.String())
	}
	started := job.requireRestartInPlace(func() {}).AttemptStartTime
	requireLog("0", "j-worker-0")
	assert.Contains(t, n.Plugin("why", "j").Exits(exitYes).Stdout.String(), "Restart in place: pod j-worker-0")

	job.touch("freeze.j-worker-1.1")
	n.Kubectl("patch", "ascendjob", "j", "--type=merge", "-p", `{"spec":{"supervisor":{"hangSeconds":2}}}`)
	n.AwaitWaitingFor("j", "the suspect is pod j-worker-1")
	waiting.Stderr.Await(t, "hung since ")
	answer := why(n, exitUndecided, "j")
	assert.EqualValues(t, "Hung", answer.Cause)
	require.NotNil(t, answer.Pod)
	assert.Equal(t, []string{"the log of j-worker-1"}, answer.Pod.Log)
	assert.Regexp(t, `\d+/100000 +Hung\n`, n.Kubectl("get", "acjob"))

	n.Plugin("restart", "j").Exits(exitYes)
	n.AwaitPod("j-master-0", func(t *assert.CollectT, pod *corev1.Pod) { assert.NotNil(t, pod.DeletionTimestamp) })
	requireLog("1", "j-worker-1")
	kubelet.mu.Lock()
	defer kubelet.mu.Unlock()
	since, err := time.Parse(time.RFC3339, kubelet.sinceTime)
	require.NoError(t, err)
	assert.WithinRange(t, since, started.Time, started.Add(2*time.Second))
	n.Kubectl("delete", "acjob", "j")
	waiting.Exits(exitNo)
}

func TestNoFailureOfEvidenceBlocksARestart(t *testing.T) {
	crash := func(n *harness.Namespace) {
		n.Exit("j-worker-0", 137)
		awaitReplacement(n, "j-worker-0")
	}
	t.Run("a kubelet that does not answer", func(t *testing.T) {
		n := manual(t)
		_, kubelet := runOnKubelet(t, n, fixture.Restart(v1.RestartPolicyExitCode))
		kubelet.mu.Lock()
		kubelet.together = 2
		kubelet.mu.Unlock()
		crash(n)

		// A second request lets the kubelet answer the first. By then, the name is that of another pod.
		n.Kubectl("logs", "j-master-0")
		awaitEvidenceEvent(t, n, "reading the log of pod j-worker-0")
		assert.Contains(t, n.Plugin("logs", "j", "--attempt=0").Exits(exitUndecided).Stderr.String(), "has no log")
		assert.Contains(t, n.Plugin("ranktable", "j", "--rank=3", "--attempt=0").Exits(exitYes).Stdout.String(),
			kubelet.node)
	})
	t.Run("a webhook that hangs", func(t *testing.T) {
		n := manual(t)
		runOnKubelet(t, n, fixture.Restart(v1.RestartPolicyExitCode))
		webhook := n.Hang(registrationv1.Create, "configmaps")
		crash(n)
		require.NoError(t, webhook.AwaitRequests(t.Context(), 1))
		assert.Contains(t, n.Plugin("logs", "j", "--attempt=0").Exits(exitUndecided).Stderr.String(), "no evidence")
	})
	t.Run("a quota", func(t *testing.T) {
		n := manual(t)
		n.Kubectl("create", "quota", "q", "--hard=configmaps=0")
		runOnKubelet(t, n, fixture.Restart(v1.RestartPolicyExitCode))
		crash(n)
		awaitEvidenceEvent(t, n, "quota")
		assert.Contains(t, n.Plugin("logs", "j", "--attempt=0").Exits(exitUndecided).Stderr.String(), "quota")
	})
	t.Run("a ConfigMap of someone else", func(t *testing.T) {
		n := manual(t)
		job, _ := runOnKubelet(t, n, fixture.Restart(v1.RestartPolicyExitCode))
		n.Kubectl("create", "configmap", archive.Name(job), "--from-literal=mine=yes")
		crash(n)
		awaitEvidenceEvent(t, n, "does not belong to the job")
		assert.Contains(t, n.Plugin("logs", "j", "--attempt=0").Exits(exitError).Stderr.String(), "does not belong")
		assert.JSONEq(t, `{"mine":"yes"}`, n.Kubectl("get", "configmap", archive.Name(job), "-o=jsonpath={.data}"))
	})
}

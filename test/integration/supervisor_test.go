package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// trainer prints steps on the last rank only. It obeys files in $SHARED, whose names have the pod or the attempt.
const trainer = `
cd "$SHARED"
me=$POD.$ASCENDJOB_ATTEMPT
touch "started.$me"
step=0
until [ -e finish ] || [ ! -d "$SHARED" ]; do
  if [ -e "crash.$me" ]; then printf 'out of \033[31mluck\n'; exit 7; fi
  if [ -e "freeze.$me" ]; then kill -STOP $$; fi
  if [ -e "save.$POD" ]; then head -c 65536 /dev/zero >"checkpoint.$POD"; fi
  if [ "$POD" = j-worker-1 ] && [ ! -e "stall.$ASCENDJOB_ATTEMPT" ]; then
    step=$((step + 1))
    echo " iteration $step/ 100000 | consumed samples: 8 | elapsed time per iteration (ms): 100.0 |"
  fi
  sleep 0.1
done`

var supervisedPods = []string{"j-master-0", "j-worker-0", "j-worker-1"}

// supervisedJob is the job j, with the real supervisor running trainer for each of its pods.
type supervisedJob struct {
	t           *testing.T
	ns          *harness.Namespace
	shared      string
	supervisors map[string]*exec.Cmd
}

// supervise takes each supervisor's flags from its pod, except the paths of its volumes and the chips' settling time.
func supervise(t *testing.T, ns *harness.Namespace) *supervisedJob {
	job := &supervisedJob{t: t, ns: ns, shared: t.TempDir(), supervisors: map[string]*exec.Cmd{}}
	ns.AwaitReady("j", 3)
	for _, name := range supervisedPods {
		pod := ns.AwaitPod(name, nil)
		dir := t.TempDir()
		token := filepath.Join(dir, "token")
		require.NoError(t, os.WriteFile(token, []byte(tokenFor(t, ns, pod, tablefile.Audience)), 0o600))
		message := filepath.Join(dir, "message")
		words := pod.Spec.Containers[0].Command
		command := exec.CommandContext(t.Context(), harness.Path("bin", "ranktable-agent"), slices.Concat(
			words[1:slices.Index(words, "--")],
			[]string{"--token-file=" + token, "--status-dir=" + dir, "--termination-log=" + message},
			[]string{"--settle=0s", "--", "sh", "-c", trainer})...)
		command.Env = append(os.Environ(), "SHARED="+job.shared, "POD="+name)
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error {
			job.touch("finish")
			return syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		}
		require.NoError(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() }) // By then it has been killed, or waited for already.
		job.supervisors[name] = command
	}
	job.awaitAttempt("0")
	return job
}

func (j *supervisedJob) touch(name string) {
	assert.NoError(j.t, os.WriteFile(filepath.Join(j.shared, name), nil, 0o600))
}

func (j *supervisedJob) remove(name string) {
	assert.NoError(j.t, os.Remove(filepath.Join(j.shared, name)))
}

func (j *supervisedJob) awaitAttempt(number string) v1.AscendJobStatus {
	j.t.Helper()
	harness.Eventually(j.t, func(t *assert.CollectT) {
		for _, pod := range supervisedPods {
			assert.FileExists(t, filepath.Join(j.shared, "started."+pod+"."+number))
		}
	})
	return j.ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		require.NotNil(t, status.Progress)
		assert.NotNil(t, status.Progress.LastProgressTime)
		assert.Equal(t, v1.JobRunning, status.State)
	}).Status
}

// requireRestartInPlace crashes a command of attempt 0, calls meanwhile, and requires attempt 1 in the same pods.
func (j *supervisedJob) requireRestartInPlace(meanwhile func()) v1.AscendJobStatus {
	pods := j.ns.LivePods()
	j.touch("crash.j-worker-0.0")
	meanwhile()
	status := j.awaitAttempt("1")
	require.Equal(j.t, pods, j.ns.LivePods())
	require.Len(j.t, status.Attempts, 1)
	assert.True(j.t, status.Attempts[0].InPlace)
	assert.EqualValues(j.t, 1, status.Restarts)
	return status
}

var inPlace = Policy(v1.FailurePolicy{InPlaceRestarts: 5})

func TestASupervisedJobCrashesHangsAndSucceeds(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Supervised(v1.Supervisor{}), inPlace))
	ns.RunPods(3)
	job := supervise(t, ns)
	cause := job.requireRestartInPlace(func() {}).Attempts[0].Cause
	assert.Equal(t, "j-worker-0", cause.Pod)
	assert.EqualValues(t, 7, cause.ExitCode)
	assert.Regexp(t, "^out of .*luck$", cause.Message)
	assert.NotContains(t, cause.Message, "\033")

	// The limit is shortened only now, so that a busy machine cannot cause a hang.
	job.touch("freeze.j-master-0.1")
	job.touch("stall.1")
	ns.Kubectl("patch", "ascendjob", "j", "--type=merge", "-p", `{"spec":{"supervisor":{"hangSeconds":2}}}`)
	hung := ns.AwaitWaitingFor("j", "the suspect is pod j-master-0 on node-0").Status
	assert.Equal(t, v1.WaitingHung, hung.WaitingReason)
	assert.EqualValues(t, 100000, hung.Progress.TotalSteps)
	assert.EqualValues(t, 1, hung.Attempt, "without a rule, a hang is only reported")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.True(t, slices.ContainsFunc(ns.Events(t), func(e corev1.Event) bool { return e.Reason == "Hung" }))
	})

	job.touch("stall.2") // Until its first step, the next attempt has the long limit of a start.
	ns.Kubectl("patch", "ascendjob", "j", "--type=merge", "-p",
		`{"spec":{"failurePolicy":{"rules":[{"action":"RestartUncounted","onCauses":["Hung"]}]}}}`)
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) { assert.EqualValues(t, 2, status.Attempt) })
	ns.Kubectl("patch", "ascendjob", "j", "--type=merge", "-p", `{"spec":{"supervisor":{"hangSeconds":600}}}`)
	job.remove("stall.2")
	status := job.awaitAttempt("2")
	assert.Equal(t, v1.CauseHung, status.Attempts[1].Cause.Type)
	assert.True(t, status.Attempts[1].InPlace)

	job.touch("finish")
	for name, supervisor := range job.supervisors {
		require.NoError(t, supervisor.Wait())
		ns.Exit(name, 0)
	}
	assert.Positive(t, ns.AwaitState("j", v1.JobSucceeded).Status.Progress.Step)
}

func TestARestartInPlaceSurvivesTheServersDeath(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--nodes", "3")
	ns := cluster.NewNamespace(t)
	ns.Create(Job(Supervised(v1.Supervisor{}), inPlace))
	job := supervise(t, ns)

	// A supervisor that is stopped keeps the job at the barrier.
	leader := job.supervisors["j-master-0"].Process
	require.NoError(t, leader.Signal(syscall.SIGSTOP))
	job.requireRestartInPlace(func() {
		ns.AwaitWaitingFor("j", "a restart in place")
		awaitReturn := cluster.KillServer(t)
		require.NoError(t, leader.Signal(syscall.SIGCONT))
		awaitReturn()
	})
	server := cluster.Server(t)
	assert.EqualValues(t, 3, server.Metric(t, "ascendjob_supervisors"))

	job.touch("stall.1")
	ns.Kubectl("patch", "ascendjob", "j", "--type=merge", "-p", `{"spec":{"supervisor":{"hangSeconds":2}}}`)
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Positive(t, server.Metric(t, "ascendjob_hangs_total"))
		assert.EqualValues(t, 1, server.Metric(t, "ascendjob_hung_jobs"))
	})
}

// The pods know only the address of the first server, which does not lead after the hand-over.
func (s *site) handOverUnderSupervisors(t *testing.T) {
	require.EqualValues(t, 1, s.first.Metric(t, "ascendjob_leader"))
	ns := s.NewNamespace(t)
	ns.Create(Job(Supervised(v1.Supervisor{}), inPlace))
	job := supervise(t, ns)
	s.handOver(t)
	job.requireRestartInPlace(func() {})
	assert.EqualValues(t, 1, s.second.Metric(t, "ascendjob_in_place_restarts_total"))
}

func TestTheDevicePluginReportsAHang(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Size(0, 8)))
	pod := ns.AwaitPod("j-master-0", nil)
	place := Place(pod, 0)
	place.Node = ns.Name // The report of a node is for the whole sandbox.
	ns.RunPod(pod.Name, place)
	ns.AwaitReady("j", 1)
	started := metav1.Now() // A report from the time of the pod's start may be about another job.
	harness.Eventually(t, func(t *assert.CollectT) { assert.Greater(t, metav1.Now().Unix(), started.Unix()+1) })

	// This fault alone has its time in seconds.
	const faults = `[{"fault_type":"CardUnhealthy","npu_name":"Ascend910-3","fault_level":"NotHandleFault",` +
		`"fault_code":"200001002","fault_time_and_level_map":{"200001002":{"fault_time":1790000000}}}]`
	list := `{"huawei.com/Ascend910-Unhealthy":"","huawei.com/Ascend910-Fault":"` +
		strings.ReplaceAll(faults, `"`, `\"`) + `"}`
	reports := ns.Kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace)
	report, err := reports.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ascend.DeviceHealthPrefix + place.Node},
		Data:       map[string]string{ascend.DeviceReportKey: `{"DeviceInfo":{"DeviceList":` + list + `}}`},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, place.Node, ns.AwaitWaitingFor("j", "hung since").Status.Progress.SuspectNode)

	require.NoError(t, reports.Delete(t.Context(), report.Name, metav1.DeleteOptions{}))
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Nil(t, ptr.Deref(status.Progress, v1.Progress{}).HungSince)
	})
}

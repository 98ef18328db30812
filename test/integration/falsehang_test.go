package integration

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// pause starts a silence that is no hang, and returns the function that ends it.
func (j *supervisedJob) pause(random *rand.Rand) (resume func()) {
	stop := func(pod string) func() {
		process := j.supervisors[pod].Process
		require.NoError(j.t, process.Signal(syscall.SIGSTOP))
		return func() { require.NoError(j.t, process.Signal(syscall.SIGCONT)) }
	}
	switch pod := supervisedPods[random.IntN(len(supervisedPods))]; random.IntN(3) {
	case 0: // A silent checkpoint.
		j.touch("save." + pod)
		j.touch("stall.0")
		return func() {
			j.remove("stall.0")
			j.remove("save." + pod)
		}
	case 1: // A silent supervisor.
		return stop(pod)
	default: // A frozen node, for which the others wait.
		thaw := stop(pod)
		j.touch("stall.0")
		return func() {
			thaw()
			j.remove("stall.0")
		}
	}
}

// Ten jobs each have ten pauses, while the leader is left alone, frozen or killed. The pauses must really take time.
func TestNoFalseHangs(t *testing.T) {
	if !*longChaos {
		t.Skip("takes five minutes; run it with -long-chaos")
	}
	const hangSeconds = 8
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	cluster := harness.Start(t, harness.OnCluster, "--nodes", "30")
	second := cluster.StartReplica(t, harness.OnCluster)
	failOnHang := v1.FailureRule{Action: v1.ActionFailJob, OnCauses: []v1.CauseType{v1.CauseHung}}
	var jobs []*supervisedJob
	for range 10 {
		ns := cluster.NewNamespace(t)
		ns.Create(Job(Supervised(v1.Supervisor{HangSeconds: ptr.To[int32](hangSeconds)}),
			Policy(v1.FailurePolicy{Rules: []v1.FailureRule{failOnHang}})))
		jobs = append(jobs, supervise(t, ns))
	}

	for round := range 10 {
		var resumes []func()
		for _, job := range jobs {
			resumes = append(resumes, job.pause(random))
		}
		leader := cluster.ServerPID(t)
		secondLeads := second.Metric(t, "ascendjob_leader") == 1
		if secondLeads {
			leader = second.Process.Pid
		}
		switch event := random.IntN(3); {
		case event == 0:
			t.Logf("Round %d leaves the leader alone", round)
		case event == 1 || secondLeads:
			t.Logf("Round %d freezes the leader", round)
			require.NoError(t, syscall.Kill(leader, syscall.SIGSTOP))
			resumes = append(resumes, func() { require.NoError(t, syscall.Kill(leader, syscall.SIGCONT)) })
		default:
			t.Logf("Round %d kills the leader", round)
			resumes = append(resumes, cluster.KillServer(t))
		}
		<-time.After(time.Duration(2*hangSeconds+random.IntN(hangSeconds)) * time.Second)
		for _, resume := range resumes {
			resume()
		}
		first := cluster.Server(t)
		harness.Eventually(t, func(t *assert.CollectT) {
			connected := first.Metric(t, "ascendjob_supervisors") + second.Metric(t, "ascendjob_supervisors")
			assert.EqualValues(t, len(jobs)*len(supervisedPods), connected)
		})
	}

	for _, job := range jobs {
		require.Empty(t, job.ns.AwaitReady("j", 3).Status.Attempts)
		job.touch("stall.0")
	}
	for _, job := range jobs {
		assert.Equal(t, v1.CauseHung, job.ns.AwaitState("j", v1.JobFailed).Status.Attempts[0].Cause.Type)
	}
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// timedJob returns a running job whose hangSeconds are 600, and which has made steps for 300 seconds.
func timedJob(t *testing.T, options ...Option) *world {
	supervise := func(job *v1.AscendJob) {
		job.Spec.Supervisor = &v1.Supervisor{HangSeconds: new(int32(600))}
		for role, spec := range job.Spec.ReplicaSpecs {
			spec.Template.Spec.Containers[0].Command = []string{"train"}
			job.Spec.ReplicaSpecs[role] = spec
		}
	}
	w := running(t, append(options, supervise)...)
	w.ActiveSince = w.Now
	w.reportFor(300, true)
	return w
}

// reportFor has every supervisor report each 10 seconds, with a new step or with the last one.
func (w *world) reportFor(count int, stepping bool) {
	if w.Reports == nil {
		w.Reports = Reports{}
	}
	const period = 10
	for range count / period {
		w.Now = w.Now.Add(period * time.Second)
		for _, pod := range w.pods {
			report := heartbeat.Report{Attempt: w.job.Status.Attempt, Phase: heartbeat.Running}
			if stepping {
				report.Steps = &heartbeat.Steps{Step: w.Now.Unix()}
			} else {
				report = w.Reports[pod.UID].Report
				report.Age += period * 1000
				report.Steps = &heartbeat.Steps{Step: report.Steps.Step, Age: report.Steps.Age + period*1000}
			}
			w.Reports[pod.UID] = &Report{Report: report, Received: w.Now}
		}
		w.settle()
	}
}

func TestAHangIsAccountedForFromItsStart(t *testing.T) {
	w := timedJob(t)
	assert.Positive(t, w.job.Status.NPUSeconds.Running, "the totals follow the progress")
	w.reportFor(590, false)
	require.Equal(t, v1.NPUSeconds{Running: 6 * 890}, w.spent())
	w.reportFor(100, false)
	assert.Equal(t, v1.NPUSeconds{Running: 6 * 300, Hung: 6 * 690}, w.spent())
	w.reportFor(110, true)
	assert.Equal(t, v1.NPUSeconds{Running: 6 * 400, Hung: 6 * 700}, w.spent())
}

func TestAHangThatARuleRestartsInPlaceIsAccountedFor(t *testing.T) {
	w := timedJob(t, Policy(v1.FailurePolicy{
		InPlaceRestarts: 1,
		Rules:           []v1.FailureRule{{Action: v1.ActionRestart, OnCauses: []v1.CauseType{v1.CauseHung}}},
	}))
	w.reportFor(600, false)
	require.Equal(t, "1: Restart Hung", w.history())
	w.wait(5 * time.Second)
	for _, report := range w.Reports {
		report.Report = heartbeat.Report{Phase: heartbeat.Stopped, Target: 1}
	}
	w.settle()
	w.reportFor(100, true)
	assert.Equal(t, v1.NPUSeconds{Running: 6 * 400, Hung: 6 * 600, Restarting: 6 * 5}, w.spent())
}

func TestOnlySilenceThatLastsIsUnknown(t *testing.T) {
	w := timedJob(t)
	w.wait(heartbeat.Timeout)
	w.reportFor(10, true)
	running := 6 * int64(310+heartbeat.Timeout.Seconds())
	assert.Equal(t, v1.NPUSeconds{Running: running}, w.spent())

	w.wait(100 * time.Second)
	before := w.job.Status
	w.Reports = nil
	w.play(unwatched(10))
	assert.Equal(t, before, w.job.Status, "a restart of the server does not end the silence")
	w.reportFor(20, true)
	assert.Equal(t, v1.NPUSeconds{Running: running + 6*10, Unknown: 6 * 120}, w.spent())
}

func TestACrashThatIsRestartedInPlaceCountsAgainstItsNode(t *testing.T) {
	w := timedJob(t, Policy(v1.FailurePolicy{InPlaceRestarts: 1, AvoidNodeAfter: new(int32(1))}))
	pods := w.uids()
	w.Reports[pods["j-worker-0"]].Exit = &heartbeat.Exit{Code: 1}
	w.settle()
	assert.Equal(t, []string{w.pods["j-worker-0"].Spec.NodeName}, w.job.Status.AvoidedNodes)
	assert.True(t, w.job.Status.Attempts[0].InPlace)
	assert.Equal(t, pods, w.uids())
}

package why

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestExplainSupervised(t *testing.T) {
	at := metav1.Unix(0, 0)
	enter := func(job *v1.AscendJob, state v1.JobConditionType) {
		job.Status.Conditions = []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue}}
	}
	hang := func(job *v1.AscendJob) {
		job.Status.WaitingReason = v1.WaitingHung
		job.Status.WaitingFor = "no step for 10m"
		job.Status.Progress = &v1.Progress{Step: 12, TotalSteps: 50, HungSince: &at}
	}
	hungCause := v1.Cause{Type: v1.CauseHung, Message: "no step for 10m"}
	for name, test := range map[string]struct {
		arrange    func(*v1.AscendJob)
		cause      Cause
		code       int
		has, lacks []string
	}{
		"no progress yet": {
			arrange: func(*v1.AscendJob) {},
			cause:   CauseNone, code: exit.Yes, has: []string{"has never reported progress"},
		},
		"progress": {
			arrange: func(job *v1.AscendJob) {
				job.Status.Progress = &v1.Progress{Step: 12, TotalSteps: 50, EstimatedCompletionTime: &at}
				job.Status.Progress.LastProgressTime = &at
			},
			cause: CauseNone, code: exit.Yes,
			has: []string{"step 12 of 50, estimated end 1970-01-01T00:00:00Z"}, lacks: []string{"never"},
		},
		"no progress since a restart": {
			arrange: func(job *v1.AscendJob) { job.Status.Progress = &v1.Progress{Step: 12} },
			cause:   CauseNone, code: exit.Yes, has: []string{"no progress since its restart at step 12"},
		},
		"a hang": {
			arrange: hang,
			cause:   CauseHung, code: exit.Undecided,
			has:   []string{"hung since 1970-01-01T00:00:00Z", "step 12 of 50", "restart j", "onCauses: [Hung]"},
			lacks: []string{"suspect", "j-master-0"},
		},
		"a hang with a suspect": {
			arrange: func(job *v1.AscendJob) {
				hang(job)
				job.Status.Progress.SuspectPod = "j-worker-0"
				job.Status.Progress.SuspectNode = "node-1"
			},
			cause: CauseHung, code: exit.Undecided, has: []string{"pod j-worker-0 on node-1", "logs j-worker-0"},
		},
		"a restart in place": {
			arrange: func(job *v1.AscendJob) {
				enter(job, v1.JobRestarting)
				job.Status.WaitingReason = v1.WaitingProcesses
				job.Status.Attempts = []v1.Attempt{{Action: v1.ActionRestart, InPlace: true, Cause: hungCause}}
			},
			cause: CauseRestarting, code: exit.Undecided,
			has:   []string{"is restarting in place", "Restart in place: Hung: ", "logs j --attempt 0"},
			lacks: []string{"lost node"},
		},
		"failed by a hang": {
			arrange: func(job *v1.AscendJob) {
				hang(job)
				enter(job, v1.JobFailed)
				job.Status.Attempts = []v1.Attempt{{Number: 2, Action: v1.ActionFailJob, Cause: hungCause}}
			},
			cause: CauseHung, code: exit.No, has: []string{"because it was hung", "logs j --attempt 2"},
		},
		"failed while it restarted in place": {
			arrange: func(job *v1.AscendJob) {
				enter(job, v1.JobFailed)
				crash := v1.Cause{Type: v1.CausePodFailed, Pod: "j-master-0", Container: "ascend", ExitCode: 1}
				job.Status.Attempts = []v1.Attempt{{InPlace: true, Cause: crash}}
			},
			cause: CausePodFailed, code: exit.No, has: []string{"restarted in place"}, lacks: []string{"deleted"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := fixture.Job(fixture.Size(1, 8))
			job.Spec.Supervisor = &v1.Supervisor{}
			job.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{"Worker": {Active: 2}}
			enter(job, v1.JobRunning)
			test.arrange(job)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "j-master-0"}}
			fixture.Run(pod, 0)

			answer := newScene(job, pod).explain()
			var text output.Page
			answer.Describe(&text)
			assert.Equal(t, test.cause, answer.Cause)
			assert.Equal(t, test.code, exit.Code(answer.exitError()))
			for _, words := range test.has {
				assert.Contains(t, text.String(), words)
			}
			for _, words := range test.lacks {
				assert.NotContains(t, text.String(), words)
			}
		})
	}
}

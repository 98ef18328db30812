package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// goal is what `wait` waits for.
type goal string

const (
	untilSucceeded goal = "succeeded"
	untilRunning   goal = "running"
)

// Standing is how far a job has come.
type Standing struct {
	Namespace string              `json:"namespace"`
	Job       string              `json:"job"`
	State     v1.JobConditionType `json:"state"`
	// StartedPods counts those that run or have succeeded.
	StartedPods int   `json:"startedPods"`
	TotalPods   int   `json:"totalPods"`
	Restarts    int32 `json:"restarts"`
	// Message is how the job ended, or else what it waits for.
	Message string `json:"message,omitempty"`
}

func standingOf(job *v1.AscendJob) Standing {
	standing := Standing{
		Namespace: job.Namespace, Job: job.Name, State: stateOf(job),
		TotalPods: layout.Current(job).Pods(), Restarts: job.Status.Restarts, Message: job.Status.WaitingFor,
	}
	for _, role := range job.Status.ReplicaStatuses {
		standing.StartedPods += int(role.Active + role.Succeeded)
	}
	if isFinished(job) {
		standing.Message = lastCondition(job).Message
	}
	return standing
}

func (s Standing) runs() bool {
	return s.State == v1.JobRunning && s.StartedPods >= s.TotalPods && s.Message == ""
}

func (s Standing) String() string {
	text := fmt.Sprintf("%s: %s", s.Job, s.State)
	if s.State != v1.JobSucceeded && s.State != v1.JobFailed {
		text += fmt.Sprintf(", %d of %d pods started", s.StartedPods, s.TotalPods)
	}
	if s.Restarts > 0 {
		text += ", " + counted(s.Restarts, "restart")
	}
	if s.Message != "" {
		text += ": " + s.Message
	}
	return text
}

func (s Standing) describe(p *page) { p.linef("%s", s) }

type waitOptions struct {
	output  output
	goal    choice[goal]
	timeout time.Duration
}

func newWait(env *environment) *cobra.Command {
	o := &waitOptions{goal: choice[goal]{value: untilSucceeded}}
	command := env.onJob(&cobra.Command{
		Use:     "wait JOB",
		Short:   "Wait until a job has succeeded, and fail if it fails",
		Example: "  kubectl acjob wait llama --for running --timeout 30m",
	}, o.run)
	o.output.addFlag(command)
	o.goal.addTo(command, "for", "", "What to wait for. A job that has succeeded has also run.", untilSucceeded, untilRunning)
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to wait. 0 is for ever.")
	return command
}

func (o *waitOptions) run(ctx context.Context, c *client, job *v1.AscendJob) error {
	ctx, cancel := withTimeout(ctx, o.timeout)
	defer cancel()
	progress := newProgress(c.ErrOut)
	var last Standing
	err := await(ctx, c, c.jobs, job, func(job *v1.AscendJob) bool {
		if last = standingOf(job); isFinished(job) || o.goal.value == untilRunning && last.runs() {
			return true
		}
		progress.show(string(last.State), last.String())
		return false
	})
	progress.clear()

	var verdict error
	switch {
	case errors.Is(err, errTimeUp):
		c.sayf("gave up after %s", o.timeout)
		verdict = ErrUndecided
	case errors.Is(err, errDeleted):
		last.Message, verdict = "the job was deleted", ErrNo
	case err != nil:
		return err
	case last.State == v1.JobFailed:
		verdict = ErrNo
	}
	return cmp.Or(o.output.print(c.Out, last), verdict)
}

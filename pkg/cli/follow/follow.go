// Package follow is `kubectl acjob attach`, and the second half of `run`. It shows a job until the job has finished. It
// is not for use outside this module.
package follow

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
)

// lastLines is the number of lines that are shown of a container that has failed.
const lastLines = 20

// NewCommand returns `attach`.
func NewCommand(factory *client.Factory) *cobra.Command {
	printer := &output.Printer{}
	command := factory.JobCommand(&cobra.Command{
		Use:     "attach JOB",
		Short:   "Follow a job's logs across restarts, and exit as it does",
		Example: "  kubectl acjob attach llama",
	}, func(ctx context.Context, c *client.Client, job *v1.AscendJob) error { return Job(ctx, c, job, printer) })
	printer.AddFlag(command)
	return command
}

// Job copies a job's logs to the standard output, and writes what happens to the job to the standard error. If the
// printer has a format, the logs go to the standard error too, and the output is the finished job. The error gives the
// exit code.
func Job(ctx context.Context, c *client.Client, job *v1.AscendJob, printer *output.Printer) error {
	logs := newLogs(c, job)
	if !printer.IsText() {
		logs.out = c.ErrOut
	}
	job, err := watch(ctx, c, job, logs)
	switch {
	case ctx.Err() != nil && jobstatus.IsFinished(job):
		return context.Cause(ctx)
	case ctx.Err() != nil:
		c.Noticef("Detached. The job goes on.")
		printHowToReturn(c, job)
		return context.Cause(ctx)
	case errors.Is(err, client.ErrDeleted):
		c.Noticef("%v", err)
		return exit.ErrNo
	case err != nil:
		return fmt.Errorf("cannot follow %s, which goes on: %w", job.Name, err)
	}
	result := report(ctx, c, job)
	if !printer.IsText() {
		if err := printer.Encode(c.Out, client.ForPrinting(job.DeepCopy())); err != nil {
			return err
		}
	}
	return result
}

func printHowToReturn(c *client.Client, job *v1.AscendJob) {
	c.Noticef("  To attach again:  %s", c.CommandLine("kubectl acjob attach "+job.Name))
	c.Noticef("  To cancel it:     %s", c.CommandLine("kubectl delete acjob "+job.Name))
}

// watch returns the last state of the job, after its logs have ended.
func watch(ctx context.Context, c *client.Client, job *v1.AscendJob, logs *logs) (*v1.AscendJob, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	logs.start(ctx)
	waiting := startExplaining(ctx, c)
	restarts := newRestarts(c, job, logs)
	last := job
	err := client.WaitFor(ctx, c, c.Jobs, job, func(job *v1.AscendJob) bool {
		last = job
		restarts.observe(ctx, job)
		waiting.observe(job)
		return jobstatus.IsFinished(job)
	})
	waiting.stop()
	if err != nil && !errors.Is(err, client.ErrDeleted) {
		cancel()
	}
	logs.finish(ctx)
	return last, err
}

// report says how a job has ended, and returns the error for its exit code.
func report(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if jobstatus.State(job) == v1.JobSucceeded {
		c.Noticef("%s has succeeded.", job.Name)
		return nil
	}
	answer := why.Explain(ctx, c, job, lastLines)
	answer.Unknown = nil
	_ = new(output.Printer).Print(c.ErrOut, answer) // If this write fails, there is nowhere left to report that.
	if pod := answer.Pod; pod != nil && pod.ExitCode != nil && *pod.ExitCode > 0 && *pod.ExitCode <= 255 {
		return exit.JobError(*pod.ExitCode)
	}
	return exit.ErrNo
}

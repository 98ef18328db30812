// Package wait is `kubectl acjob wait`. It is not for use outside this module.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// goal is a value of the flag --for.
type goal string

const (
	untilSucceeded goal = "succeeded"
	untilRunning   goal = "running"
)

const messageDeleted = "the job was deleted"

type options struct {
	printer  output.Printer
	goal     flags.Choice[goal]
	timeout  time.Duration
	selector string
}

// NewCommand returns `wait`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{goal: flags.Choice[goal]{Value: untilSucceeded}}
	command := factory.JobCommand(&cobra.Command{
		Use:     "wait (JOB... | -l SELECTOR)",
		Short:   "Wait until jobs have succeeded, and fail if one fails",
		Example: "  kubectl acjob wait llama --for running --timeout 30m\n  kubectl acjob wait -l sweep=lr",
	}, o.run)
	waitForOne := command.RunE
	command.Args = o.checkArguments
	command.RunE = func(command *cobra.Command, names []string) error {
		if len(names) == 1 {
			return waitForOne(command, names)
		}
		c, err := factory.Connect()
		if err != nil {
			return err
		}
		return o.runSeveral(command.Context(), c, names)
	}
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Wait for the jobs that have these labels now.")
	o.printer.AddFlag(command)
	o.goal.AddTo(command, "for", "", "The state to wait for. A job that has succeeded also satisfies running.",
		untilSucceeded, untilRunning)
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to wait. 0 means no limit.")
	return command
}

func (o *options) checkArguments(command *cobra.Command, names []string) error {
	if (len(names) == 0) == (o.selector == "") {
		return fmt.Errorf("give the name of a job, several names, or -l; see `%s --help`", command.CommandPath())
	}
	return nil
}

// isOver reports whether there is no need to wait for a job any longer.
func (o *options) isOver(job *v1.AscendJob) bool {
	return jobstatus.IsFinished(job) || o.goal.Value == untilRunning && jobstatus.Summarize(job).IsRunning()
}

func (o *options) run(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	ctx, cancel := client.WithTimeout(ctx, o.timeout)
	defer cancel()
	progress := output.NewProgress(c.ErrOut)
	var last jobstatus.Summary
	err := client.WaitFor(ctx, c, c.Jobs, job, func(job *v1.AscendJob) bool {
		last = jobstatus.Summarize(job)
		if o.isOver(job) {
			return true
		}
		progress.Show(last.Stage(), last.String())
		return false
	})
	progress.Clear()

	var exitErr error
	switch {
	case errors.Is(err, client.ErrTimeout):
		c.Noticef("gave up after %s", o.timeout)
		exitErr = exit.ErrUndecided
	case errors.Is(err, client.ErrDeleted):
		last.Message = messageDeleted
		exitErr = exit.ErrNo
	case err != nil:
		return err
	case last.State == v1.JobFailed:
		exitErr = exit.ErrNo
	}
	return cmp.Or(o.printer.Print(c.Out, last), exitErr)
}

// Package why is `kubectl acjob why`. It is not for use outside this module.
//
// The command reads a snapshot of the job and of what affects it. The first diagnosis in diagnose.go that applies to
// the snapshot gives the cause. Diagnoses do no I/O, and use typed fields only: they quote the controller's messages,
// but never parse them. Older servers and Ascend Operator do not set status.waitingReason, so each diagnosis that uses
// it falls back on the job's conditions, its pods or its queue.
package why

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

type options struct {
	printer output.Printer
	tail    int64
}

// NewCommand returns `why`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{}
	command := factory.JobCommand(&cobra.Command{
		Use:     "why JOB",
		Short:   "Explain why a job is not running, is hung, or has failed",
		Example: "  kubectl acjob why llama\n  kubectl acjob why llama -o json | jq -r .cause",
	}, o.run)
	o.printer.AddFlag(command)
	command.Flags().Int64Var(&o.tail, "tail", 10, "The number of lines to show from the failing container's log.")
	return command
}

func (o *options) run(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if o.tail < 0 {
		return errors.New("--tail must not be negative")
	}
	answer := Explain(ctx, c, job, o.tail)
	return cmp.Or(context.Cause(ctx), o.printer.Print(c.Out, answer), answer.exitError())
}

// Explain needs only the job to answer. It lists everything else that it cannot read as unknown. tail is the number of
// lines to take from the failing container's log.
func Explain(ctx context.Context, c *client.Client, job *v1.AscendJob, tail int64) Explanation {
	r := &reader{client: c, findsSuspects: true}
	return r.explain(ctx, job, tail)
}

// ExplainWait is for a caller that asks repeatedly. It reads no log, and reads the whole cluster only for a job that
// waits for nodes or quota.
func ExplainWait(ctx context.Context, c *client.Client, job *v1.AscendJob) Explanation {
	r := &reader{client: c}
	return r.explain(ctx, job, 0)
}

func (r *reader) explain(ctx context.Context, job *v1.AscendJob, tail int64) Explanation {
	snap := r.readSnapshot(ctx, job)
	answer := snap.explain()
	if answer.Cause == CauseStarting {
		if warning := r.readLatestWarning(ctx, snap.pods); len(warning) > 0 {
			answer.Details = append(answer.Details, warning...)
			answer.Advice = "Fix the problem that the warning names, unless it is over. " + ifNothingChanges
		}
	}
	if pod := answer.Pod; pod != nil && pod.hasLog && tail > 0 {
		pod.Log = r.readLog(ctx, pod, tail)
	}
	if pod := answer.Pod; pod != nil && pod.keptLog != nil && len(pod.Log) == 0 && tail > 0 {
		pod.Log = r.readKeptLog(ctx, job, pod, tail)
	}
	answer.Faults = r.faultsOn(nodesOf(answer.Pod, snap.pods), snap.cluster)
	answer.Unknown = r.unknown
	return answer
}

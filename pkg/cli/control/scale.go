package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

type scaleOptions struct {
	printer output.Printer
	workers flags.Index
}

func newScaleCommand(factory *client.Factory) *cobra.Command {
	o := &scaleOptions{}
	command := factory.JobCommand(&cobra.Command{
		Use:   "scale JOB --workers N",
		Short: "Set the number of a job's Workers, which replaces all its pods",
	}, o.run)
	o.printer.AddFlag(command)
	command.Flags().Var(&o.workers, "workers", "The number of Workers. It does not count a Master, Chief or Scheduler.")
	return command
}

func (o *scaleOptions) run(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if !o.workers.IsSet {
		return errors.New("give the number of Workers with --workers")
	}
	if err := checkUnfinished(job); err != nil {
		return err
	}
	// The typed client would expect a job in the answer, which is a Scale.
	err := c.Mindxdl.RESTClient().Patch(types.MergePatchType).
		Namespace(job.Namespace).Resource("ascendjobs").Name(job.Name).SubResource("scale").
		Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, o.workers.Number)).Do(ctx).Error()
	if err != nil {
		return c.ExplainError(err)
	}
	return o.printer.Print(c.Out, Change{Namespace: job.Namespace, Job: job.Name, Done: "scaled"})
}

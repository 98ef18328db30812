// Package table is `kubectl acjob ranktable` and its subcommand `check`. It is not for use outside this module.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

type options struct {
	printer output.Printer
	rank    flags.Index
	attempt flags.Index
	wait    bool
	timeout time.Duration
}

// NewCommand returns `ranktable`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{}
	command := factory.NameCommand(&cobra.Command{
		Use:   "ranktable JOB",
		Short: "Print a job's hccl.json, or say where a rank runs",
		Long: "Prints a job's hccl.json, byte for byte, or says where a rank runs.\n" +
			"The tables of other workloads are named vcjob:NAME, deployment:NAME and statefulset:NAME.",
		Example: "  kubectl acjob ranktable llama --wait > hccl.json\n  kubectl acjob ranktable llama --rank 13\n" +
			"  kubectl acjob ranktable llama --rank 13 --attempt 0",
	}, o.run)
	o.printer.AddFlag(command)
	command.Flags().Var(&o.rank, "rank", "Say which pod, node and chip has this rank. It works for a failed job too.")
	command.Flags().Var(&o.attempt, "attempt", "With --rank, say where the rank ran in this attempt, which has ended.")
	command.Flags().BoolVar(&o.wait, "wait", false, "Wait until the table is complete.")
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "How long --wait waits. 0 means no limit.")
	command.MarkFlagsMutuallyExclusive("attempt", "wait")
	command.AddCommand(newCheckCommand(factory))
	return command
}

func (o *options) run(ctx context.Context, c *client.Client, name string) (err error) {
	var job *v1.AscendJob
	switch otherKind := strings.Contains(name, ":"); {
	case o.timeout != 0 && !o.wait:
		return errors.New("--timeout needs --wait")
	case o.attempt.IsSet && !o.rank.IsSet:
		return errors.New("--attempt needs --rank, because the whole table of an ended attempt is not kept")
	case otherKind && o.rank.IsSet:
		return errors.New("--rank works for AscendJobs only")
	case !otherKind:
		if job, err = c.GetJob(ctx, name); err != nil {
			return err
		}
	}
	if o.wait {
		if err := o.waitForTable(ctx, c, name, job); err != nil {
			return err
		}
	}
	if o.rank.IsSet {
		return o.printRank(ctx, c, job)
	}
	return o.printTable(ctx, c, name, job)
}

// waitForTable returns at once if the table cannot become complete. The caller then reports that, as without --wait.
func (o *options) waitForTable(ctx context.Context, c *client.Client, name string, job *v1.AscendJob) error {
	if cannotComplete(job) {
		return nil
	}
	ctx, cancel := client.WithTimeout(ctx, o.timeout)
	defer cancel()
	switch err := watchTable(ctx, c, name, job); {
	case errors.Is(err, client.ErrTimeout):
		c.Noticef("gave up after %s", o.timeout)
		return exit.ErrUndecided
	case errors.Is(err, client.ErrFinished) && hasCompleteTable(ctx, c, name):
		return nil
	case errors.Is(err, client.ErrDeleted), errors.Is(err, client.ErrFinished):
		c.Noticef("the table will never be complete: %v", err)
		return exit.ErrNo
	default:
		return c.ExplainError(err)
	}
}

func watchTable(ctx context.Context, c *client.Client, name string, job *v1.AscendJob) error {
	table, err := c.RankTables.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if job != nil {
		var cancel context.CancelFunc
		ctx, cancel = c.WhileUnfinished(ctx, job)
		defer cancel()
	}
	progress := output.NewProgress(c.ErrOut)
	defer progress.Clear()
	return client.WaitFor(ctx, c, c.RankTables, table, func(table *v1.RankTable) bool {
		if table.Status.State == v1.RankTableCompleted {
			return true
		}
		progress.Show(string(table.Status.State), describeIncomplete(table))
		return false
	})
}

// hasCompleteTable reads the table again, because the end of a short job can be seen before its complete table.
func hasCompleteTable(ctx context.Context, c *client.Client, name string) bool {
	table, err := c.RankTables.Get(ctx, name, metav1.GetOptions{})
	return err == nil && table.Status.State == v1.RankTableCompleted
}

// cannotComplete reports whether a job's table, if it is not complete now, never will be. job may be nil.
func cannotComplete(job *v1.AscendJob) bool {
	return job != nil && (jobstatus.IsFinished(job) || !layout.Current(job).HasTable())
}

func (o *options) printTable(ctx context.Context, c *client.Client, name string, job *v1.AscendJob) error {
	if o.printer.IsText() {
		response := c.Mindxdl.RESTClient().Get().
			Namespace(c.Namespace).Resource("ranktables").Name(name).SubResource("hccl").Do(ctx)
		if err := response.Error(); err != nil {
			return c.ExplainError(err)
		}
		if file, _ := response.Raw(); string(file) != ranktable.Initializing {
			_, err := c.Out.Write(file)
			return err
		}
	}
	table, err := c.RankTables.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return c.ExplainError(err)
	}
	complete := table.Status.State == v1.RankTableCompleted
	switch {
	case !o.printer.IsText():
		table.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("RankTable"))
		err = o.printer.Encode(c.Out, table)
	case complete: // The table was completed between the two requests.
		return o.printTable(ctx, c, name, job)
	}
	switch {
	case complete:
		return err
	case cannotComplete(job):
		c.Noticef("%s; and it never will be", describeIncomplete(table))
		return cmp.Or(err, exit.ErrNo)
	}
	c.Noticef("%s", describeIncomplete(table))
	return cmp.Or(err, exit.ErrUndecided)
}

func describeIncomplete(table *v1.RankTable) string {
	text := fmt.Sprintf("the table of %s is not complete, with %d of %d pods",
		table.Name, table.Status.ReadyPods, table.Status.TotalPods)
	for _, condition := range table.Status.Conditions {
		if condition.Type == v1.RankTableConditionCompleted && condition.Message != "" {
			text += ": " + condition.Message
		}
	}
	return text
}

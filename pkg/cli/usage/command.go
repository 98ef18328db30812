package usage

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// NewCommand returns the command `usage`.
func NewCommand(factory *client.Factory) *cobra.Command {
	var (
		scopeFlags inventory.ScopeFlags
		by         flags.Choice[Grouping]
		printer    output.Printer
	)
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show who has used how many NPU-hours, and how much time was lost",
		Long: `Shows NPU-hours by namespace, queue or job, divided into running, hung, restarting, starting and
unknown time. It also shows the restarts and the lost time of each cause.

It covers the whole life of the jobs that still exist. The server's metrics also have the time of deleted jobs.
The exit code is 3 if some jobs could not be read.`,
		Example: `  kubectl acjob usage
  kubectl acjob usage -A --by queue
  kubectl acjob usage -A --by job -o csv > usage.csv`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := factory.Connect()
			if err != nil {
				return err
			}
			scope, err := scopeFlags.ForNamespace(c)
			if err != nil {
				return err
			}
			request := inventory.Request{Parts: []inventory.Part{inventory.Jobs}, Scope: scope, OnlyScope: true}
			cluster, err := inventory.Read(command.Context(), c, request)
			if err != nil {
				return err
			}
			return report(factory, &printer, Build(cluster, cmp.Or(by.Value, defaultGrouping(scope))))
		},
	}
	scopeFlags.AddTo(command)
	by.AddTo(command, "by", "", "What each row stands for. The default is job, or namespace with -A.",
		ByNamespace, ByQueue, ByJob)
	printer.AddFlagWithCSV(command)
	return command
}

func defaultGrouping(scope inventory.Scope) Grouping {
	if scope.Namespace == "" {
		return ByNamespace
	}
	return ByJob
}

// report prints a view, and returns exit.ErrUndecided if some jobs could not be read.
func report(factory *client.Factory, printer *output.Printer, view View) (err error) {
	if printer.IsCSV() {
		err = view.WriteCSV(factory.Out)
		for _, note := range view.Notes {
			factory.Noticef("%s", note)
		}
	} else {
		err = printer.Print(factory.Out, view)
	}
	isUnreadable := func(job UncountedJob) bool { return job.Reason == Unreadable }
	if err == nil && (len(view.Gaps) > 0 || slices.ContainsFunc(view.Uncounted, isUnreadable)) {
		return exit.ErrUndecided
	}
	return err
}

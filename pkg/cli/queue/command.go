package queue

import (
	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// NewCommand returns `queue`.
func NewCommand(factory *client.Factory) *cobra.Command {
	var scopeFlags inventory.ScopeFlags
	var printer output.Printer
	command := &cobra.Command{
		Use:   "queue",
		Short: "Show the waiting jobs in Volcano's order, and how full each queue is",
		Long: `Shows what waits in each of Volcano's queues, in the order in which Volcano would try it, as far as that
can be known. It counts all namespaces that you may read. -n and -l only select the jobs that are listed.

The exit code is 3 if something could not be read.`,
		Example:           "  kubectl acjob queue\n  kubectl acjob queue -n team-a -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := factory.Connect()
			if err != nil {
				return err
			}
			scope, err := scopeFlags.ForCluster(c)
			if err != nil {
				return err
			}
			cluster, err := inventory.Read(command.Context(), c, inventory.Request{Parts: Parts, Scope: scope})
			if err != nil {
				return err
			}
			view := Build(cluster)
			if err := printer.Print(c.Out, view); err != nil || len(view.Unknown) == 0 {
				return err
			}
			return exit.ErrUndecided
		},
	}
	scopeFlags.AddTo(command)
	printer.AddFlag(command)
	return command
}

package nodes

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

type options struct {
	printer output.Printer
	scope   inventory.ScopeFlags
	all     bool
}

// NewCommand returns `nodes`.
func NewCommand(factory *client.Factory) *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "nodes [NODE...]",
		Short: "Show who holds each node's chips, which nodes are bad, and the largest job that fits",
		Long: `Shows each node's chips, who holds them, its faults, and the failures that began there.

It counts all namespaces that you may read. -n and -l only select the holders that it names.
It changes nothing. For a node that keeps failing, it prints the command that drains it.`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, names []string) error {
			c, err := factory.Connect()
			if err != nil {
				return err
			}
			return o.run(command.Context(), c, names)
		},
	}
	o.printer.AddFlag(command)
	o.scope.AddTo(command)
	command.Flags().BoolVar(&o.all, "all", false, "Give each node its own line, even in a large cluster.")
	return command
}

func (o *options) run(ctx context.Context, c *client.Client, names []string) error {
	scope, err := o.scope.ForCluster(c)
	if err != nil {
		return err
	}
	cluster, err := inventory.Read(ctx, c, inventory.Request{Parts: inventory.ChipParts, Scope: scope})
	if err != nil {
		return err
	}
	view := Build(cluster)
	view.showsAll = o.all
	if len(names) > 0 && cluster.Has(inventory.Nodes) {
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, "node/") // That is how `kubectl get -o name` prints it.
		}
		if view, err = view.only(names); err != nil {
			return err
		}
	}
	if err := o.printer.Print(c.Out, view); err != nil {
		return err
	}
	if len(view.Unknown) > 0 {
		return exit.ErrUndecided
	}
	return nil
}

package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/move"
)

func moveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "move-store --to BACKEND [flags] [-- COMMAND...]",
		Short: "Move the jobs to another back end, while their pods run",
		Long: "Move the jobs to another back end, while their pods run.\n\n" +
			"COMMAND switches the server's workload to the new back end. It runs once the jobs are exported.\n" +
			"Without it, move-store says when to switch the workload, and waits.",
		Example: "  " + names.Server + " move-store --to cluster -- \\\n" +
			"    helm upgrade ascendjob CHART -n " + names.DefaultNamespace + " --reuse-values --set storage=cluster",
		DisableFlagsInUseLine: true,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("%q is not a flag; give the back end with --to, and a command after --", args[0])
			}
			return nil
		},
	}
	var where clusterFlags
	var options move.Options
	flags := command.Flags()
	where.addFlags(flags)
	flags.StringVar((*string)(&options.To), "to", "", "The new back end: cluster, embedded or external.")
	flags.BoolVar(&options.DryRun, "dry-run", false, "Check the server, and only print what would be done.")
	flags.BoolVar(&options.Abort, "abort", false, "Return to the old store, if the new one has not taken over.")
	flags.BoolVar(&options.ReplaceStore, "replace-store", false,
		"Go on even if the new store has jobs that this cluster has not put there. Those jobs are lost.")
	flags.DurationVar(&options.Timeout, "timeout", 10*time.Minute, "How long any one step may wait.")

	command.RunE = func(command *cobra.Command, args []string) error {
		options.Namespace = where.namespace
		options.Switch = args
		if err := options.Validate(); err != nil {
			return err
		}
		clients, err := where.connect()
		if err != nil {
			return err
		}
		return move.Run(command.Context(), clients, options, os.Stdout)
	}
	return command
}

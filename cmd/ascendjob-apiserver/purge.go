package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
)

func purgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "purge-store",
		Short: "Delete the store of --storage cluster, with all its jobs, for good",
		Args:  cobra.NoArgs,
	}
	var where clusterFlags
	var options cluster.PurgeOptions
	flags := command.Flags()
	where.addFlags(flags)
	flags.BoolVar(&options.Confirm, "confirm", false, "Purge the store. Without this, only the cost is printed.")
	flags.BoolVar(&options.OrphanPods, "orphan-pods", false, "Leave the jobs' pods running, without an owner.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		backend, err := where.openClusterStore()
		if err != nil {
			return err
		}
		return backend.Purge(command.Context(), options, os.Stdout)
	}
	return command
}

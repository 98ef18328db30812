// Command ascendjob-apiserver serves AscendJobs and their rank tables, and runs the jobs.
package main

import (
	"os"

	"github.com/spf13/cobra"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/ascendjob/ascendjob-apiserver/pkg/server"
)

func main() {
	options := server.NewOptions()
	command := &cobra.Command{
		Use:  "ascendjob-apiserver",
		Long: "An aggregated API server that serves AscendJobs and their rank tables, and runs the jobs.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return server.Run(genericserver.SetupSignalContext(), options) },
	}
	flags := options.Flags()
	for _, set := range flags.FlagSets {
		command.Flags().AddFlagSet(set)
	}
	cliflag.SetUsageAndHelpFunc(command, flags, 0)
	os.Exit(cli.Run(command))
}

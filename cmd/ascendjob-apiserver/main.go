// Command ascendjob-apiserver serves AscendJobs and their rank tables, and runs the jobs.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/server"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/location"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

const description = "An aggregated API server that serves AscendJobs and their rank tables, and runs the jobs.\n\n" +
	"Commands for its administrator:"

func main() {
	options := server.NewOptions()
	command := &cobra.Command{
		Use:               "ascendjob-apiserver",
		Long:              description,
		Args:              cobra.NoArgs,
		Version:           version.String(),
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(command *cobra.Command, _ []string) error {
			if err := location.FlagsFromEnvironment(command.Flags()); err != nil {
				return err
			}
			if err := server.Run(command.Context(), options); err != nil {
				// The error is logged, so that it has the format of the rest of the log.
				klog.FromContext(command.Context()).Error(err, "The server has stopped")
				klog.FlushAndExit(klog.ExitFlushTimeout, 1)
			}
			return nil
		},
	}
	flags := options.Flags()
	for _, set := range flags.FlagSets {
		command.Flags().AddFlagSet(set)
	}
	subcommands := []*cobra.Command{
		migrateCommand(), backupCommand(), restoreCommand(), acceptCommand(), moveCommand(), purgeCommand(),
	}
	for _, subcommand := range subcommands {
		// A subcommand keeps the default help, and does not inherit the server's.
		subcommand.SetHelpFunc(subcommand.HelpFunc())
		subcommand.SetUsageFunc(subcommand.UsageFunc())
		command.Long += fmt.Sprintf("\n  %-14s%s", subcommand.Name(), subcommand.Short)
		command.AddCommand(subcommand)
	}
	cliflag.SetUsageAndHelpFunc(command, flags, 0)
	command.SetContext(genericserver.SetupSignalContext())
	if err := cli.RunNoErrOutput(command); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

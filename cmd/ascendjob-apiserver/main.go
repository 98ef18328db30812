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
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

func main() {
	options := server.NewOptions()
	command := &cobra.Command{
		Use:               "ascendjob-apiserver",
		Long:              "An aggregated API server that serves AscendJobs and their rank tables, and runs the jobs.\n\nCommands for its administrator:",
		Args:              cobra.NoArgs,
		Version:           version.String(),
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(command *cobra.Command, _ []string) error {
			if err := storage.FlagsFromEnvironment(command.Flags()); err != nil {
				return err
			}
			if err := server.Run(command.Context(), options); err != nil {
				klog.ErrorS(err, "The server has stopped") // In the format of the rest of its log.
				klog.FlushAndExit(klog.ExitFlushTimeout, 1)
			}
			return nil
		},
	}
	flags := options.Flags()
	for _, set := range flags.FlagSets {
		command.Flags().AddFlagSet(set)
	}
	for _, tool := range []*cobra.Command{migrateCommand(), backupCommand(), restoreCommand(), acceptCommand()} {
		tool.SetHelpFunc(tool.HelpFunc()) // Its own, before it inherits the server's.
		tool.SetUsageFunc(tool.UsageFunc())
		command.Long += fmt.Sprintf("\n  %-14s%s", tool.Name(), tool.Short)
		command.AddCommand(tool)
	}
	cliflag.SetUsageAndHelpFunc(command, flags, 0)
	command.SetContext(genericserver.SetupSignalContext())
	if err := cli.RunNoErrOutput(command); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

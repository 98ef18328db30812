// Command ascendjob-sandbox runs a cluster on loopback to try AscendJobs without NPUs.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

func main() {
	var options sandbox.Options
	command := &cobra.Command{
		Use: "ascendjob-sandbox --dir DIR",
		Long: "Runs a real Kubernetes control plane and ascendjob-apiserver on loopback, until interrupted.\n" +
			"The scheduler, the kubelets and the NPUs are simulated: no container runs.",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		Version:      version.String(),
		RunE: func(command *cobra.Command, _ []string) error {
			return sandbox.Run(command.Context(), &options, command.OutOrStdout())
		},
	}
	options.AddFlags(command.Flags())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
)

func acceptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "accept-store",
		Short: "Have the server serve a store that it refuses as empty, foreign or stale",
		Args:  cobra.NoArgs,
	}
	var restorer controller.Restorer
	options := guard.AcceptOptions{CorrectJob: restorer.CorrectJob}
	flags := command.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "Only print what would happen.")
	flags.BoolVar(&options.OrphanPods, "orphan-pods", false,
		"Leave the pods whose job the store lacks running, without an owner.")
	flags.BoolVar(&options.DeletePods, "delete-pods", false,
		"Let the garbage collector delete the pods whose job the store lacks.")
	flags.BoolVar(&restorer.RunUnfinished, "run-unfinished", false,
		"Run the unfinished jobs of which the cluster has no trace, as after the loss of a cluster.")
	command.MarkFlagsMutuallyExclusive("orphan-pods", "delete-pods")
	kubeconfig := flags.String("kubeconfig", "",
		"The cluster's kubeconfig. Defaults to kubectl's, or to the in-cluster configuration.")
	namespace := flags.String("namespace", names.DefaultNamespace, "The server's namespace.")
	return withStore(command, func(ctx context.Context, backend store.Interface) error {
		clients, err := kube.ConnectAsUser(*kubeconfig, "")
		if err != nil {
			return err
		}
		return guard.New(backend, clients, *namespace).Accept(ctx, options, os.Stdout)
	})
}

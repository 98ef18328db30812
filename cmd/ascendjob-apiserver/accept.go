package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
)

func acceptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "accept-store",
		Short: "Have the server serve a store that it refuses as empty, foreign, stale or being deleted",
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
	return withStoreFlags(command, func(ctx context.Context, where storeFlags) error {
		clients, err := where.connect()
		if err != nil {
			return err
		}
		return where.withStore(ctx, false, func(backend store.Interface) error {
			if envelopes, ok := backend.(*cluster.Store); ok {
				if err := undelete(ctx, envelopes, options.DryRun); err != nil {
					return err
				}
			}
			return guard.New(backend, clients, where.namespace).Accept(ctx, options, os.Stdout)
		})
	})
}

func undelete(ctx context.Context, envelopes *cluster.Store, dryRun bool) error {
	beingDeleted, err := envelopes.IsBeingDeleted(ctx)
	switch {
	case err != nil:
		return err
	case beingDeleted && dryRun:
		fmt.Println("The store is being deleted. That would be undone.")
		return nil
	case beingDeleted:
		fmt.Println("Undoing the deletion of the store.")
	case dryRun:
		return nil
	}
	return envelopes.Undelete(ctx) // This also finishes an earlier run.
}

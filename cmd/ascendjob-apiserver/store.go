package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

// withLocation gives a command the server's flags for the location of the store.
func withLocation(command *cobra.Command, run func(context.Context, etcd.Location) error) *cobra.Command {
	var location etcd.Location
	location.AddFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := etcd.FlagsFromEnvironment(command.Flags()); err != nil {
			return err
		}
		return run(command.Context(), location)
	}
	return command
}

// withStore is withLocation for a command that needs an existing store, with or without a server running on it.
func withStore(command *cobra.Command, run func(context.Context, store.Interface) error) *cobra.Command {
	return withLocation(command, func(ctx context.Context, location etcd.Location) error {
		backend, err := location.Join(ctx, false)
		if err != nil {
			return err
		}
		defer backend.Close()
		return run(ctx, backend)
	})
}

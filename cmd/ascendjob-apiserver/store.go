package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
)

// withLocation completes a command that is told where the store is, as the server is.
func withLocation(command *cobra.Command, run func(context.Context, storage.Location) error) *cobra.Command {
	var location storage.Location
	location.AddFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := storage.FlagsFromEnvironment(command.Flags()); err != nil {
			return err
		}
		return run(command.Context(), location)
	}
	return command
}

// onStore completes a command that works on an existing store, with or without a server running on it.
func onStore(command *cobra.Command, run func(context.Context, *storage.Store) error) *cobra.Command {
	return withLocation(command, func(ctx context.Context, location storage.Location) error {
		store, err := location.Join(ctx, false)
		if err != nil {
			return err
		}
		defer store.Close()
		return run(ctx, store)
	})
}

func backupCommand() *cobra.Command {
	command := &cobra.Command{Use: "backup", Short: "Write every job, with its UID and status, to a file or standard output", Args: cobra.NoArgs}
	file := command.Flags().String("file", "", "The file to write, compressed if its name ends in .gz. Defaults to standard output.")
	return onStore(command, func(ctx context.Context, store *storage.Store) (err error) {
		var summary storage.Summary
		dump := func(out io.Writer) (err error) {
			summary, err = store.Dump(ctx, out)
			return err
		}
		if *file == "" {
			err = dump(os.Stdout)
		} else {
			err = storage.WriteFile(*file, dump)
		}
		if err == nil {
			warnOfUnreadable(summary.Unreadable)
			fmt.Fprintf(os.Stderr, "Backed up %d jobs.\n", summary.Jobs)
		}
		return err
	})
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore", Short: "Put a backup or a snapshot into a store", Args: cobra.NoArgs}
	file := command.Flags().String("file", "", "The file to read. Defaults to standard input.")
	replace := command.Flags().Bool("replace", false, "Restore even if the store has jobs, which are then lost. "+
		"A damaged store's files are set aside.")
	return withLocation(command, func(ctx context.Context, location storage.Location) (err error) {
		in := os.Stdin
		// The image has no ls.
		if names := (&storage.Snapshots{Dir: *file}).Names(); len(names) > 0 {
			return fmt.Errorf("%q is a folder. Name one of its snapshots, of which the last is the newest:\n  %s", *file, strings.Join(names, "\n  "))
		} else if *file != "" {
			if in, err = os.Open(*file); err != nil {
				return err
			}
		}
		backup, err := storage.ReadBackup(in)
		if err = errors.Join(err, in.Close()); err != nil {
			return err
		}
		if *replace {
			location.SetAsideDamaged = func(movedTo string) {
				fmt.Printf("The store's files are damaged, and have been set aside in %s.\n", movedTo)
			}
		}
		store, err := location.Join(ctx, true)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := store.Restore(ctx, backup, *replace); err != nil {
			return err
		}
		jobs, _ := backup.Salvage() // ReadBackup has checked them.
		warnOfUnreadable(jobs)
		fmt.Printf("Restored %d jobs. If the server does not serve them within seconds, see `%s accept-store --dry-run`.\n", len(backup.Jobs), names.Server)
		return nil
	})
}

func warnOfUnreadable(jobs []*v1.AscendJob) {
	for _, job := range jobs {
		if stored.IsPlaceholder(job) {
			fmt.Fprintf(os.Stderr, "Warning: %s. It was copied unchanged.\n", stored.Describe(job))
		}
	}
}

func acceptCommand() *cobra.Command {
	command := &cobra.Command{Use: "accept-store", Short: "Have the server serve a store that it refuses as empty, foreign or stale", Args: cobra.NoArgs}
	var restorer controller.Restorer
	override := guard.Override{CorrectJob: restorer.CorrectJob}
	flags := command.Flags()
	flags.BoolVar(&override.DryRun, "dry-run", false, "Only say what would happen.")
	flags.BoolVar(&override.OrphanPods, "orphan-pods", false, "Leave the pods whose job the store lacks running, without an owner.")
	flags.BoolVar(&override.DeletePods, "delete-pods", false, "Let the garbage collector delete them.")
	flags.BoolVar(&restorer.RunUnfinished, "run-unfinished", false, "Run the unfinished jobs of which the cluster has no trace, as after the loss of a cluster.")
	command.MarkFlagsMutuallyExclusive("orphan-pods", "delete-pods")
	kubeconfig := flags.String("kubeconfig", "", "The cluster. Defaults to kubectl's, or the one that this runs in.")
	namespace := flags.String("namespace", names.DefaultNamespace, "The server's namespace.")
	return onStore(command, func(ctx context.Context, store *storage.Store) error {
		clients, err := kube.ConnectAsUser(*kubeconfig, "")
		if err != nil {
			return err
		}
		return guard.New(store, clients, *namespace).Accept(ctx, override, os.Stdout)
	})
}

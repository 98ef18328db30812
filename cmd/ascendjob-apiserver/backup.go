package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup",
		Short: "Write every job, with its UID and status, to a file or standard output",
		Args:  cobra.NoArgs,
	}
	file := command.Flags().String("file", "",
		"The file to write, compressed if its name ends in .gz. Defaults to standard output.")
	return withStoreFlags(command, func(ctx context.Context, flags storeFlags) error {
		return flags.withStore(ctx, false, func(backend store.Interface) error { return backUp(ctx, backend, *file) })
	})
}

// backUp writes to standard output if path is empty.
func backUp(ctx context.Context, backend store.Interface, path string) error {
	contents, summary, err := backup.Take(ctx, backend)
	if err != nil {
		return err
	}
	if path == "" {
		err = contents.Write(os.Stdout)
	} else {
		err = backup.WriteFile(path, contents.Write)
	}
	if err != nil {
		return err
	}
	warnOfUnreadable(summary.Unreadable)
	fmt.Fprintf(os.Stderr, "Backed up %d jobs.\n", summary.Jobs)
	return nil
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore", Short: "Put a backup or a snapshot into a store", Args: cobra.NoArgs}
	file := command.Flags().String("file", "", "The file to read. Defaults to standard input.")
	replace := command.Flags().Bool("replace", false, "Restore even if the store has jobs, which are then lost. "+
		"A damaged store's files are set aside.")
	return withStoreFlags(command, func(ctx context.Context, flags storeFlags) error {
		contents, err := readBackup(*file)
		if err != nil {
			return err
		}
		return restore(ctx, flags, contents, *replace)
	})
}

// readBackup reads standard input if path is empty.
func readBackup(path string) (*backup.Backup, error) {
	if path == "" {
		return backup.Read(os.Stdin)
	}
	// The image has no ls, so this is how an administrator lists the snapshots.
	if snapshots := backup.SnapshotNames(path); len(snapshots) > 0 {
		return nil, fmt.Errorf("%q is a directory. Name one of its snapshots, of which the last is the newest:\n  %s",
			path, strings.Join(snapshots, "\n  "))
	}
	return backup.ReadFile(path)
}

func restore(ctx context.Context, flags storeFlags, contents *backup.Backup, replace bool) error {
	if replace {
		flags.Etcd.SetAsideDamaged = func(movedTo string) {
			fmt.Printf("The store's files are damaged, and have been set aside in %s.\n", movedTo)
		}
	}
	err := flags.withStore(ctx, true, func(backend store.Interface) error {
		return backup.Restore(ctx, backend, contents, replace)
	})
	if err != nil {
		return err
	}
	jobs, _ := contents.DecodeLenient() // Reading the backup has validated them.
	warnOfUnreadable(jobs)
	fmt.Printf("Restored %d jobs. If the server does not serve them within seconds, "+
		"see `%s accept-store --dry-run`.\n", len(contents.Jobs), names.Server)
	return nil
}

func warnOfUnreadable(jobs []*v1.AscendJob) {
	for _, job := range jobs {
		if stored.IsPlaceholder(job) {
			fmt.Fprintf(os.Stderr, "Warning: %s. It was copied unchanged.\n", stored.Describe(job))
		}
	}
}

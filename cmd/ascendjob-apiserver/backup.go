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
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup",
		Short: "Write every job, with its UID and status, to a file or standard output",
		Args:  cobra.NoArgs,
	}
	file := command.Flags().String("file", "",
		"The file to write, compressed if its name ends in .gz. Defaults to standard output.")
	return withStore(command, func(ctx context.Context, backend store.Interface) error {
		contents, summary, err := backup.Take(ctx, backend)
		if err != nil {
			return err
		}
		if *file == "" {
			err = contents.Write(os.Stdout)
		} else {
			err = backup.WriteFile(*file, contents.Write)
		}
		if err != nil {
			return err
		}
		warnOfUnreadable(summary.Unreadable)
		fmt.Fprintf(os.Stderr, "Backed up %d jobs.\n", summary.Jobs)
		return nil
	})
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore", Short: "Put a backup or a snapshot into a store", Args: cobra.NoArgs}
	file := command.Flags().String("file", "", "The file to read. Defaults to standard input.")
	replace := command.Flags().Bool("replace", false, "Restore even if the store has jobs, which are then lost. "+
		"A damaged store's files are set aside.")
	return withLocation(command, func(ctx context.Context, location etcd.Location) error {
		contents, err := readBackup(*file)
		if err != nil {
			return err
		}
		return restore(ctx, location, contents, *replace)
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

func restore(ctx context.Context, location etcd.Location, contents *backup.Backup, replace bool) error {
	if replace {
		location.SetAsideDamaged = func(movedTo string) {
			fmt.Printf("The store's files are damaged, and have been set aside in %s.\n", movedTo)
		}
	}
	backend, err := location.Join(ctx, true)
	if err != nil {
		return err
	}
	defer backend.Close()
	if err := backup.Restore(ctx, backend, contents, replace); err != nil {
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

package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// Training can run as any user, so everyone may read the files.
const (
	dirMode  fs.FileMode = 0o755
	fileMode fs.FileMode = 0o644
)

var errNotADirectory = errors.New("something other than a directory, such as a symbolic link, is in its place")

// directory is a destination on shared storage. Pods can write there too, so every access goes through an os.Root,
// which follows no symbolic link to the outside.
type directory struct {
	root, name string
}

func (directory) kind() string { return metrics.ToSharedStorage }

func (d directory) String() string { return "the directory " + filepath.Join(d.root, d.name) }

func (d directory) holds(_ context.Context, table *tablecache.Snapshot) (holds bool) {
	return d.withRoot(false, func(own *os.Root) error {
		holds = tablefile.Holds(own, table.Table.JSON)
		return nil
	}) == nil && holds
}

// put creates the directory at once, so that pods can mount it. It creates no file until there is a table, because
// start scripts wait for the file to exist.
func (d directory) put(ctx context.Context, table *tablecache.Snapshot, allPodsNew bool) error {
	return d.withRoot(true, func(own *os.Root) error {
		before := statFiles(own)
		if err := writeFiles(own, table.Table, allPodsNew); err != nil {
			return err
		}
		// Files are replaced and never rewritten, so a change shows as a different file.
		if !slices.EqualFunc(before, statFiles(own), os.SameFile) {
			logWrite(ctx, d, table, !table.Table.Completed())
		}
		return nil
	})
}

func writeFiles(dir *os.Root, table *ranktable.Table, allPodsNew bool) error {
	switch {
	case !table.Completed():
		return tablefile.Withdraw(dir, fileMode)
	case allPodsNew:
		return tablefile.WriteFirst(dir, table.JSON, fileMode)
	default:
		return tablefile.Write(dir, table.JSON, fileMode, time.Now())
	}
}

// statFiles describes the table's file and the version's file, as far as they exist.
func statFiles(dir *os.Root) (files []fs.FileInfo) {
	for _, name := range []string{tablefile.TableName, tablefile.VersionName} {
		if file, err := dir.Lstat(name); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// remove deletes the files that put has written. It also deletes the directory, unless that holds other files.
func (d directory) remove() error {
	err := d.withRoot(false, tablefile.Remove)
	if err == nil {
		err = syscall.Rmdir(filepath.Join(d.root, d.name))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, errNotADirectory) {
		return nil
	}
	return err
}

func (d directory) withRoot(create bool, do func(own *os.Root) error) (err error) {
	shared, err := os.OpenRoot(d.root)
	if err != nil {
		return fmt.Errorf("the server has no shared storage (see its flag --ranktable-dir): %w", err)
	}
	defer func() { err = errors.Join(err, shared.Close()) }()
	if create {
		if err := shared.Mkdir(d.name, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}

	// A link could also lead to another workload's directory, which a Root allows.
	named, err := shared.Lstat(d.name)
	if err != nil {
		return err
	} else if !named.IsDir() {
		return errNotADirectory
	}
	own, err := shared.OpenRoot(d.name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, own.Close()) }()
	if opened, err := own.Stat("."); err != nil || !os.SameFile(named, opened) {
		return errors.Join(errNotADirectory, err)
	}

	if create && named.Mode()&dirMode != dirMode {
		_ = own.Chmod(".", named.Mode()|dirMode) // If it is another user's, its mode is their choice.
	}
	return do(own)
}

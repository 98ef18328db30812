package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// Training runs as any user.
const folderMode, fileMode fs.FileMode = 0o755, 0o644

var errNotAFolder = errors.New("something other than a folder, such as a symbolic link, is in its place")

// folder is a destination on shared storage. Pods can write there too, so every access goes
// through an os.Root, which no link leads out of.
type folder struct {
	root, name string
}

func (folder) kind() string { return metrics.ToFolder }

func (f folder) String() string { return "the folder " + filepath.Join(f.root, f.name) }

func (f folder) holds(_ context.Context, table *tablecache.Snapshot) (holds bool) {
	return f.inside(false, func(own *os.Root) error {
		holds = tablefile.Holds(own, table.Table.JSON)
		return nil
	}) == nil && holds
}

// put makes the folder at once, for pods to mount, but no file until there is a table: start
// scripts take the file's presence for a sign.
func (f folder) put(_ context.Context, table *tablecache.Snapshot, allPodsNew bool) error {
	return f.inside(true, func(own *os.Root) error {
		switch {
		case !table.Table.Completed():
			return tablefile.Withdraw(own, fileMode)
		case allPodsNew:
			return tablefile.WriteFirst(own, table.Table.JSON, fileMode)
		default:
			return tablefile.Write(own, table.Table.JSON, fileMode, time.Now())
		}
	})
}

// remove deletes our files, and the folder unless it holds others.
func (f folder) remove() error {
	err := f.inside(false, tablefile.Remove)
	if err == nil {
		err = syscall.Rmdir(filepath.Join(f.root, f.name))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, errNotAFolder) {
		return nil
	}
	return err
}

func (f folder) inside(create bool, do func(own *os.Root) error) (err error) {
	shared, err := os.OpenRoot(f.root)
	if err != nil {
		return fmt.Errorf("the server has no shared storage (see its flag --ranktable-dir): %w", err)
	}
	defer func() { err = errors.Join(err, shared.Close()) }()
	if create {
		if err := shared.Mkdir(f.name, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}

	// A link could also lead to another workload's folder, which a Root allows.
	named, err := shared.Lstat(f.name)
	if err != nil {
		return err
	} else if !named.IsDir() {
		return errNotAFolder
	}
	own, err := shared.OpenRoot(f.name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, own.Close()) }()
	if opened, err := own.Stat("."); err != nil || !os.SameFile(named, opened) {
		return errors.Join(errNotAFolder, err)
	}

	if create && named.Mode()&folderMode != folderMode {
		_ = own.Chmod(".", named.Mode()|folderMode) // If it is another user's, its mode is their choice.
	}
	return do(own)
}

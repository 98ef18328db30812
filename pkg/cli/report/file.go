package report

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// pendingFile is a temporary file beside the report. It takes the report's name only when it is complete, so a reader
// never sees half a page, and a failure leaves an earlier report as it was.
type pendingFile struct {
	path      string
	temporary *os.File
}

// createPendingFile finds a bad path before the command has spent time on the cluster.
func createPendingFile(path string) (*pendingFile, error) {
	f := &pendingFile{path: path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		f.path = target
	}
	old, err := os.Stat(f.path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, writeError(path, err)
	case err == nil && old.IsDir():
		return nil, writeError(path, errors.New("it is a directory"))
	case err == nil && !old.Mode().IsRegular():
		return nil, writeError(path, errors.New("it is not a regular file; for the standard output, use --file -"))
	}
	// A report has lines of logs, so it must not become readable by more users than the file that it replaces.
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	name := filepath.Join(filepath.Dir(f.path), ".report-"+rand.Text())
	if f.temporary, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return nil, writeError(path, fmt.Errorf("the directory %s: %w", filepath.Dir(name), errors.Unwrap(err)))
	}
	return f, nil
}

func (f *pendingFile) commit(content []byte) error {
	_, err := f.temporary.Write(content)
	if err = errors.Join(err, f.temporary.Sync(), f.temporary.Close()); err == nil {
		err = os.Rename(f.temporary.Name(), f.path)
	}
	if err != nil {
		return writeError(f.path, err)
	}
	return nil
}

// discard does nothing after a commit that has succeeded.
func (f *pendingFile) discard() {
	_ = f.temporary.Close()
	_ = os.Remove(f.temporary.Name())
}

func writeError(path string, err error) error {
	return fmt.Errorf("cannot write the report to %s: %w", path, err)
}

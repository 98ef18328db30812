package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// Install copies the running binary into a directory, for any user to run. The agent's image has no cp.
func Install(options *Options, dir string) error {
	if err := copySelf(dir); err != nil {
		return options.RecordFailure(fmt.Errorf("installing the supervisor in %s: %w", dir, err))
	}
	return nil
}

func copySelf(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It was only read.

	// An init container can run again, for example after a reboot. So the copy replaces an earlier one in one step.
	target, err := os.CreateTemp(dir, ".install-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(target.Name()) }() // After the rename, there is nothing to remove.
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(0o555), target.Close()); err != nil {
		return err
	}
	return os.Rename(target.Name(), filepath.Join(dir, tablefile.BinaryName))
}

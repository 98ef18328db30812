package unpack

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// Options is what the command line sets.
type Options struct {
	// Archive is the directory with the parts. It is empty if the agent is not asked to unpack.
	Archive string

	checksum string
	dir      string
	doneFile string
	skipped  []string
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Archive, "unpack", "",
		"unpack the archive whose parts are 0, 1, ... in the `directory`, and run the command that follows --")
	flags.StringVar(&o.checksum, "unpack-sha256", "", "with --unpack, the `checksum` that the archive must have")
	flags.StringVar(&o.dir, "unpack-to", "", "with --unpack, the `directory` that gets the files")
	flags.StringVar(&o.doneFile, "unpack-done", "",
		"with --unpack, a `file` that is created afterwards; if it exists, nothing is unpacked")
	skip := func(name string) error {
		o.skipped = append(o.skipped, name)
		return nil
	}
	flags.Func("unpack-skip", "with --unpack, a relative `path` to leave alone; can be repeated", skip)
}

// Run unpacks the archive, and replaces this process with the command. It returns only if it fails, with an exit code.
func Run(options Options, command []string) (int, error) {
	if options.checksum == "" || options.dir == "" || options.doneFile == "" || len(command) == 0 {
		return 2, errors.New("--unpack needs --unpack-sha256, --unpack-to, --unpack-done, and a command after --")
	}
	if err := unpackOnce(options); err != nil {
		return 1, fmt.Errorf("unpacking the job's code into %s: %w", options.dir, err)
	}

	// Like a container runtime, this accepts a PATH that has the current directory.
	file, err := exec.LookPath(command[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(file, command, os.Environ())
	} else {
		err = errors.Unwrap(err)
	}
	code := 126 // These are the codes of a shell.
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = 127
	}
	return code, fmt.Errorf("cannot run %q: %w", command[0], err)
}

// unpackOnce leaves the directory alone in a restarted container, because the command may have changed the files.
func unpackOnce(options Options) error {
	if _, err := os.Stat(options.doneFile); err == nil {
		return nil
	}
	archive, err := readParts(options.Archive)
	if err != nil {
		return err
	}
	if checksum := fmt.Sprintf("%x", sha256.Sum256(archive)); checksum != options.checksum {
		return fmt.Errorf("the Secrets of spec.workdir have the checksum %s, but spec.workdir.sha256 is %s",
			checksum, options.checksum)
	}
	root, err := os.OpenRoot(options.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }() // Every file has been closed.
	if err := extract(root, bytes.NewReader(archive), options.skipped); err != nil {
		return err
	}
	return os.WriteFile(options.doneFile, nil, 0o644)
}

// readParts joins the parts. They are small, because each is a Secret.
func readParts(dir string) ([]byte, error) {
	var archive []byte
	for i := 0; ; i++ {
		part, err := os.ReadFile(filepath.Join(dir, strconv.Itoa(i)))
		switch {
		case errors.Is(err, fs.ErrNotExist) && i > 0:
			return archive, nil
		case err != nil:
			return nil, err
		}
		archive = append(archive, part...)
	}
}

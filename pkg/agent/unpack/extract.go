package unpack

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxStreamBytes leaves room for headers. It bounds the work for data that belongs to no file.
const maxStreamBytes = 2 * MaxBytes

// extract writes a tar.gz into a directory, except for the skipped paths and what is below them. It overwrites what an
// interrupted call has left. It does not empty the directory first, because a volume can be mounted inside it.
//
// The files get the current time. So Python never takes a .pyc file from elsewhere for the result of a newer source.
func extract(root *os.Root, archive io.Reader, skipped []string) error {
	stream, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("reading the archive: %w", err)
	}
	reader := tar.NewReader(io.LimitReader(stream, maxStreamBytes))
	directories := map[string]fs.FileMode{}
	remaining := int64(MaxBytes)
	for count := 1; ; count++ {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return setModes(root, directories)
		case err != nil:
			return fmt.Errorf("reading the archive: %w", err)
		case count > MaxEntries:
			return fmt.Errorf("the archive has more than %d entries", MaxEntries)
		case header.Size > remaining:
			return fmt.Errorf("the archive has more than %d MiB of files", MaxBytes>>20)
		case header.Typeflag == tar.TypeXGlobalHeader: // `git archive` records the commit in it.
			continue
		case !filepath.IsLocal(header.Name):
			return fmt.Errorf("the entry %q is outside the directory", header.Name)
		}
		remaining -= max(header.Size, 0)

		// The top directory is a volume, which belongs to the kubelet.
		name := path.Clean(header.Name)
		isAbove := func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
		if name == "." || slices.ContainsFunc(skipped, isAbove) {
			continue
		}
		if header.Typeflag == tar.TypeDir {
			directories[name] = header.FileInfo().Mode().Perm()
		}
		if err := writeEntry(root, name, header, reader); err != nil {
			return entryError(name, err)
		}
	}
}

func writeEntry(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		// A read-only directory gets its mode after its content.
		if err := root.MkdirAll(name, 0o755); err != nil {
			return err
		}
		return root.Chmod(name, 0o755)
	}

	create := func() error {
		switch header.Typeflag {
		case tar.TypeReg:
			return writeFile(root, name, header.FileInfo().Mode().Perm(), content)
		case tar.TypeSymlink:
			return root.Symlink(header.Linkname, name)
		case tar.TypeLink:
			return root.Link(header.Linkname, name)
		}
		return errors.New("it is not a regular file, a directory or a link")
	}
	// Trying first saves two calls for nearly every file.
	err := create()
	switch {
	case errors.Is(err, fs.ErrExist):
		err = root.Remove(name)
	case errors.Is(err, fs.ErrNotExist):
		err = root.MkdirAll(path.Dir(name), 0o755)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return create()
}

func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// The umask does not apply to Chmod.
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// setModes starts with the deepest directories, because a parent's mode can deny access to them.
func setModes(root *os.Root, directories map[string]fs.FileMode) error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(directories))) {
		if err := root.Chmod(name, directories[name]); err != nil {
			return entryError(name, err)
		}
	}
	return nil
}

// entryError quotes the name, which can have any bytes, in place of the error's own path.
func entryError(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("the entry %q: %w", name, err)
}

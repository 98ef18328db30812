// Package workdir packs a local directory, and stores it in Secrets for a job's spec.workdir. It is not for use outside
// this module.
package workdir

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// partBytes keeps a Secret under 1 MiB with its metadata. A part's name does not include this size, so another size
// needs another namePrefix.
const partBytes = 1000 << 10

// modTime is the time of every entry, so that the checksum depends only on the content. It is after 1980, which zip
// requires of anyone who unpacks the archive by hand.
var modTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Archive is a directory as a tar file that is compressed with gzip.
type Archive struct {
	// Files counts the regular files, and UnpackedBytes is their total size.
	Files         int
	UnpackedBytes int64
	// Warnings has a line for the user about anything surprising that was left out.
	Warnings []string

	data []byte
}

// Pack reads a directory. It leaves out .git, and what .gitignore files exclude. An error is one line for the user.
func Pack(dir string) (*Archive, error) {
	archive, err := pack(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot send the directory %q: %w", dir, err)
	}
	return archive, nil
}

func pack(dir string) (*Archive, error) {
	tree, err := readTree(dir)
	if err != nil {
		return nil, err
	}
	archive := &Archive{Warnings: tree.warnings()}
	for _, entry := range tree.entries {
		if entry.mode.IsRegular() {
			archive.Files++
			archive.UnpackedBytes += entry.size
		}
	}
	if err := checkUnpackedSize(tree.entries, archive.UnpackedBytes); err != nil {
		return nil, err
	}
	archive.data, err = compress(tree)
	if errors.Is(err, errFull) {
		return nil, compressedSizeError(tree.entries)
	}
	return archive, err
}

// CompressedBytes is the size that the cluster stores.
func (a *Archive) CompressedBytes() int64 { return int64(len(a.data)) }

// Spec returns the value for a job's spec.workdir.
func (a *Archive) Spec() *v1.Workdir {
	checksum := fmt.Sprintf("%x", sha256.Sum256(a.data))
	return &v1.Workdir{SHA256: checksum, SecretNames: partNames(checksum, len(a.parts()))}
}

func (a *Archive) parts() [][]byte { return slices.Collect(slices.Chunk(a.data, partBytes)) }

func compress(tree *tree) ([]byte, error) {
	var buffer limitedBuffer
	compressor := gzip.NewWriter(&buffer)
	writer := tar.NewWriter(compressor)
	reader := bufio.NewReaderSize(nil, 64<<10)
	for _, entry := range tree.entries {
		if err := writeEntry(writer, reader, tree.root, entry); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), compressor.Close())
	return buffer.data.Bytes(), err
}

func writeEntry(writer *tar.Writer, reader *bufio.Reader, root string, entry entry) error {
	// The GNU format keeps a name as bytes, in any encoding and of any length.
	header := &tar.Header{Format: tar.FormatGNU, Name: entry.name, ModTime: modTime}
	switch entry.mode.Type() {
	case fs.ModeSymlink:
		// A link's own mode has no meaning, and differs between systems.
		header.Typeflag = tar.TypeSymlink
		header.Linkname = entry.target
		header.Mode = int64(fs.ModePerm)
		return writer.WriteHeader(header)
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		header.Mode = permissions(runtime.GOOS, entry.mode, nil)
		return writer.WriteHeader(header)
	}

	file, err := os.Open(filepath.Join(root, entry.name))
	if err != nil {
		return unreadable(entry.name, err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	reader.Reset(file)
	start, _ := reader.Peek(2) // A short file is no error, and the copy finds any other.
	header.Typeflag = tar.TypeReg
	header.Size = entry.size
	header.Mode = permissions(runtime.GOOS, entry.mode, start)
	if err := writer.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(writer, reader, entry.size)
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%q changed while it was read; try again, or add it to .gitignore", entry.name)
	case err != nil:
		return unreadable(entry.name, err)
	}
	return nil
}

// permissions returns the mode that an entry has in the pod. Windows has no such modes, so there a script is recognized
// by the start of its content.
func permissions(system string, mode fs.FileMode, start []byte) int64 {
	switch {
	case system != "windows":
		return int64(mode.Perm())
	case mode.IsDir() || strings.HasPrefix(string(start), "#!"):
		return 0o755
	}
	return 0o644
}

var errFull = errors.New("the archive is too large")

// limitedBuffer stops the packing as soon as the archive is too large.
type limitedBuffer struct{ data bytes.Buffer }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if b.data.Len()+len(data) > maxCompressedBytes {
		return 0, errFull
	}
	return b.data.Write(data)
}

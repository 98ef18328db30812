// Package tablefile is what the server and ranktable-agent share: how hccl.json and its version are
// kept in a folder that is read while it changes, and how they talk. It uses the standard library
// only. It is not for use outside this module.
package tablefile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The names of the two files, which are also the keys of a ConfigMap.
const (
	TableName   = "hccl.json"
	VersionName = "version"
)

const maxVersionBytes = 32

// NextVersion is the version to go with new content: the Unix time, or if that would not be above
// the last, one more. TaskD waits for it to rise.
func NextVersion(last string, now time.Time) string {
	return strconv.FormatInt(max(now.Unix(), parseVersion(last)+1), 10)
}

// ValidVersion reports whether TaskD would take a version to stand for a table.
func ValidVersion(version string) bool { return parseVersion(version) > 0 }

func parseVersion(text string) int64 {
	version, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || version == math.MaxInt64 {
		return 0
	}
	return version
}

// Holds reports whether the folder's table is the given one.
func Holds(folder *os.Root, table []byte) bool {
	content, _ := read(folder, TableName, len(table))
	return bytes.Equal(content, table)
}

// Exists reports whether the folder has anything in the table's place.
func Exists(folder *os.Root) bool {
	_, err := folder.Lstat(TableName)
	return err == nil
}

// Write puts a table in the folder, and then its version, unless both are there. A reader sees
// each file whole, old or new.
func Write(folder *os.Root, table []byte, mode fs.FileMode, now time.Time) error {
	content, tableTime := read(folder, TableName, len(table))
	if !bytes.Equal(content, table) {
		return Stream(folder, bytes.NewReader(table), mode, now)
	}
	if hasVersionSince(folder, tableTime) {
		return nil
	}
	return raiseVersion(folder, mode, now)
}

// Stream is Write for a table that is known to be new, and too large to hold in memory. If the
// reader fails, the folder stays as it was.
func Stream(folder *os.Root, table io.Reader, mode fs.FileMode, now time.Time) error {
	if err := replace(folder, TableName, table, mode); err != nil {
		return err
	}
	return raiseVersion(folder, mode, now)
}

func raiseVersion(folder *os.Root, mode fs.FileMode, now time.Time) error {
	version, _ := read(folder, VersionName, maxVersionBytes)
	return replace(folder, VersionName, strings.NewReader(NextVersion(string(version), now)), mode)
}

// hasVersionSince reports whether the folder has a valid version that is no older than its table.
// An older one means that the last writer died between the two.
func hasVersionSince(folder *os.Root, tableTime time.Time) bool {
	version, versionTime := read(folder, VersionName, maxVersionBytes)
	return ValidVersion(string(version)) && !versionTime.Before(tableTime)
}

// CurrentETag identifies the folder's table. It is empty unless both files are there and agree.
func CurrentETag(folder *os.Root) string {
	info, err := folder.Lstat(TableName)
	if err != nil || !info.Mode().IsRegular() || !hasVersionSince(folder, info.ModTime()) {
		return ""
	}
	file, err := folder.Open(TableName)
	if err != nil {
		return ""
	}
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	if errors.Join(err, file.Close()) != nil {
		return ""
	}
	return etagOf(digest)
}

// Remove deletes both files.
func Remove(folder *os.Root) error {
	var errs []error
	for _, name := range []string{TableName, VersionName, temporary(TableName), temporary(VersionName)} {
		if err := folder.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// read returns nothing unless name is a regular file of at most limit bytes. Pods can write in the
// folder too, so it may as well be a link, a pipe or huge.
func read(folder *os.Root, name string, limit int) (content []byte, modified time.Time) {
	info, err := folder.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > int64(limit) {
		return nil, modified
	}
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, modified
	}
	content = make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	if errors.Join(err, file.Close()) != nil {
		return nil, modified
	}
	return content, info.ModTime()
}

func temporary(name string) string { return "." + name + ".new" }

func replace(folder *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := folder.Remove(temporary(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := folder.OpenFile(temporary(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Chmod undoes the umask.
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = folder.Rename(temporary(name), name)
	}
	if err != nil {
		return errors.Join(err, folder.Remove(temporary(name)))
	}
	return nil
}

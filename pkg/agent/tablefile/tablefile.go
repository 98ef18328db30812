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
	"os"
	"strings"
	"syscall"
	"time"
)

// The names of the two files, which are also the keys of a ConfigMap.
const (
	TableName   = "hccl.json"
	VersionName = "version"
)

// lastVersionName is a file that keeps the version of a withdrawn table, so that the next one is above
// it whatever the clock says.
const lastVersionName = ".version.last"

const maxVersionBytes = 32

// Holds reports whether the folder's table is the given one.
func Holds(folder *os.Root, table []byte) bool {
	content, _ := read(folder, TableName, len(table))
	return bytes.Equal(content, table)
}

func exists(folder *os.Root, name string) bool {
	_, err := folder.Lstat(name)
	return err == nil
}

// Write puts a completed table in the folder, and then its version, unless both are there. A reader
// sees each file whole, old or new.
func Write(folder *os.Root, table []byte, mode fs.FileMode, now time.Time) error {
	content, tableTime := read(folder, TableName, len(table))
	if !bytes.Equal(content, table) {
		return Stream(folder, bytes.NewReader(table), mode, now)
	}
	if hasVersionSince(folder, tableTime) {
		return nil
	}
	return setVersion(folder, nextVersionIn(folder, now), mode)
}

// Stream is Write for a table that is known to be new, and too large to hold in memory. If the
// reader fails, the folder stays as it was.
func Stream(folder *os.Root, table io.Reader, mode fs.FileMode, now time.Time) error {
	if err := replace(folder, TableName, table, mode); err != nil {
		return err
	}
	return setVersion(folder, nextVersionIn(folder, now), mode)
}

// WriteFirst is Write for pods of which none has seen an earlier table.
func WriteFirst(folder *os.Root, table []byte, mode fs.FileMode) error {
	if err := replace(folder, TableName, bytes.NewReader(table), mode); err != nil {
		return err
	}
	return setVersion(folder, BaseVersion, mode)
}

// Withdraw puts Initializing in the place of the folder's table, if it has one. The version goes down
// first, so that it never stands high beside Initializing.
func Withdraw(folder *os.Root, mode fs.FileMode) error {
	if version, _ := read(folder, VersionName, maxVersionBytes); parseVersion(string(version)) > 0 {
		if err := replace(folder, lastVersionName, bytes.NewReader(version), mode); err != nil {
			return err
		}
		if err := replace(folder, VersionName, strings.NewReader(BaseVersion), mode); err != nil {
			return err
		}
	}
	if !exists(folder, TableName) || Holds(folder, []byte(Initializing)) {
		return nil
	}
	return replace(folder, TableName, strings.NewReader(Initializing), mode)
}

// nextVersionIn takes a folder without a version to have had no table.
func nextVersionIn(folder *os.Root, now time.Time) string {
	if !exists(folder, VersionName) && !exists(folder, lastVersionName) {
		return BaseVersion
	}
	current, _ := read(folder, VersionName, maxVersionBytes)
	last, _ := read(folder, lastVersionName, maxVersionBytes)
	return NextVersion(HigherVersion(string(current), string(last)), now)
}

func setVersion(folder *os.Root, version string, mode fs.FileMode) error {
	if err := replace(folder, VersionName, strings.NewReader(version), mode); err != nil {
		return err
	}
	return remove(folder, lastVersionName)
}

// hasVersionSince reports whether the folder has a valid version that is no older than its table.
// Otherwise the last writer died half way through Write or Withdraw.
func hasVersionSince(folder *os.Root, tableTime time.Time) bool {
	version, versionTime := read(folder, VersionName, maxVersionBytes)
	return ValidVersion(string(version)) && !versionTime.Before(tableTime) && !exists(folder, lastVersionName)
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

// Remove deletes every file that this package writes.
func Remove(folder *os.Root) error {
	var errs []error
	for _, name := range []string{TableName, VersionName, lastVersionName} {
		errs = append(errs, remove(folder, name), remove(folder, temporary(name)))
	}
	return errors.Join(errs...)
}

func remove(folder *os.Root, name string) error {
	if err := folder.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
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
	if err := remove(folder, temporary(name)); err != nil {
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

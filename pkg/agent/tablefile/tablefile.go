// Package tablefile is shared by the server and ranktable-agent. It defines their protocol, and writes hccl.json and
// its version so that readers never see a partial file. It uses the standard library only. It is not for use outside
// this module.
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

// Holds reports whether the directory's table is the given one.
func Holds(dir *os.Root, table []byte) bool {
	content, _ := read(dir, TableName, len(table))
	return bytes.Equal(content, table)
}

func exists(dir *os.Root, name string) bool {
	_, err := dir.Lstat(name)
	return err == nil
}

// Write puts a completed table in the directory, and then its version, unless both are there. A reader
// sees each file whole, old or new.
func Write(dir *os.Root, table []byte, mode fs.FileMode, now time.Time) error {
	content, tableTime := read(dir, TableName, len(table))
	if !bytes.Equal(content, table) {
		return Stream(dir, bytes.NewReader(table), mode, now)
	}
	if hasVersionSince(dir, tableTime) {
		return nil
	}
	return setVersion(dir, nextVersionIn(dir, now), mode)
}

// Stream is Write for a table that is known to be new, and too large to hold in memory. If the
// reader fails, the directory stays as it was.
func Stream(dir *os.Root, table io.Reader, mode fs.FileMode, now time.Time) error {
	if err := replace(dir, TableName, table, mode); err != nil {
		return err
	}
	return setVersion(dir, nextVersionIn(dir, now), mode)
}

// WriteFirst is Write for pods of which none has seen an earlier table.
func WriteFirst(dir *os.Root, table []byte, mode fs.FileMode) error {
	if err := replace(dir, TableName, bytes.NewReader(table), mode); err != nil {
		return err
	}
	return setVersion(dir, BaseVersion, mode)
}

// Withdraw replaces the directory's table, if it has one, with Initializing. The version is reset first, so that a
// reader never sees Initializing together with a high version.
func Withdraw(dir *os.Root, mode fs.FileMode) error {
	if version, _ := read(dir, VersionName, maxVersionBytes); parseVersion(string(version)) > 0 {
		if err := replace(dir, lastVersionName, bytes.NewReader(version), mode); err != nil {
			return err
		}
		if err := replace(dir, VersionName, strings.NewReader(BaseVersion), mode); err != nil {
			return err
		}
	}
	if !exists(dir, TableName) || Holds(dir, []byte(Initializing)) {
		return nil
	}
	return replace(dir, TableName, strings.NewReader(Initializing), mode)
}

// nextVersionIn returns the version for a new table. A directory without a version has had no table.
func nextVersionIn(dir *os.Root, now time.Time) string {
	if !exists(dir, VersionName) && !exists(dir, lastVersionName) {
		return BaseVersion
	}
	current, _ := read(dir, VersionName, maxVersionBytes)
	last, _ := read(dir, lastVersionName, maxVersionBytes)
	return NextVersion(HigherVersion(string(current), string(last)), now)
}

func setVersion(dir *os.Root, version string, mode fs.FileMode) error {
	if err := replace(dir, VersionName, strings.NewReader(version), mode); err != nil {
		return err
	}
	return remove(dir, lastVersionName)
}

// hasVersionSince reports whether the directory has a valid version that is no older than its table.
// Otherwise the last writer died half way through Write or Withdraw.
func hasVersionSince(dir *os.Root, tableTime time.Time) bool {
	version, versionTime := read(dir, VersionName, maxVersionBytes)
	return ValidVersion(string(version)) && !versionTime.Before(tableTime) && !exists(dir, lastVersionName)
}

// CurrentETag identifies the directory's table. It is empty unless both files are there and agree.
func CurrentETag(dir *os.Root) string {
	info, err := dir.Lstat(TableName)
	if err != nil || !info.Mode().IsRegular() || !hasVersionSince(dir, info.ModTime()) {
		return ""
	}
	file, err := dir.Open(TableName)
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
func Remove(dir *os.Root) error {
	var errs []error
	for _, name := range []string{TableName, VersionName, lastVersionName} {
		errs = append(errs, remove(dir, name), remove(dir, temporary(name)))
	}
	return errors.Join(errs...)
}

func remove(dir *os.Root, name string) error {
	if err := dir.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// read returns nothing unless name is a regular file of at most limit bytes. Pods can write in the
// directory too, so the file could be a link, a pipe or huge.
func read(dir *os.Root, name string, limit int) (content []byte, modified time.Time) {
	info, err := dir.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > int64(limit) {
		return nil, modified
	}
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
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

func replace(dir *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := remove(dir, temporary(name)); err != nil {
		return err
	}
	file, err := dir.OpenFile(temporary(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Chmod undoes the umask.
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = dir.Rename(temporary(name), name)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(temporary(name)))
	}
	return nil
}

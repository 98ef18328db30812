package etcd

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const backupKind = "AscendJobBackup"

// Backup is a store at one moment. As a file it is lines of JSON: a header, then each job or, for a
// job that cannot be read, a rawLine.
type Backup struct {
	// Store is the zero value for jobs that come from elsewhere.
	Store Identity
	Taken time.Time
	Jobs  []json.RawMessage
}

type backupHeader struct {
	Kind  string    `json:"kind"`
	Store Identity  `json:"store"`
	Taken time.Time `json:"taken"`
	// Jobs shows whether the file is whole.
	Jobs int `json:"jobs"`
}

// Write writes the backup's file.
func (b *Backup) Write(out io.Writer) error {
	buffered := bufio.NewWriter(out)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	header := backupHeader{Kind: backupKind, Store: b.Store, Taken: b.Taken, Jobs: len(b.Jobs)}
	if err := lines.Encode(header); err != nil {
		return err
	}
	for _, job := range b.Jobs {
		if err := lines.Encode(job); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// ReadBackup reads a whole file, compressed or not, and fails if it is damaged or cut short.
func ReadBackup(in io.Reader) (*Backup, error) {
	buffered := bufio.NewReader(in)
	in = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if in, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("the backup is damaged: %w", err)
		}
	}
	// PowerShell redirects output to a file in UTF-16.
	lines := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))

	var header backupHeader
	if err := lines.Decode(&header); err != nil {
		return nil, fmt.Errorf("this is not a backup, or its first line is damaged: %w", err)
	} else if header.Kind != backupKind {
		return nil, errors.New(`this is not a backup: its first line must have "kind":"` + backupKind + `"`)
	}
	if err := header.Store.CheckFormat(); err != nil {
		return nil, fmt.Errorf("the backup cannot be read: %w", err)
	}
	backup := &Backup{Store: header.Store, Taken: header.Taken}
	for {
		var job json.RawMessage
		if err := lines.Decode(&job); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("the backup is damaged or cut short after %d of its %d jobs: %w", len(backup.Jobs), header.Jobs, err)
		}
		backup.Jobs = append(backup.Jobs, job)
	}
	if len(backup.Jobs) != header.Jobs {
		return nil, fmt.Errorf("the backup has %d jobs, but its first line says %d", len(backup.Jobs), header.Jobs)
	}
	_, err := backup.records()
	return backup, err
}

const partialFile = ".ascendjob-backup.partial"

// WriteFile makes a private file appear whole or not at all, and compresses one whose name ends in .gz.
func WriteFile(path string, write func(io.Writer) error) error {
	// Always the same name, so that what a crash leaves is cleared away by the next try.
	partial := filepath.Join(filepath.Dir(path), partialFile)
	if err := os.Remove(partial); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if filepath.Ext(path) == ".gz" {
		compressed := gzip.NewWriter(file)
		err = errors.Join(write(compressed), compressed.Close())
	} else {
		err = write(file)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}

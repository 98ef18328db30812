// Package backup copies a store to a file and back, and keeps periodic snapshots. It works with any back end. It is
// not for use outside this module.
package backup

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

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const backupKind = "AscendJobBackup"

// Backup is a store at one moment. As a file it is lines of JSON: a header, then each job or, for a
// job that cannot be read, a rawLine.
type Backup struct {
	// Store is the zero value if the jobs come from a CRD.
	Store store.Identity
	Taken time.Time
	Jobs  []json.RawMessage
}

type fileHeader struct {
	Kind  string         `json:"kind"`
	Store store.Identity `json:"store"`
	Taken time.Time      `json:"taken"`
	// Jobs shows whether the file is complete.
	Jobs int `json:"jobs"`
}

// Write writes the backup's file.
func (b *Backup) Write(out io.Writer) error {
	buffered := bufio.NewWriter(out)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	header := fileHeader{Kind: backupKind, Store: b.Store, Taken: b.Taken, Jobs: len(b.Jobs)}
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

// Read reads a whole file, compressed or not. It fails if the file is damaged or truncated.
func Read(in io.Reader) (*Backup, error) {
	in, err := decompress(in)
	if err != nil {
		return nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	// PowerShell redirects output to a file in UTF-16.
	lines := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	header, err := readHeader(lines)
	if err != nil {
		return nil, err
	}

	backup := &Backup{Store: header.Store, Taken: header.Taken}
	for {
		var job json.RawMessage
		err := lines.Decode(&job)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("the backup is damaged or cut short after %d of its %d jobs: %w",
				len(backup.Jobs), header.Jobs, err)
		}
		backup.Jobs = append(backup.Jobs, job)
	}
	if len(backup.Jobs) != header.Jobs {
		return nil, fmt.Errorf("the backup has %d jobs, but its first line says %d", len(backup.Jobs), header.Jobs)
	}
	_, err = backup.records()
	return backup, err
}

// ReadFile is Read for a path.
func ReadFile(path string) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	backup, err := Read(file)
	return backup, errors.Join(err, file.Close())
}

// decompress passes through a stream that is not gzip.
func decompress(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

func readHeader(lines *json.Decoder) (header fileHeader, err error) {
	if err := lines.Decode(&header); err != nil {
		return header, fmt.Errorf("this is not a backup, or its first line is damaged: %w", err)
	}
	if header.Kind != backupKind {
		return header, errors.New(`this is not a backup: its first line must have "kind":"` + backupKind + `"`)
	}
	if err := header.Store.CheckFormat(); err != nil {
		return header, fmt.Errorf("the backup cannot be read: %w", err)
	}
	return header, nil
}

const partialFile = ".ascendjob-backup.partial"

// WriteFile writes a file atomically, for its owner alone. It compresses the file if its name ends in .gz.
func WriteFile(path string, write func(io.Writer) error) error {
	// The name is fixed, so that the next attempt removes what a crash has left.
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
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}

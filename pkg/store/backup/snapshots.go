package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/volume"
)

const (
	snapshotPrefix     = "ascendjobs-"
	snapshotSuffix     = ".jsonl.gz"
	snapshotTimeFormat = "20060102T150405.000Z"
)

// Snapshots keeps the latest few backups of a store in a directory. They are removed early if the store needs their
// space.
type Snapshots struct {
	Dir  string
	Kept int
	// StoreNeeds returns the free space that the store needs now. It is nil if the store has no local files.
	StoreNeeds func() volume.Needs

	// last is the version of the store in the last snapshot.
	last storeVersion
	// didNotFit is set if the last snapshot failed for lack of space.
	didNotFit atomic.Bool
}

// storeVersion changes whenever the contents of a store do.
type storeVersion struct {
	identity  store.Identity
	jobs      int
	lastWrite int64
}

func readVersion(ctx context.Context, source store.Interface) (storeVersion, error) {
	identity, _, err := source.Identity(ctx)
	if err != nil {
		return storeVersion{}, err
	}
	revisions, err := source.Revisions(ctx)
	version := storeVersion{identity: identity, jobs: len(revisions)}
	for _, revision := range revisions {
		version.lastWrite = max(version.lastWrite, revision)
	}
	return version, err
}

// Take adds a snapshot, unless the store has not changed since the last one, and removes the oldest.
func (s *Snapshots) Take(ctx context.Context, source store.Interface) error {
	version, err := readVersion(ctx, source)
	if err != nil || version == s.last && len(SnapshotNames(s.Dir)) > 0 {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	name := snapshotPrefix + time.Now().UTC().Format(snapshotTimeFormat) + snapshotSuffix
	err = WriteFile(filepath.Join(s.Dir, name), func(out io.Writer) error {
		_, err := Dump(ctx, source, snapshotWriter{ctx: ctx, snapshots: s, out: out})
		return err
	})
	s.didNotFit.Store(errors.Is(err, errNoSpaceForSnapshot))
	if err != nil {
		return err
	}
	s.last = version
	names, err := listSnapshots(s.Dir)
	for _, old := range names[:max(len(names)-s.Kept, 0)] {
		err = errors.Join(err, s.remove(old))
	}
	return err
}

func (s *Snapshots) remove(name string) error {
	return ignoreNotExist(os.Remove(filepath.Join(s.Dir, name)))
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// LastTaken is when the newest snapshot was written, or the zero time.
func (s *Snapshots) LastTaken() time.Time {
	if newest := s.newest(); newest != nil {
		return newest.ModTime()
	}
	return time.Time{}
}

// newest returns nil if there is no snapshot.
func (s *Snapshots) newest() fs.FileInfo {
	names := SnapshotNames(s.Dir)
	if len(names) == 0 {
		return nil
	}
	info, _ := os.Lstat(filepath.Join(s.Dir, names[len(names)-1])) // It is nil after an error.
	return info
}

// SnapshotNames lists the snapshots in a directory, oldest first. A path that cannot be read has none.
func SnapshotNames(dir string) []string {
	names, _ := listSnapshots(dir)
	return names
}

func listSnapshots(dir string) (names []string, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), snapshotPrefix) && strings.HasSuffix(file.Name(), snapshotSuffix) {
			names = append(names, file.Name())
		}
	}
	return names, err
}

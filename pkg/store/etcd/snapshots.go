package etcd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/klog/v2"
)

const (
	snapshotPrefix = "ascendjobs-"
	snapshotSuffix = ".jsonl.gz"
	fileTimeFormat = "20060102T150405.000Z"
	// maxHeadroom bounds the room that old snapshots leave for the store's growth on a large volume.
	maxHeadroom = 256 << 20
)

var errNoRoomForSnapshot = errors.New("the volume has no room for a snapshot")

// Snapshots keeps the latest few backups of a store in a folder. They give way to the store.
type Snapshots struct {
	Dir  string
	Kept int
	// DataDir is the embedded etcd's, if there is one.
	DataDir string

	// taken is the state of the store in the last one.
	taken snapshotState
	// didNotFit is set if the last try failed for lack of room.
	didNotFit atomic.Bool
}

type snapshotState struct {
	identity         Identity
	jobs, lastChange int64
}

// Take adds a snapshot, unless the store is as it was in the last, and removes the oldest.
func (s *Snapshots) Take(ctx context.Context, store *Store) error {
	state, err := store.snapshotState(ctx)
	if err != nil || state == s.taken && len(s.Names()) > 0 {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	name := snapshotPrefix + time.Now().UTC().Format(fileTimeFormat) + snapshotSuffix
	err = WriteFile(filepath.Join(s.Dir, name), func(out io.Writer) error {
		_, err := store.Dump(ctx, snapshotWriter{s, out})
		return err
	})
	s.didNotFit.Store(errors.Is(err, errNoRoomForSnapshot))
	if err != nil {
		return err
	}
	s.taken = state
	files, err := s.files()
	for _, old := range files[:max(len(files)-s.Kept, 0)] {
		err = errors.Join(err, s.remove(old.Name()))
	}
	return err
}

// snapshotWriter makes room as it goes, because the size of a compressed snapshot is not known in advance.
type snapshotWriter struct {
	snapshots *Snapshots
	out       io.Writer
}

func (w snapshotWriter) Write(data []byte) (int, error) {
	room, err := w.snapshots.removeOld()
	if err != nil {
		return 0, err
	}
	// The margin keeps a snapshot that cannot be finished from pushing out the newest.
	if room.free < room.essential+walSegmentBytes {
		return 0, errNoRoomForSnapshot
	}
	return w.out.Write(data)
}

// MakeRoom removes snapshots, oldest first, while the store lacks room. It works without a running etcd.
func (s *Snapshots) MakeRoom() error {
	room, err := s.removeOld()
	if err != nil || room.free >= room.essential {
		return ignoreNotExist(err)
	}
	// A snapshot that is being written stops before this point, so a partial file is the remains of a crash.
	if os.Remove(filepath.Join(s.Dir, partialFile)) == nil {
		return s.MakeRoom()
	}
	// The newest may be the only backup there is. It goes only if that gives the store the room that it lacks.
	newest := s.newest()
	for _, needed := range []int64{minFreeToStart, room.essential} {
		if newest != nil && room.free < needed && room.free+newest.Size() >= needed {
			return s.removeEarly(newest.Name(), room)
		}
	}
	return nil
}

// ShortOfSpace reports whether the last snapshot did not fit, or the next will push another out.
func (s *Snapshots) ShortOfSpace() bool {
	room, err := s.measure()
	if newest := s.newest(); newest != nil {
		room.free -= newest.Size()
	}
	return s.didNotFit.Load() || err == nil && room.free < room.ample
}

// room is the state of the snapshots' volume, in bytes.
type room struct {
	free int64
	// essential is what the store needs to run and to be defragmented, if it is on this volume. ample lets it grow too.
	essential, ample int64
}

func (s *Snapshots) measure() (room, error) {
	own, err := statVolume(s.Dir)
	if err != nil {
		return room{}, err
	}
	if data, err := statVolume(s.DataDir); err != nil || data.device != own.device {
		return room{free: own.free, ample: 2 * walSegmentBytes}, nil
	}
	essential := minFreeToGrow + databaseSize(s.DataDir)
	ample := essential + 2*walSegmentBytes + min(own.size/8, maxHeadroom)
	return room{free: own.free, essential: essential, ample: ample}, nil
}

// removeOld removes any but the newest until there is ample room, and returns the room there is then.
func (s *Snapshots) removeOld() (room, error) {
	for {
		room, err := s.measure()
		if err != nil || room.free >= room.ample {
			return room, err
		}
		names := s.Names()
		if len(names) < 2 {
			return room, nil
		}
		if err := s.removeEarly(names[0], room); err != nil {
			return room, err
		}
	}
}

func (s *Snapshots) removeEarly(name string, room room) error {
	if err := s.remove(name); err != nil {
		return err
	}
	klog.InfoS("Removed a snapshot because the volume is short of space", "snapshot", name, "freeBytes", room.free)
	return nil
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

// Newest is when the last snapshot was written, or the zero time.
func (s *Snapshots) Newest() time.Time {
	if newest := s.newest(); newest != nil {
		return newest.ModTime()
	}
	return time.Time{}
}

func (s *Snapshots) newest() fs.FileInfo {
	if files, _ := s.files(); len(files) > 0 {
		if info, err := files[len(files)-1].Info(); err == nil {
			return info
		}
	}
	return nil
}

// Names lists the snapshots, oldest first.
func (s *Snapshots) Names() (names []string) {
	files, _ := s.files()
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

// files returns the snapshots, oldest first.
func (s *Snapshots) files() ([]os.DirEntry, error) {
	files, err := os.ReadDir(s.Dir)
	return slices.DeleteFunc(files, func(file os.DirEntry) bool {
		return !strings.HasPrefix(file.Name(), snapshotPrefix) || !strings.HasSuffix(file.Name(), snapshotSuffix)
	}), err
}

func (s *Store) snapshotState(ctx context.Context) (state snapshotState, err error) {
	if state.identity, err = s.Identity(ctx); err != nil {
		return state, err
	}
	keys, err := s.client.Get(ctx, s.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return state, err
	}
	for _, entry := range keys.Kvs {
		state.jobs, state.lastChange = state.jobs+1, max(state.lastChange, entry.ModRevision)
	}
	return state, nil
}

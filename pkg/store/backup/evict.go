package backup

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/volume"
)

const (
	// writeMargin stops a snapshot that cannot be finished before it would evict the newest complete one.
	writeMargin = 4 << 20
	// maxHeadroom limits the space that old snapshots leave for the store's growth on a large volume.
	maxHeadroom = 256 << 20
)

var errNoSpaceForSnapshot = errors.New("the volume has no room for a snapshot")

// freeSpace is the state of the snapshots' volume, in bytes.
type freeSpace struct {
	free int64
	// needs is zero unless the store is on the same volume.
	needs volume.Needs
	// target is the free space below which old snapshots are evicted. It lets the store grow.
	target int64
}

func (s *Snapshots) measure() (freeSpace, error) {
	own, err := volume.Stat(s.Dir)
	if err != nil {
		return freeSpace{}, err
	}
	space := freeSpace{free: own.Free, target: 2 * writeMargin}
	if s.StoreNeeds == nil {
		return space, nil
	}
	needs := s.StoreNeeds()
	if data, err := volume.Stat(needs.Dir); err == nil && data.Device == own.Device {
		space.needs = needs
		space.target += needs.ToWork + min(own.Size/8, maxHeadroom)
	}
	return space, nil
}

// snapshotWriter evicts old snapshots as it writes, because the size of a compressed snapshot is not known in advance.
type snapshotWriter struct {
	ctx       context.Context
	snapshots *Snapshots
	out       io.Writer
}

func (w snapshotWriter) Write(data []byte) (int, error) {
	space, err := w.snapshots.evictOld(w.ctx)
	if err != nil {
		return 0, err
	}
	if space.free < space.needs.ToWork+writeMargin {
		return 0, errNoSpaceForSnapshot
	}
	return w.out.Write(data)
}

// Evict removes snapshots, oldest first, while the store lacks space. The store need not be running.
func (s *Snapshots) Evict(ctx context.Context) error {
	space, err := s.evictOld(ctx)
	if err != nil || space.free >= space.needs.ToWork {
		return ignoreNotExist(err)
	}
	// A snapshot that is being written stops before this point, so a partial file was left by a crash.
	if os.Remove(filepath.Join(s.Dir, partialFile)) == nil {
		return s.Evict(ctx)
	}
	// The newest snapshot may be the only backup. It is removed only if that gives the store the space that it lacks.
	newest := s.newest()
	for _, needed := range []int64{space.needs.ToStart, space.needs.ToWork} {
		if newest != nil && space.free < needed && space.free+newest.Size() >= needed {
			return s.evictOne(ctx, newest.Name(), space)
		}
	}
	return nil
}

// ShortOfSpace reports whether the last snapshot did not fit, or the next will evict another.
func (s *Snapshots) ShortOfSpace() bool {
	space, err := s.measure()
	if newest := s.newest(); newest != nil {
		space.free -= newest.Size()
	}
	return s.didNotFit.Load() || err == nil && space.free < space.target
}

// evictOld removes any snapshot but the newest until the target is reached. It returns the space that is then free.
func (s *Snapshots) evictOld(ctx context.Context) (freeSpace, error) {
	for {
		space, err := s.measure()
		if err != nil || space.free >= space.target {
			return space, err
		}
		names := SnapshotNames(s.Dir)
		if len(names) < 2 {
			return space, nil
		}
		if err := s.evictOne(ctx, names[0], space); err != nil {
			return space, err
		}
	}
}

func (s *Snapshots) evictOne(ctx context.Context, name string, space freeSpace) error {
	if err := s.remove(name); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Removed a snapshot because the volume is short of space",
		"snapshot", name, "freeBytes", space.free)
	return nil
}

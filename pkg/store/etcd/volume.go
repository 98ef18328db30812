package etcd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"go.etcd.io/etcd/server/v3/storage/datadir"
)

// etcd ends the process when a write fails, so it is stopped before the volume is quite full. These are the free bytes
// that it needs. A start allocates up to two segments of the WAL.
const (
	minFreeToRun   = walSegmentBytes + 2<<20
	minFreeToStart = minFreeToRun + 2*walSegmentBytes + 2<<20
	// minFreeToGrow is where users' writes stop, which leaves room for status writes and deletions.
	minFreeToGrow = 2 * minFreeToStart
)

// Unusable says why the embedded etcd cannot run on its volume or its files, and what to do.
type Unusable string

func (u Unusable) Error() string { return string(u) }

var errVolumeFull = Unusable(fmt.Sprintf("The store's volume is full. Running pods are not affected. Enlarge the volume, "+
	"or remove other files from it. The server starts to serve by itself once %d MiB are free.", minFreeToStart>>20))

// explainVolumeError turns an error that is the volume's fault into an Unusable.
func explainVolumeError(err error) error {
	var cause syscall.Errno
	errors.As(err, &cause)
	switch cause {
	case syscall.ENOSPC, syscall.EDQUOT:
		return errVolumeFull
	case syscall.EROFS, syscall.EIO:
		return Unusable(fmt.Sprintf("The store's volume cannot be written: %v. Running pods are not affected. "+
			"Repair the volume, or mount it read-write. The server then starts to serve by itself.", cause))
	}
	return err
}

// volume is a file system. Its sizes are in bytes.
type volume struct {
	device     uint64
	size, free int64
}

func statVolume(dir string) (volume, error) {
	var file syscall.Stat_t
	var system syscall.Statfs_t
	if err := errors.Join(syscall.Stat(dir, &file), syscall.Statfs(dir, &system)); err != nil {
		return volume{}, fmt.Errorf("measuring the volume of %q: %w", dir, err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(system.Bsize)) }
	if system.Blocks == 0 { // Some network file systems do not tell.
		return volume{size: 1 << 50, free: 1 << 50}, nil
	}
	measured := volume{device: uint64(file.Dev), size: bytes(system.Blocks), free: bytes(system.Bavail)} //nolint:unconvert // Not on every system.
	if system.Files > 0 && system.Ffree == 0 {
		measured.free = 0 // No file can be created.
	}
	return measured, nil
}

func checkFreeSpace(dir string, needed int64) error {
	volume, err := statVolume(dir)
	if err == nil && volume.free < needed {
		return errVolumeFull
	}
	return err
}

// CheckVolume returns an Unusable if etcd must stop for lack of room.
func (e *Etcd) CheckVolume() error { return checkFreeSpace(e.dir, minFreeToRun) }

// databaseSize is the room that the database in a data directory takes on its volume. The file is sparse.
func databaseSize(dir string) int64 {
	info, err := os.Stat(datadir.ToBackendFileName(filepath.Join(dir, etcdFolder)))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}

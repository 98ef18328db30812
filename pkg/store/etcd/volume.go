package etcd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/volume"
)

// etcd ends the process when a write fails, so it is stopped before the volume is quite full. These are the free bytes
// that it needs. A start allocates up to two segments of the WAL.
const (
	minFreeToRun   = walSegmentBytes + 2<<20
	minFreeToStart = minFreeToRun + 2*walSegmentBytes + 2<<20
	// minFreeToGrow is where users' writes stop, which leaves space for status writes and deletions.
	minFreeToGrow = 2 * minFreeToStart
)

var errVolumeFull = store.UnusableError(fmt.Sprintf("The store's volume is full. Running pods are not affected. "+
	"Enlarge the volume, or remove other files from it. The server starts to serve by itself once %d MiB are free.",
	minFreeToStart>>20))

// explainVolumeError turns an error that is the volume's fault into an UnusableError.
func explainVolumeError(err error) error {
	var cause syscall.Errno
	errors.As(err, &cause)
	switch cause {
	case syscall.ENOSPC, syscall.EDQUOT:
		return errVolumeFull
	case syscall.EROFS, syscall.EIO:
		return store.UnusableError(fmt.Sprintf("The store's volume cannot be written: %v. "+
			"Running pods are not affected. Repair the volume, or mount it read-write. "+
			"The server then starts to serve by itself.", cause))
	}
	return err
}

// VolumeNeeds returns the free space that the embedded etcd needs now. etcd need not be running.
func (l Location) VolumeNeeds() volume.Needs {
	// Defragmentation writes a copy of the database.
	return volume.Needs{Dir: l.DataDir, ToStart: minFreeToStart, ToWork: minFreeToGrow + databaseSize(l.DataDir)}
}

func checkFreeSpace(dir string, needed int64) error {
	stats, err := volume.Stat(dir)
	if err == nil && stats.Free < needed {
		return errVolumeFull
	}
	return err
}

// CheckVolume returns an UnusableError if etcd must stop for lack of space.
func (e *Embedded) CheckVolume() error { return checkFreeSpace(e.dir, minFreeToRun) }

// databaseSize is the space that the database in a data directory takes on its volume. The file is sparse.
func databaseSize(dir string) int64 {
	info, err := os.Stat(datadir.ToBackendFileName(filepath.Join(dir, etcdSubdir)))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}

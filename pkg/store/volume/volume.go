// Package volume measures the file systems that hold the store and its snapshots. It is not for use outside this
// module.
package volume

import (
	"errors"
	"fmt"
	"syscall"
)

// unlimited stands in for the size of a file system that reports none, as some network file systems do.
const unlimited = 1 << 50

// Stats describe a file system. The sizes are in bytes.
type Stats struct {
	Device     uint64
	Size, Free int64
}

// Needs is how many free bytes a store needs on the volume of its directory.
type Needs struct {
	// Dir is empty if the store has no local files.
	Dir string
	// ToStart lets the store start. ToWork also lets it accept users' writes, and be defragmented.
	ToStart, ToWork int64
}

// Stat measures the file system that holds dir.
func Stat(dir string) (Stats, error) {
	var file syscall.Stat_t
	var system syscall.Statfs_t
	if err := errors.Join(syscall.Stat(dir, &file), syscall.Statfs(dir, &system)); err != nil {
		return Stats{}, fmt.Errorf("measuring the volume of %q: %w", dir, err)
	}
	if system.Blocks == 0 {
		return Stats{Size: unlimited, Free: unlimited}, nil
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(system.Bsize)) }
	stats := Stats{
		Device: uint64(file.Dev), //nolint:unconvert // The field has another type on some systems.
		Size:   bytes(system.Blocks),
		Free:   bytes(system.Bavail),
	}
	if system.Files > 0 && system.Ffree == 0 {
		stats.Free = 0 // There are no free inodes, so no file can be created.
	}
	return stats, nil
}

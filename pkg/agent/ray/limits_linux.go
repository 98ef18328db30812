package ray

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// These are Ray's own rules for the default size of its object store.
const (
	objectStorePercent = 30
	maxObjectStore     = 200e9
	// maxObjectStoreOnDisk is the largest store that Ray accepts if it does not fit in /dev/shm.
	maxObjectStoreOnDisk = 10e9
	sharedMemoryPercent  = 95
)

// limitFlags tells Ray the container's limits, which are 0 if there are none. root is the container's file system.
//
// Ray rounds a CPU limit down, so that 500m would run no task. It finds a memory limit only at the top of
// /sys/fs/cgroup, and a privileged container can have the host's cgroups there.
func limitFlags(root fs.FS, cpus int, memory, sharedMemory int64) (flags []string) {
	if cpus > 0 {
		flags = append(flags, fmt.Sprintf("--num-cpus=%d", cpus))
	}
	if memory == 0 || showsLimit(root, memory) {
		return flags
	}
	fits := max(sharedMemory/100*sharedMemoryPercent, maxObjectStoreOnDisk)
	store := min(memory/100*objectStorePercent, maxObjectStore, fits)
	return append(flags, fmt.Sprintf("--memory=%d", memory-store), fmt.Sprintf("--object-store-memory=%d", store))
}

func showsLimit(root fs.FS, memory int64) bool {
	for _, file := range []string{"sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := fs.ReadFile(root, file) // A file that cannot be read has no number.
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit <= memory {
			return true
		}
	}
	return false
}

// sharedMemory returns the free bytes in /dev/shm, or 0.
func sharedMemory() int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs("/dev/shm", &stat) != nil {
		return 0
	}
	return int64(stat.Bavail * uint64(stat.Bsize))
}

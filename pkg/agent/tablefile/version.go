package tablefile

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// The version beside a table is for TaskD. After a pod is replaced, TaskD in each surviving pod waits
// until the version is above the last one that it accepted, and then restarts its workers. It starts
// from 0, and does not read the version when it starts. So:
//
//   - The table with which pods start has BaseVersion. TaskD would take a higher version for a new table.
//   - Initializing has BaseVersion too, which no TaskD accepts.
//   - Any other table has a version above all that came before.

// BaseVersion is the version on which TaskD never restarts a worker.
const BaseVersion = "0"

// NextVersion is the version of a table that follows another: the Unix time, or if that would not be
// above the last version, one more.
func NextVersion(last string, now time.Time) string {
	return strconv.FormatInt(max(now.Unix(), parseVersion(last)+1, 1), 10)
}

// HigherVersion returns the higher of two versions. One that is not valid counts as BaseVersion.
func HigherVersion(a, b string) string {
	return strconv.FormatInt(max(parseVersion(a), parseVersion(b), 0), 10)
}

// ValidVersion reports whether TaskD can read a version.
func ValidVersion(version string) bool { return parseVersion(version) >= 0 }

// parseVersion returns -1 for anything but a version, as TaskD does.
func parseVersion(text string) int64 {
	version, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil || version == math.MaxInt64 {
		return -1
	}
	return int64(version)
}

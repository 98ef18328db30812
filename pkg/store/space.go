package store

import "context"

const (
	// MinJobBytes is the least that a job counts as. It covers the store's overhead, and the job's future status.
	MinJobBytes = 8 << 10
	// MaxSmallEdit is the most that an edit may add to a job and still exceed the limits a little. Without this, a
	// full store would keep a user from raising a deadline, and the job would lose its pods.
	MaxSmallEdit = 2 << 10
)

// Space limits how much each namespace stores, and how fast it writes.
type Space interface {
	// Reserve takes the space for a job to grow, or says why there is none. The caller must then call done with the
	// revision of its write, or with zero if the write failed.
	Reserve(namespace, name string, growth int64) (done func(revision int64), err error)
	// Throttle waits until a namespace may write so many bytes. It fails at once if the wait would be long.
	Throttle(ctx context.Context, namespace string, bytes int64) error
	// ExplainNoSpace replaces the back end's own error for a full store with one that says what to do. It returns any
	// other error unchanged.
	ExplainNoSpace(err error) error
}

// CountedSize is how much a job of so many bytes counts against the limits.
func CountedSize(bytes int64) int64 { return max(bytes, MinJobBytes) }

// Growth is how much more space a job takes after a write. A job that does not exist has the size zero.
func Growth(oldSize, newSize int64) int64 {
	if oldSize == 0 {
		return CountedSize(newSize)
	}
	return CountedSize(newSize) - CountedSize(oldSize)
}

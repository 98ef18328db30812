// Package store defines what the server needs of the place where jobs are kept, apart from the storage.Interface
// through which the API serves them. It is not for use outside this module.
//
// The packages guard, backup and migrate use only this interface. The packages etcd and cluster implement it, and
// storetest checks an implementation.
package store

import "context"

// Interface is a back end. It holds one Identity, and one Entry for each job.
//
// A revision orders the writes to a store. The resourceVersion of a job is the revision of its last write.
type Interface interface {
	IdentityStore
	JobReader
	JobWriter

	Kind() Kind
	// WithLock runs work while no other process holds the store's lock. The context of work ends if the lock is lost.
	// The lock keeps restores and imports apart. It does not stop writes through the API.
	WithLock(ctx context.Context, work func(context.Context) error) error
}

// IdentityStore reads and writes a store's identity.
type IdentityStore interface {
	// Identity reads the identity, never from a cache. It also returns a revision that the store has reached, which
	// goes down only if the store has lost writes.
	Identity(ctx context.Context) (identity Identity, revision int64, err error)
	// UpdateIdentity changes the identity atomically, so it may call update several times. If update fails, nothing is
	// written. The returned revision is higher than that of every earlier write, to a job too.
	UpdateIdentity(ctx context.Context, update func(*Identity) error) (identity Identity, revision int64, err error)
}

// JobReader reads jobs without decoding them.
type JobReader interface {
	// Revisions returns the revision of each job, by its key.
	Revisions(ctx context.Context) (map[string]int64, error)
	// ReadAll returns the identity and all jobs as they were at one moment. The jobs are sorted by key.
	ReadAll(ctx context.Context) (Identity, []Entry, error)
}

// JobWriter writes jobs without passing through the API, so that they keep their UIDs and statuses.
type JobWriter interface {
	// Write creates or replaces some entries, and then deletes others. It need not be atomic.
	Write(ctx context.Context, entries []Entry, deleteKeys []string) error
}

// Entry is one stored job.
type Entry struct {
	// Key is NAMESPACE/NAME.
	Key string
	// Data is the job as v1 JSON, without a resourceVersion. It may be damaged, and a back end must keep it unchanged.
	Data []byte
}

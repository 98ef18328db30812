package store

import (
	"fmt"
	"time"

	"github.com/google/uuid"
)

// Format is the version of the storage format: v1 JSON for each job under its key, and an Identity.
// A store from before there were identities has this format too.
const Format = 1

// FreezeDelay is how long a move waits between freezing a store and reading its jobs. A server acknowledges a write
// only if it has seen the store unfrozen more recently than that. So the move reads every acknowledged write.
const FreezeDelay = time.Second

// Identity distinguishes a store from other stores, and from an earlier state of itself. The zero value means that the
// store has no identity.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Sequence is the sequence number, which each checkpoint increments. Unlike a revision, it survives a restore.
	Sequence uint64 `json:"mark"`
	// Loading is set while the store's jobs are being replaced.
	Loading bool `json:"loading,omitempty"`
	// Frozen is set when a move to another back end begins. It stays set in the store that the move leaves.
	Frozen bool `json:"frozen,omitempty"`
}

// NewIdentity returns an identity that no store has had.
func NewIdentity() Identity { return Identity{Format: Format, ID: uuid.NewString()} }

// CheckFormat fails if a later release has written the store.
func (i Identity) CheckFormat() error {
	if i.Format > Format {
		return fmt.Errorf("its format is %d, and this release reads up to %d; run the release that wrote it",
			i.Format, Format)
	}
	return nil
}

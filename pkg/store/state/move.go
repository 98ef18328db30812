package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// formerIDsKept keeps the Record small. A store that is forgotten is only harder to overwrite.
const formerIDsKept = 16

// Move describes a move of the jobs to another back end. It stays in the Record until the command has cleaned up.
type Move struct {
	// ID is the identity of the new store. Each move has its own, or the guard would accept the store that an earlier
	// move has left.
	ID   string     `json:"id"`
	From store.Kind `json:"from"`
	To   store.Kind `json:"to"`
	// Replace allows the import to overwrite jobs that this cluster has not put into the new store.
	Replace bool   `json:"replace,omitempty"`
	Export  Export `json:"export,omitzero"`
	// Problem says why the export or the import has failed. Occupied is set if Replace would solve it.
	Problem  string `json:"problem,omitempty"`
	Occupied bool   `json:"occupied,omitempty"`
}

// Export describes the copy of the jobs that waits in ConfigMaps for the new server.
type Export struct {
	Parts    int    `json:"parts"`
	Checksum string `json:"sha256"`
	// Contents changes whenever a job in the old store does.
	Contents string `json:"contents"`
	// Revision is the highest resourceVersion that a client can have from the old store.
	Revision int64 `json:"revision"`
}

// Moving is true from the start of a move until the new store has taken over, or the move is abandoned.
func (r Record) Moving() bool { return r.Migration == Exporting || r.Migration == Exported }

// Moved is true if a move has reached its new store, and the command has yet to clean up.
func (r Record) Moved() bool { return r.Move.ID != "" && r.Move.ID == r.ID }

// CheckNotMoving is for the commands that must not run during a move.
func (r Record) CheckNotMoving() error {
	if !r.Moving() {
		return nil
	}
	return fmt.Errorf("the jobs are being moved to another back end. Finish that with `%[1]s move-store --to %[2]s`, "+
		"or undo it with `%[1]s move-store --abort`", names.Server, r.Move.To)
}

// AbandonMove returns to the old store. The new one may hold a part of the jobs, which a later move may overwrite.
func (r *Record) AbandonMove() {
	r.Migration = ""
	r.FormerIDs = r.FormerIDs.With(r.Move.ID)
}

// FormerIDs lists the stores that this cluster has left, separated by spaces and with the oldest first.
// It is a string so that Records can be compared.
type FormerIDs string

// Has reports whether the cluster has left a store.
func (f FormerIDs) Has(id string) bool { return slices.Contains(strings.Fields(string(f)), id) }

// With returns the list with one more store.
func (f FormerIDs) With(id string) FormerIDs {
	ids := strings.Fields(string(f) + " " + id)
	return FormerIDs(strings.Join(ids[max(0, len(ids)-formerIDsKept):], " "))
}

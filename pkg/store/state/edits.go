package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// editsKept keeps the Record, which is written often, to a few kilobytes.
const editsKept = 100

// EditLog lists the latest changes to jobs' specs. It tells which jobs of an old backup have an outdated spec.
// A nil EditLog is that of a cluster that has not kept one. An EditLog is never changed in place.
type EditLog struct {
	// Since is the lowest sequence number of a backup for which no later edit is missing from Edits.
	Since uint64 `json:"since"`
	// Edits has at most one entry for each job, and the oldest first.
	Edits []Edit `json:"edits,omitempty"`
}

// Edit says that a job had reached a generation by the time of a sequence number.
type Edit struct {
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
	Sequence   uint64    `json:"mark"`
}

// Has reports whether the log shows a job at this generation or a later one.
func (l *EditLog) Has(uid types.UID, generation int64) bool {
	return l != nil && slices.ContainsFunc(l.Edits, func(edit Edit) bool {
		return edit.UID == uid && edit.Generation >= generation
	})
}

// Covers reports whether the log has every edit that was made after a backup with this sequence number.
func (l *EditLog) Covers(sequence uint64) bool { return l != nil && sequence >= l.Since }

// With returns the log as of a new sequence number, by which the jobs have reached the given generations.
func (l *EditLog) With(generations map[types.UID]int64, sequence uint64) *EditLog {
	next := &EditLog{Since: sequence}
	if l != nil {
		next = &EditLog{Since: l.Since, Edits: slices.Clone(l.Edits)}
	}
	for uid, generation := range generations {
		if next.Has(uid, generation) {
			continue
		}
		next.Edits = slices.DeleteFunc(next.Edits, func(edit Edit) bool { return edit.UID == uid })
		next.Edits = append(next.Edits, Edit{UID: uid, Generation: generation, Sequence: sequence})
		if len(next.Edits) > editsKept {
			next.Since = max(next.Since, next.Edits[0].Sequence)
			next.Edits = next.Edits[1:]
		}
	}
	return next
}

package move

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// maxRevisionGap is how many writes an import may spend on passing the old store's revision.
const maxRevisionGap = 5000

// occupiedError is the number of jobs in a new store that this cluster does not know.
type occupiedError int

func (jobs occupiedError) Error() string {
	return fmt.Sprintf("the new store already has %d jobs that this cluster has not put there. "+
		"Back them up, and give --replace-store to overwrite them", int(jobs))
}

// importJobs loads the export, and makes the store the cluster's own. The caller holds the store's lock.
func (m *Mover) importJobs(ctx context.Context, record state.Record) error {
	move := record.Move
	surplus, err := m.checkTarget(ctx, record)
	if err != nil {
		return err
	}
	export, err := readParts(ctx, m.configMaps, move)
	if err != nil {
		return err
	}
	entries, err := export.Entries()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		delete(surplus, entry.Key)
	}

	// The store gets its new ID first, so that the next attempt recognizes an interrupted one.
	identity := store.Identity{Format: store.Format, ID: move.ID, Loading: true}
	if err := m.passRevision(ctx, identity, move.Export.Revision); err != nil {
		return err
	}
	if err := m.backend.Write(ctx, entries, slices.Collect(maps.Keys(surplus))); err != nil {
		return err
	}
	if err := m.checkHolds(ctx, entries); err != nil {
		return err
	}
	identity.Loading = false
	if _, err := m.setIdentity(ctx, identity); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Imported the jobs", "jobs", len(entries), "from", move.From)
	move.Problem = ""
	move.Occupied = false
	return m.updateStep(ctx, record, func(record *state.Record) {
		*record = state.Record{ID: move.ID, Storage: move.To, Move: move, FormerIDs: record.FormerIDs.With(record.ID)}
	})
}

// checkTarget returns the jobs that the new store holds, if they may be overwritten.
func (m *Mover) checkTarget(ctx context.Context, record state.Record) (map[string]int64, error) {
	identity, _, err := m.backend.Identity(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := m.backend.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	isOurs := identity.ID == record.ID || identity.ID == record.Move.ID || record.FormerIDs.Has(identity.ID)
	if len(jobs) > 0 && !isOurs && !record.Move.Replace {
		return nil, occupiedError(len(jobs))
	}
	return jobs, nil
}

// passRevision writes the identity once, or until the store has passed the old store's revision.
//
// A watcher reconnects with a version of the old store. It must get 410, so that it lists again. The server gives that
// answer for a version from before its own start, and for one that its store has not reached. A version a little ahead
// of the new store would soon be neither. One that is far ahead stays so until the watcher has reconnected.
func (m *Mover) passRevision(ctx context.Context, identity store.Identity, old int64) error {
	for {
		revision, err := m.setIdentity(ctx, identity)
		if err != nil || revision > old || old-revision > maxRevisionGap {
			return err
		}
	}
}

func (m *Mover) setIdentity(ctx context.Context, identity store.Identity) (revision int64, err error) {
	_, revision, err = m.backend.UpdateIdentity(ctx, func(current *store.Identity) error {
		if err := current.CheckFormat(); err != nil {
			return fmt.Errorf("the new store cannot be used: %w", err)
		}
		*current = identity
		return nil
	})
	return revision, err
}

// checkHolds reads the jobs back, because this is the last moment at which the move can be abandoned.
func (m *Mover) checkHolds(ctx context.Context, entries []store.Entry) error {
	_, loaded, err := m.backend.ReadAll(ctx)
	if err != nil {
		return err
	}
	byKey := func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) }
	isSame := func(a, b store.Entry) bool { return a.Key == b.Key && bytes.Equal(a.Data, b.Data) }
	if !slices.EqualFunc(loaded, slices.SortedFunc(slices.Values(entries), byKey), isSame) {
		return errors.New("the new store does not hold the jobs that were written to it")
	}
	return nil
}

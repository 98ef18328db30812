package guard

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// A checkpoint increments the sequence number in the store and in the record. From then on, any earlier state of the
// store is stale. A requested checkpoint is never dropped: Run retries it until it succeeds.

// Checkpoint returns once no store that lacks this version of a job can be served any more.
// Concurrent callers share one write.
func (g *Guard) Checkpoint(ctx context.Context, resourceVersion string) error {
	g.request(resourceVersion)
	return g.flush(ctx, func() bool { return revisionOf(resourceVersion) <= g.checkpointed })
}

// CheckpointEdit is Checkpoint for a job whose spec has changed. It also adds the job to the record's log of edits.
func (g *Guard) CheckpointEdit(ctx context.Context, job metav1.Object) error {
	uid := job.GetUID()
	generation := job.GetGeneration()
	g.mu.Lock()
	if !g.known.Edits.Has(uid, generation) {
		g.pendingEdits[uid] = max(g.pendingEdits[uid], generation)
	}
	g.mu.Unlock()
	return g.flush(ctx, func() bool { return g.pendingEdits[uid] == 0 })
}

// CheckpointSoon is Checkpoint for a caller that need not wait.
func (g *Guard) CheckpointSoon(resourceVersion string) {
	g.request(resourceVersion)
	g.wakeUp()
}

func (g *Guard) wakeUp() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func (g *Guard) request(resourceVersion string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requested = max(g.requested, revisionOf(resourceVersion))
}

// revisionOf relies on the version being one that this store has issued.
func revisionOf(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return revision
}

// flushPending writes the checkpoints that nobody waits for, and recreates a deleted record.
func (g *Guard) flushPending(ctx context.Context) error {
	return g.flush(ctx, func() bool {
		return g.requested <= g.checkpointed && len(g.pendingEdits) == 0 && !g.recordMissing
	})
}

// flush writes a checkpoint, unless done reports that there is no need. done is called with g.mu held.
func (g *Guard) flush(ctx context.Context, done func() bool) error {
	isDone := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return done()
	}
	if isDone() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	err := g.checkpointing.Acquire(ctx, 1)
	if err == nil {
		defer g.checkpointing.Release(1)
		if !isDone() {
			err = g.writeCheckpoint(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("the server cannot record the state of its store in the ConfigMap %s: %w",
			state.RecordName, err)
	}
	return nil
}

// writeCheckpoint writes the store first, so that a store is never behind its own record.
func (g *Guard) writeCheckpoint(ctx context.Context) error {
	g.mu.Lock()
	known := g.known
	edits := maps.Clone(g.pendingEdits)
	g.mu.Unlock()

	identity, revision, err := g.backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
		if err := validate(*identity, known); err != nil {
			return err
		}
		identity.Sequence++
		return nil
	})
	if err != nil {
		return err
	}
	err = state.UpdateRecord(ctx, g.configMaps, func(record *state.Record) error {
		if record.ID != "" && record.ID != identity.ID {
			return validate(identity, *record)
		}
		record.ID = identity.ID
		record.Storage = g.backend.Kind()
		record.Sequence = max(record.Sequence, identity.Sequence)
		record.Edits = record.Edits.With(edits, record.Sequence)
		known = *record
		return nil
	})
	if err != nil {
		return err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.checkpointed = revision
	g.observeSequence(known)
	maps.DeleteFunc(g.pendingEdits, func(uid types.UID, generation int64) bool { return generation <= edits[uid] })
	return nil
}

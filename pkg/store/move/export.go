package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

var errNotCurrent = errors.New("the server's store is not the cluster's current one")

// export writes the jobs into ConfigMaps, unless the record's export is up to date. The caller holds the store's lock.
func (m *Mover) export(ctx context.Context, record state.Record) error {
	identity, _, err := m.backend.Identity(ctx)
	if err != nil || !isCurrent(identity, record) {
		return err
	}
	if record.Migration == state.Exported && identity.Frozen {
		// A server does not acknowledge a write that ends this late, but there is no reason to drop it.
		contents, _, err := m.summarize(ctx)
		if err != nil || contents == record.Move.Export.Contents {
			return err
		}
	}

	frozenAt, err := m.freeze(ctx, record)
	if err != nil {
		return err
	}
	// The summary is read first. So a write during the export makes it differ, and the next Sync exports again.
	contents, lastWrite, err := m.summarize(ctx)
	if err != nil {
		return err
	}
	jobs, _, err := backup.Take(ctx, m.backend)
	if err != nil {
		return err
	}
	if _, err := jobs.Entries(); err != nil {
		return err // The new server could not read this export.
	}
	jobs.Taken = time.Time{} // The same jobs must give the same parts.
	file, err := compress(jobs, m.maxExportBytes)
	if err != nil {
		return err
	}
	export, err := writeParts(ctx, m.configMaps, record.Move, file)
	if err != nil {
		return err
	}
	export.Contents = contents
	export.Revision = max(frozenAt, lastWrite)
	klog.FromContext(ctx).Info("Exported the jobs", "jobs", len(jobs.Jobs), "bytes", len(file), "to", record.Move.To)
	return m.updateStep(ctx, record, func(record *state.Record) {
		record.Migration = state.Exported
		record.Move.Export = export
		record.Move.Problem = ""
	})
}

func isCurrent(identity store.Identity, record state.Record) bool {
	return identity.ID == record.ID && identity.Sequence >= record.Sequence && !identity.Loading
}

// freeze stops the writes of every replica, also of one that has not seen the record change. It returns when the
// writes that were under way have ended.
func (m *Mover) freeze(ctx context.Context, record state.Record) (revision int64, err error) {
	_, revision, err = m.backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
		if !isCurrent(*identity, record) {
			return errNotCurrent
		}
		identity.Frozen = true
		return identity.CheckFormat()
	})
	if err != nil {
		return 0, err
	}
	select {
	case <-time.After(m.freezeDelay):
		return revision, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// summarize returns a text that changes with every write to a job, and the revision of the last such write.
func (m *Mover) summarize(ctx context.Context) (contents string, lastWrite int64, err error) {
	revisions, err := m.backend.Revisions(ctx)
	for _, revision := range revisions {
		lastWrite = max(lastWrite, revision)
	}
	// A deletion lowers the count, and any other write raises the revision.
	return fmt.Sprintf("%d jobs at %d", len(revisions), lastWrite), lastWrite, err
}

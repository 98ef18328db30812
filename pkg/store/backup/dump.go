package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// Summary says what a backup holds.
type Summary struct {
	Jobs int
	// Unreadable has a placeholder for each job that cannot be read.
	Unreadable []*v1.AscendJob
}

// Take returns a backup of a store as it is at one moment.
func Take(ctx context.Context, source store.JobReader) (*Backup, Summary, error) {
	identity, entries, err := source.ReadAll(ctx)
	if err != nil {
		return nil, Summary{}, err
	}
	if err := identity.CheckFormat(); err != nil {
		return nil, Summary{}, fmt.Errorf("the store cannot be read: %w", err)
	}
	if identity.Loading {
		return nil, Summary{}, errors.New("the store has only a part of its jobs: " +
			"a restore is under way, or was interrupted and must be run again")
	}

	identity.Frozen = false // A store that is restored from this backup is not part of a move.
	backup := &Backup{Store: identity, Taken: time.Now().UTC().Truncate(time.Second)}
	summary := Summary{Jobs: len(entries)}
	for _, entry := range entries {
		record := newRecord(entry.Key, entry.Data)
		if stored.IsPlaceholder(record.job) {
			summary.Unreadable = append(summary.Unreadable, record.job)
		}
		line, err := record.line()
		if err != nil {
			return nil, Summary{}, err
		}
		backup.Jobs = append(backup.Jobs, line)
	}
	return backup, summary, nil
}

// Dump writes a backup of a store to out. It reads all jobs first, because the store could drop the history of that
// moment while a slow reader is still reading the backup.
func Dump(ctx context.Context, source store.JobReader, out io.Writer) (Summary, error) {
	backup, summary, err := Take(ctx, source)
	if err != nil {
		return summary, err
	}
	return summary, backup.Write(out)
}

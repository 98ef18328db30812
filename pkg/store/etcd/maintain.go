package etcd

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/volume"
)

const (
	// nearQuotaPercent is the size of the database from which the store counts as full, whatever fills it.
	nearQuotaPercent = 90
	// volumeShares is how many times the database must fit on its volume: itself, the copy that defragmentation
	// writes, and the WAL and the snapshots.
	volumeShares = 3
	// minHistoryBytes is how much history the embedded etcd keeps at least.
	minHistoryBytes = 4 << 20
	// defragmentInterval is the library's interval between compactions, which free the space.
	defragmentInterval = 5 * time.Minute
	// reclaimPause is how much longer etcd runs undisturbed than it is stopped for defragmentation, while it is full.
	reclaimPause = 4
)

// history is what Maintain remembers.
type history struct {
	// compactTo is the revision up to which the next compaction drops history.
	compactTo position
	// reclaimed is when space was last reclaimed.
	reclaimed                   position
	nextDefragment, nextReclaim time.Time
}

// position is a revision, and the ledger's sum of replaced bytes at that time.
type position struct {
	revision, replaced int64
}

// Maintain measures the store, and frees space in it if that is due. It must not be called concurrently.
func (s *Space) Maintain(ctx context.Context) (Usage, error) {
	s.ForgetIdleLimiters()
	usage, err := s.backend.Usage(ctx)
	if err != nil {
		return usage, err
	}
	capacity, shortage := s.assess(usage)
	totals := s.Totals()
	now := position{revision: usage.Revision, replaced: totals.Replaced}

	switch {
	case s.backend.Embedded == nil && !s.options.CompactExternal:
	case shortage == nil:
		err = s.trimHistory(ctx, now, capacity, totals.Bytes)
	case s.worthReclaiming(usage, now, capacity):
		start := time.Now()
		if err = s.backend.reclaim(ctx); err == nil {
			s.history.reclaimed = now
		}
		s.history.nextReclaim = time.Now().Add(reclaimPause * time.Since(start))
		if after, measureErr := s.backend.Usage(ctx); measureErr == nil {
			usage = after
			_, shortage = s.assess(usage)
		}
	}
	s.SetCapacity(capacity, shortage)
	return usage, err
}

// assess returns the size that the database may reach, and why etcd or its volume is full, if it is.
func (s *Space) assess(usage Usage) (capacity int64, shortage error) {
	capacity = cmp.Or(max(usage.Quota, 0), s.options.Quota)
	if etcd := s.backend.Embedded; etcd != nil {
		if stats, err := volume.Stat(etcd.dir); err == nil {
			capacity = min(capacity, stats.Size/volumeShares)
			// Deleting jobs frees pages inside the database, even if the volume has no space to defragment it.
			if stats.Free+usage.Size-usage.InUse < minFreeToGrow || stats.Free < minFreeToStart {
				shortage = errVolumeLow
			}
		}
	}
	switch {
	case usage.NoSpace:
		shortage = errNoSpace
	case usage.nearQuota():
		shortage = errNearQuota
	}
	return capacity, shortage
}

func (u Usage) nearQuota() bool { return u.Quota > 0 && u.Size >= u.Quota/100*nearQuotaPercent }

// worthReclaiming keeps a store that stays full from being defragmented again and again for nothing.
func (s *Space) worthReclaiming(usage Usage, now position, capacity int64) bool {
	last := s.history.reclaimed
	switch {
	case time.Now().Before(s.history.nextReclaim):
		return false
	case usage.NoSpace:
		// Either something was deleted, or the quota was raised.
		return now.revision != last.revision || usage.Quota > 0 && !usage.nearQuota()
	}
	return last.revision == 0 || max(now.replaced-last.replaced, usage.Size-usage.InUse) >= capacity/64
}

// trimHistory compacts as soon as enough bytes have been replaced, since five minutes of large writes could fill the
// store. Like the library, it keeps the history since the last time, for the lists and backups that are under way.
func (s *Space) trimHistory(ctx context.Context, now position, capacity, jobs int64) error {
	step := capacity / 16
	if s.backend.Embedded != nil {
		step = min(step, minHistoryBytes+jobs/8) // Its database is mapped, and so counts as the server's memory.
	}
	last := s.history.compactTo
	switch {
	case last.revision == 0:
		s.history.compactTo = now
		s.history.nextDefragment = time.Now().Add(defragmentInterval)
		// The history from before this process has not been counted.
		if s.backend.Embedded != nil && databaseSize(s.backend.Embedded.dir) > jobs+2*step+minWastedBytes {
			return errors.Join(s.backend.compact(ctx, now.revision), s.backend.Defragment(ctx))
		}
	case now.replaced-last.replaced >= step:
		s.history.compactTo = now
		return s.backend.compact(ctx, last.revision) // The next writes reuse the freed pages.
	case time.Now().After(s.history.nextDefragment):
		s.history.nextDefragment = time.Now().Add(defragmentInterval)
		return s.backend.Defragment(ctx)
	}
	return nil
}

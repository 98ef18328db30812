package etcd

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	// nearQuotaPercent is the size of the database from which the store counts as full, whatever fills it.
	nearQuotaPercent = 90
	// volumeShares is how many times the database must fit on its volume: itself, the copy that defragmentation
	// makes, and the WAL and the snapshots.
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
	compactTo checkpoint
	// reclaimed is when room was last reclaimed.
	reclaimed                   checkpoint
	nextDefragment, nextReclaim time.Time
}

// checkpoint is a revision, and the ledger's sum of replaced bytes at that time.
type checkpoint struct {
	revision, replaced int64
}

// Maintain measures the store, and frees room in it if that is due. It must not be called concurrently.
func (s *Space) Maintain(ctx context.Context) (Usage, error) {
	s.forgetIdleLimiters()
	usage, err := s.store.Usage(ctx)
	if err != nil {
		return usage, err
	}
	capacity, shortage := s.assess(usage)
	s.mu.Lock()
	s.capacity = capacity
	jobs := s.total
	now := checkpoint{revision: usage.Revision, replaced: s.replaced}
	s.mu.Unlock()

	switch {
	case s.store.Embedded == nil && !s.options.CompactExternal:
	case shortage == nil:
		err = s.trimHistory(ctx, now, capacity, jobs)
	case s.worthReclaiming(usage, now, capacity):
		start := time.Now()
		if err = s.store.reclaim(ctx); err == nil {
			s.history.reclaimed = now
		}
		s.history.nextReclaim = time.Now().Add(reclaimPause * time.Since(start))
		if after, measureErr := s.store.Usage(ctx); measureErr == nil {
			usage = after
			_, shortage = s.assess(usage)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shortage = shortage
	return usage, err
}

// assess returns the size that the database may reach, and why etcd or its volume is full, if it is.
func (s *Space) assess(usage Usage) (capacity int64, shortage error) {
	capacity = cmp.Or(max(usage.Quota, 0), s.options.Quota)
	if etcd := s.store.Embedded; etcd != nil {
		if volume, err := statVolume(etcd.dir); err == nil {
			capacity = min(capacity, volume.size/volumeShares)
			// Deleting jobs frees pages inside the database, even if the volume has no room to defragment it.
			if volume.free+usage.Size-usage.InUse < minFreeToGrow || volume.free < minFreeToStart {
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
func (s *Space) worthReclaiming(usage Usage, now checkpoint, capacity int64) bool {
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
func (s *Space) trimHistory(ctx context.Context, now checkpoint, capacity, jobs int64) error {
	step := capacity / 16
	if s.store.Embedded != nil {
		step = min(step, minHistoryBytes+jobs/8) // Its database is mapped, and so counts as our memory.
	}
	last := s.history.compactTo
	switch {
	case last.revision == 0:
		s.history.compactTo = now
		s.history.nextDefragment = time.Now().Add(defragmentInterval)
		// The history from before this process has not been counted.
		if s.store.Embedded != nil && databaseSize(s.store.Embedded.dir) > jobs+2*step+minWastedBytes {
			return errors.Join(s.store.compact(ctx, now.revision), s.store.Defragment(ctx))
		}
	case now.replaced-last.replaced >= step:
		s.history.compactTo = now
		return s.store.compact(ctx, last.revision) // The next writes reuse the freed pages.
	case time.Now().After(s.history.nextDefragment):
		s.history.nextDefragment = time.Now().Add(defragmentInterval)
		return s.store.Defragment(ctx)
	}
	return nil
}

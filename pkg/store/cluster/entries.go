package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const concurrentWrites = 8

// Revisions implements store.Interface.
func (s *Store) Revisions(ctx context.Context) (map[string]int64, error) {
	all, err := s.envelopes.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	revisions := map[string]int64{}
	for _, job := range all.jobs() {
		revisions[job.key()] = job.revision()
	}
	return revisions, nil
}

// ReadAll implements store.Interface. It also works while the store is being deleted.
func (s *Store) ReadAll(ctx context.Context) (identity store.Identity, entries []store.Entry, err error) {
	all, err := s.envelopes.list(ctx, 0)
	if err != nil {
		return identity, nil, err
	}
	for _, job := range all.jobs() {
		entries = append(entries, store.Entry{Key: job.key(), Data: job.content()})
	}
	return identityIn(all.anchor()), entries, nil
}

// jobs returns the envelopes that hold a job, sorted by key.
func (l *envelopeList) jobs() (jobs []*envelope) {
	for i := range l.Items {
		if l.Items[i].holdsJob() {
			jobs = append(jobs, &l.Items[i])
		}
	}
	slices.SortFunc(jobs, func(a, b *envelope) int { return strings.Compare(a.key(), b.key()) })
	return jobs
}

// Write implements store.Interface.
func (s *Store) Write(ctx context.Context, entries []store.Entry, deleteKeys []string) error {
	err := forEach(ctx, entries, func(ctx context.Context, entry store.Entry) error {
		return s.atCurrentRevision(ctx, entry.Key, func(revision int64) error {
			_, err := s.put(ctx, entry, revision)
			return err
		})
	})
	if err != nil {
		return err
	}
	return forEach(ctx, deleteKeys, func(ctx context.Context, key string) error {
		return s.atCurrentRevision(ctx, key, func(revision int64) (err error) {
			if revision > 0 {
				_, err = s.remove(ctx, nameOf(key), revision)
			}
			return err
		})
	})
}

func forEach[T any](ctx context.Context, items []T, write func(context.Context, T) error) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentWrites)
	for _, item := range items {
		writes.Go(func() error { return write(ctx, item) })
	}
	return writes.Wait()
}

// atCurrentRevision calls write with the revision of a job, or zero if there is none, until there is no conflict.
func (s *Store) atCurrentRevision(ctx context.Context, key string, write func(revision int64) error) error {
	for {
		job, err := s.getJob(ctx, key)
		if job != nil {
			err = write(job.revision())
		} else if err == nil {
			err = write(0)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, errChanged) {
			return fmt.Errorf("writing %q: %w", key, err)
		}
	}
}

// getJob returns nil if there is no such job.
func (s *Store) getJob(ctx context.Context, key string) (*envelope, error) {
	job, err := s.envelopes.get(ctx, nameOf(key))
	if job == nil || job.isTombstone() {
		return nil, err
	}
	return job, nil
}

// put writes a job and returns its new revision. It returns errChanged unless the job is at the expected revision.
// Zero expects no job.
func (s *Store) put(ctx context.Context, entry store.Entry, expected int64) (int64, error) {
	next := newJobEnvelope(entry.Key, pack(entry.Data))
	if expected > 0 {
		metadata := metadataChange{ResourceVersion: versionOf(expected), Annotations: next.Annotations}
		// As in etcd, a write of the same data gets a new revision too.
		update := change{Metadata: metadata, Data: next.Data, Nonce: metadata.ResourceVersion}
		written, err := s.envelopes.patch(ctx, next.Name, update)
		return written.revision(), err
	}
	for {
		written, err := s.envelopes.create(ctx, next)
		if !errors.Is(err, errChanged) {
			return written.revision(), err
		}
		existing, err := s.envelopes.get(ctx, next.Name)
		switch {
		case existing != nil && !existing.isTombstone():
			return 0, errChanged
		case existing != nil:
			// Someone may have added a finalizer. Unlike remove, this fails if the tombstone stays.
			if existing, err = s.envelopes.bury(ctx, existing.Name, existing.ResourceVersion); err == nil {
				err = s.envelopes.sweep(ctx, next.Name, existing.ResourceVersion)
			}
		}
		if err != nil && !errors.Is(err, errChanged) {
			return 0, err
		}
	}
}

// remove deletes an envelope that is at the expected revision, and returns the revision of its tombstone.
func (s *Store) remove(ctx context.Context, name string, expected int64) (int64, error) {
	tombstone, err := s.envelopes.bury(ctx, name, versionOf(expected))
	if err != nil {
		return 0, err
	}
	if err := s.envelopes.sweep(ctx, name, tombstone.ResourceVersion); err != nil {
		klog.FromContext(ctx).V(1).Info("A tombstone is left, and will be swept later", "envelope", name, "err", err)
	}
	return tombstone.revision(), nil
}

package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// Restore gives a store the jobs and the identity of a backup. Unless replace is set, the store must have no jobs.
func Restore(ctx context.Context, target store.Interface, backup *Backup, replace bool) error {
	records, err := backup.records()
	if err != nil {
		return err
	}
	identity := backup.Store
	if identity.ID == "" {
		identity = store.NewIdentity()
	}
	return target.WithLock(ctx, func(ctx context.Context) error {
		if !replace {
			if err := checkEmpty(ctx, target); err != nil {
				return err
			}
		}
		return load(ctx, target, identity, jobsOf(records), unreadableEntries(records))
	})
}

// checkEmpty ignores the jobs that an interrupted restore has left.
func checkEmpty(ctx context.Context, target store.Interface) error {
	identity, _, err := target.Identity(ctx)
	if err != nil || identity.Loading {
		return err
	}
	jobs, err := target.Revisions(ctx)
	if err != nil || len(jobs) == 0 {
		return err
	}
	return fmt.Errorf("the store has %d jobs already; back it up, "+
		"and give --replace to put the backup's in their place", len(jobs))
}

func unreadableEntries(records []record) (entries []store.Entry) {
	for _, record := range records {
		if stored.IsPlaceholder(record.job) {
			entries = append(entries, store.Entry{Key: stored.Key(record.job), Data: record.data})
		}
	}
	return entries
}

// Load makes a store hold these jobs and no others. The store is marked as loading until the end, so that no server
// serves a part of the jobs. The caller must hold the store's lock.
func Load(ctx context.Context, target store.Interface, identity store.Identity, jobs []*v1.AscendJob) error {
	return load(ctx, target, identity, jobs, nil)
}

// load also writes the original entry of each placeholder among the jobs.
func load(ctx context.Context, target store.Interface, identity store.Identity, jobs []*v1.AscendJob,
	unreadable []store.Entry) error {
	_, _, err := target.UpdateIdentity(ctx, func(current *store.Identity) error {
		current.Loading = true
		return current.CheckFormat()
	})
	if err != nil {
		return err
	}
	if err := target.Write(ctx, unreadable, nil); err != nil {
		return err
	}
	return Rewrite(ctx, target, identity, jobs)
}

// Rewrite is Load for jobs that the store already has, so the store is complete at every moment and is not marked as
// loading. The entry of a placeholder stays as it is.
func Rewrite(ctx context.Context, target store.Interface, identity store.Identity, jobs []*v1.AscendJob) error {
	surplus, err := target.Revisions(ctx)
	if err != nil {
		return err
	}
	var entries []store.Entry
	for _, job := range jobs {
		delete(surplus, stored.Key(job))
		if stored.IsPlaceholder(job) {
			continue
		}
		unversioned := *job
		unversioned.ResourceVersion = ""
		data, err := json.Marshal(&unversioned)
		if err != nil {
			return err
		}
		entries = append(entries, store.Entry{Key: stored.Key(job), Data: data})
	}
	if err := target.Write(ctx, entries, slices.Collect(maps.Keys(surplus))); err != nil {
		return err
	}
	_, _, err = target.UpdateIdentity(ctx, func(current *store.Identity) error {
		*current = identity
		return nil
	})
	return err
}

// Package storetest has a store in memory, and a test that every back end must pass. It is not for use outside this
// module.
package storetest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// Memory is a store for unit tests. Its zero value is an empty store.
type Memory struct {
	// lock is the lock of WithLock. mu guards the other fields.
	lock, mu sync.Mutex
	revision int64
	identity store.Identity
	jobs     map[string]storedJob
}

type storedJob struct {
	data     []byte
	revision int64
}

var _ store.Interface = &Memory{}

// Kind implements store.Interface.
func (*Memory) Kind() store.Kind { return store.External }

// Identity implements store.Interface.
func (m *Memory) Identity(context.Context) (store.Identity, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.identity, m.revision, nil
}

// UpdateIdentity implements store.Interface.
func (m *Memory) UpdateIdentity(_ context.Context, update func(*store.Identity) error) (store.Identity, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	identity := m.identity
	if err := update(&identity); err != nil {
		return identity, 0, err
	}
	m.identity = identity
	m.revision++
	return identity, m.revision, nil
}

// Revisions implements store.Interface.
func (m *Memory) Revisions(context.Context) (map[string]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	revisions := map[string]int64{}
	for key, job := range m.jobs {
		revisions[key] = job.revision
	}
	return revisions, nil
}

// ReadAll implements store.Interface.
func (m *Memory) ReadAll(context.Context) (store.Identity, []store.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var entries []store.Entry
	for _, key := range slices.Sorted(maps.Keys(m.jobs)) {
		entries = append(entries, store.Entry{Key: key, Data: m.jobs[key].data})
	}
	return m.identity, entries, nil
}

// Write implements store.Interface.
func (m *Memory) Write(_ context.Context, entries []store.Entry, deleteKeys []string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.jobs == nil {
		m.jobs = map[string]storedJob{}
	}
	m.revision++
	for _, entry := range entries {
		m.jobs[entry.Key] = storedJob{data: entry.Data, revision: m.revision}
	}
	for _, key := range deleteKeys {
		delete(m.jobs, key)
	}
	return nil
}

// WithLock implements store.Interface.
func (m *Memory) WithLock(ctx context.Context, work func(context.Context) error) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	return work(ctx)
}

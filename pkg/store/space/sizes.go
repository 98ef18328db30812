package space

import (
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// Totals are what a Ledger knows of the whole store.
type Totals struct {
	// Revision is how far the sizes are known.
	Revision int64
	Jobs     int
	// Bytes is what the jobs count as.
	Bytes int64
	// Replaced is the total size of the versions of jobs that have become history. It never decreases.
	Replaced int64
}

// Totals returns the current totals.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := l.totals
	totals.Jobs = len(l.byKey)
	return totals
}

// Replace records the size of every job, by NAMESPACE/NAME, as of a revision.
func (l *Ledger) Replace(sizes map[string]int64, revision int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.byKey {
		l.remove(key)
	}
	for key, size := range sizes {
		l.add(key, size)
	}
	l.totals.Revision = revision
}

// Put records a job's write.
func (l *Ledger) Put(key string, size, revision int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.Replaced += l.remove(key)
	l.add(key, size)
	l.totals.Revision = revision
}

// Remove records a job's deletion.
func (l *Ledger) Remove(key string, revision int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.Replaced += l.remove(key)
	l.totals.Revision = revision
}

func (l *Ledger) add(key string, size int64) {
	l.byKey[key] = size
	l.count(key, store.CountedSize(size))
}

func (l *Ledger) remove(key string) (size int64) {
	size, exists := l.byKey[key]
	if exists {
		delete(l.byKey, key)
		l.count(key, -store.CountedSize(size))
	}
	return size
}

func (l *Ledger) count(key string, bytes int64) {
	namespace, _, _ := strings.Cut(key, "/")
	l.totals.Bytes += bytes
	l.byNamespace[namespace] += bytes
	if l.byNamespace[namespace] == 0 {
		delete(l.byNamespace, namespace)
	}
}

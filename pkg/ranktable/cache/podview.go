package cache

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// backupPollInterval is how often the table of a hot-switch backup is computed while the backup waits. Only that pod
// needs the table, so it is not cached.
const backupPollInterval = time.Second

// ForPod returns the table that a pod belongs to, or nil if there is none. So a pod never gets the table of an earlier
// gang. A hot-switch backup gets the table as it will be once the backup has replaced its source. changed is closed
// when the table's bytes may have changed.
func (c *Cache) ForPod(
	ctx context.Context, namespace string, pod types.UID,
) (table *Snapshot, changed <-chan struct{}, err error) {
	if err := c.waitForSync(ctx); err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	controller := c.owners[pod]
	key, ok := c.keyOf(controller)
	if !ok || controller.namespace != namespace {
		c.mu.Unlock()
		return nil, nil, nil
	}
	changed = c.entries[key].nextRewrite()
	c.mu.Unlock()

	if table, err = c.Latest(ctx, key); err != nil || table != nil && table.Table.PodUIDs.Has(pod) {
		return table, changed, err
	}
	table = c.refresh(key)
	if table == nil || table.Table.PodUIDs.Has(pod) {
		return table, changed, nil
	}

	c.mu.Lock()
	info := c.pods[controller][pod]
	pods := c.podsOf(table.Workload)
	c.mu.Unlock()
	if info != nil {
		pods = ranktable.WithoutSourceOf(info, pods)
	}
	if info == nil || pods == nil {
		return nil, nil, nil
	}
	future := build(table.Workload.Spec, pods)
	if !future.PodUIDs.Has(pod) {
		return nil, nil, nil
	}
	soon := make(chan struct{})
	time.AfterFunc(backupPollInterval, func() { close(soon) })
	return newSnapshot(table.Workload, future, nil, time.Now()), soon, nil
}

// JobIsUnreadable reports whether a pod may belong to a job that cannot be read. It asks the cache of jobs, which
// knows before any table changes.
func (c *Cache) JobIsUnreadable(namespace string, pod types.UID) bool {
	c.mu.Lock()
	controller := c.owners[pod]
	c.mu.Unlock()
	return slices.ContainsFunc(c.jobs.InNamespace(namespace), func(job *v1.AscendJob) bool {
		return stored.IsPlaceholder(job) && job.UID == controller.uid || stored.UIDIsLost(job)
	})
}

func (e *entry) nextRewrite() <-chan struct{} {
	if e.rewritten == nil {
		e.rewritten = make(chan struct{})
	}
	return e.rewritten
}

func (e *entry) wake() {
	if e.rewritten != nil {
		close(e.rewritten)
		e.rewritten = nil
	}
}

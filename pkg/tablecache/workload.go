package tablecache

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// Workload is something that has a table. It never changes.
type Workload struct {
	Namespace, Name string
	UID             types.UID
	Generation      int64
	Created         time.Time
	Labels          map[string]string
	Spec            ranktable.Spec
}

// Key names the workload's table.
func (w *Workload) Key() Key { return Key{Namespace: w.Namespace, Name: w.Name} }

func (w *Workload) owner() owner { return owner{w.Namespace, w.UID} }

// Follow feeds the cache from the cluster's caches.
func (c *Cache) Follow(caches *cluster.Caches) {
	caches.Jobs.OnChange(c.jobChanged)
	caches.Pods.OnChange(c.podChanged)
}

func (c *Cache) jobChanged(old, job *v1.AscendJob) {
	switch {
	case job == nil:
		c.removeWorkload(Key{Namespace: old.Namespace, Name: old.Name})
	case old == nil || old.Generation != job.Generation || !maps.Equal(old.Labels, job.Labels):
		c.setWorkload(&Workload{
			Namespace: job.Namespace, Name: job.Name, UID: job.UID, Generation: job.Generation,
			Created: job.CreationTimestamp.Time, Labels: job.Labels, Spec: ranktable.SpecOf(layout.Of(job)),
		})
	}
}

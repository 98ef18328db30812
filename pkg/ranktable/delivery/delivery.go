// Package delivery hands tables to pods: through the endpoint that ranktable-agent asks, and where
// existing manifests look for them, in a ConfigMap or on shared storage. It is not for use outside
// this module.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const (
	workers = 8
	// fileCheckInterval is how soon a file that someone removed is back. Nothing tells us of it.
	fileCheckInterval = 15 * time.Second
)

// workloadName leaves out the kind, as the names of the ConfigMap and the folder do.
type workloadName = types.NamespacedName

// Config is what a Publisher works with.
type Config struct {
	Kube     kubernetes.Interface
	Caches   *informers.Caches
	Tables   *tablecache.Cache
	Recorder events.Recorder
	// SharedStorage is the folder that holds each workload's own.
	SharedStorage string
}

// Publisher delivers tables.
type Publisher struct {
	Config
	queue *fairqueue.Queue

	mu       sync.Mutex
	memories map[workloadName]memory
}

// memory is what was last delivered under one name.
type memory struct {
	configMap, folder ownership
	configMapState    configMapState
}

// ownership says which workload uses a destination.
type ownership struct {
	workload types.UID
	// pods are those of the last completed table that was put there. It is empty if that is not known.
	pods sets.Set[types.UID]
}

// allReplacedIn reports whether a completed table is known to have none of the owner's last pods.
func (o ownership) allReplacedIn(table *ranktable.Table) bool {
	for pod := range o.pods {
		if table.Seated.Has(pod) {
			return false
		}
	}
	return len(o.pods) > 0 && table.Completed()
}

// destination is a place for one table.
type destination interface {
	fmt.Stringer
	// kind is its label in the metrics.
	kind() string
	// holds reports whether a completed table is there already.
	holds(context.Context, *tablecache.Snapshot) bool
	// put makes the place agree with a table. allPodsNew says that no pod of the table has seen an earlier
	// one there, so that its version starts again.
	put(ctx context.Context, table *tablecache.Snapshot, allPodsNew bool) error
}

// errStale means that a destination changed while it was written. The event for that brings another sync.
var errStale = errors.New("the destination has changed")

// permanent is an error that trying again cannot cure.
type permanent struct{ error }

// New returns a Publisher. It must be called before the caches run.
func New(config Config) *Publisher {
	c := &Publisher{Config: config, queue: fairqueue.New("delivery"), memories: map[workloadName]memory{}}
	c.Tables.Subscribe(func(key tablecache.Key) { c.queue.Add(nameOf(key)) })
	c.Caches.ConfigMaps.OnChange(func(old, now *metav1.PartialObjectMetadata) {
		configMap := cmp.Or(now, old)
		if name, ok := strings.CutPrefix(configMap.Name, ascend.TableConfigMapPrefix); ok {
			c.queue.Add(workloadName{Namespace: configMap.Namespace, Name: name})
		}
	})
	return c
}

func nameOf(key tablecache.Key) workloadName {
	return workloadName{Namespace: key.Namespace, Name: key.Name[strings.Index(key.Name, ":")+1:]}
}

// Run works until ctx ends.
func (c *Publisher) Run(ctx context.Context) {
	c.queue.Serve(ctx, workers, c.allNames, c.sync)
	clear(c.memories) // The workers have stopped, and the next leader may deliver other tables.
}

func (c *Publisher) allNames() (names []workloadName) {
	for _, key := range c.Tables.Keys() {
		names = append(names, nameOf(key))
	}
	return names
}

func (c *Publisher) sync(ctx context.Context, name workloadName) error {
	if stored.IsPlaceholder(c.Caches.Jobs.Get(name.Namespace, name.Name)) {
		return nil // Its pods keep the table that they have.
	}
	var tables []*tablecache.Snapshot
	for _, kind := range tablecache.Kinds {
		table, err := c.Tables.Latest(ctx, kind.Key(name.Namespace, name.Name))
		if err != nil {
			return err
		} else if table != nil {
			tables = append(tables, table)
		}
	}
	c.mu.Lock()
	m := c.memories[name]
	c.mu.Unlock()

	r := round{problems: map[*tablecache.Snapshot][]string{}}
	known := c.Caches.ConfigMaps.Get(name.Namespace, ascend.TableConfigMapPrefix+name.Name)
	if known != nil {
		place := &configMap{client: c.Kube.CoreV1().ConfigMaps(name.Namespace), known: known, state: &m.configMapState}
		m.configMap = r.deliver(ctx, place, tables, m.configMap)
	}
	folder := folder{root: c.SharedStorage, name: name.Namespace + "." + name.Name}
	if mounting := slices.DeleteFunc(slices.Clone(tables), func(t *tablecache.Snapshot) bool { return !t.Workload.SharedStorage }); len(mounting) > 0 {
		m.folder = r.deliver(ctx, folder, mounting, m.folder)
		if slices.ContainsFunc(mounting, func(t *tablecache.Snapshot) bool { return t.Table.Completed() && !t.Workload.Finished }) {
			c.queue.AddAfter(name, fileCheckInterval)
		}
	} else if m.folder.workload != "" {
		if err := folder.remove(); err != nil {
			return err
		}
		m.folder = ownership{}
	}

	// A ConfigMap outlives its workload, and the next one must know that its pods are all new.
	c.remember(name, m, len(tables) > 0 || known != nil)
	for _, table := range tables {
		c.report(table, strings.Join(r.problems[table], "; "))
	}
	return errors.Join(r.retry...)
}

func (c *Publisher) remember(name workloadName, m memory, exists bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, name)
	if exists && (m.configMap.workload != "" || m.folder.workload != "") {
		c.memories[name] = m
	}
}

func (c *Publisher) report(table *tablecache.Snapshot, problem string) {
	if problem != "" && problem != table.Table.Status.DeliveryError {
		c.Recorder.Event(table.Workload.Reference(), corev1.EventTypeWarning, "RankTableNotDelivered", problem)
	}
	c.Tables.SetUndelivered(table.Workload, problem)
}

// round collects what goes wrong in one pass over a name.
type round struct {
	problems map[*tablecache.Snapshot][]string
	retry    []error
}

// deliver gives a place to one of the workloads that want it, and returns who then uses it.
func (r *round) deliver(ctx context.Context, place destination, tables []*tablecache.Snapshot, incumbent ownership) ownership {
	// One that is scaled to nothing keeps the place, and empties it.
	claimants := slices.DeleteFunc(slices.Clone(tables), func(t *tablecache.Snapshot) bool { return !t.Workload.Spec.WantsNPUs() })
	if len(claimants) == 0 {
		return incumbent
	}
	owner := oldest(ctx, place, claimants, incumbent.workload)
	for _, other := range claimants {
		if other != owner && !other.Workload.Finished {
			r.problems[other] = append(r.problems[other], fmt.Sprintf("%s belongs to the older %s of the same name; rename one of them", place, owner.Workload.Kind.Kind))
		}
	}
	next := ownership{workload: owner.Workload.UID, pods: incumbent.pods}
	if owner.Workload.Deleting {
		return next
	}
	err := panics.Contain(ctx, func() error { return place.put(ctx, owner, incumbent.allReplacedIn(owner.Table)) })
	switch {
	case err == nil && owner.Table.Completed():
		next.pods = owner.Table.Seated
	case err != nil && !errors.Is(err, errStale):
		metrics.DeliveryErrors.WithLabelValues(place.kind()).Inc()
		r.problems[owner] = append(r.problems[owner], fmt.Sprintf("%s: %v", place, err))
		if !errors.As(err, &permanent{}) {
			r.retry = append(r.retry, err)
		}
	}
	return next
}

// oldest picks the owner of a place. Creation times are in whole seconds, so a tie goes to whoever
// has the place: as far as we remember, or after a restart, as far as its content shows.
func oldest(ctx context.Context, place destination, claimants []*tablecache.Snapshot, incumbent types.UID) *tablecache.Snapshot {
	first := slices.MinFunc(claimants, func(a, b *tablecache.Snapshot) int { return a.Workload.Created.Compare(b.Workload.Created) })
	tied := slices.DeleteFunc(slices.Clone(claimants), func(t *tablecache.Snapshot) bool { return !t.Workload.Created.Equal(first.Workload.Created) })
	if len(tied) == 1 {
		return first
	}
	if i := slices.IndexFunc(tied, func(t *tablecache.Snapshot) bool { return t.Workload.UID == incumbent }); i >= 0 {
		return tied[i]
	}
	if i := slices.IndexFunc(tied, func(t *tablecache.Snapshot) bool { return t.Table.Completed() && place.holds(ctx, t) }); i >= 0 {
		return tied[i]
	}
	return first
}

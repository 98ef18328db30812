// Package delivery gets tables to pods. The Endpoint serves ranktable-agent. The Publisher writes tables where existing
// manifests look for them: in a ConfigMap or on shared storage. It is not for use outside this module.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const (
	workers = 8
	// fileCheckInterval is how soon a file that someone has removed is written again. No event reports that.
	fileCheckInterval = 15 * time.Second
)

// workloadName leaves out the kind, as the names of the ConfigMap and the directory do.
type workloadName = types.NamespacedName

// Config is what a Publisher works with.
type Config struct {
	Kube     kubernetes.Interface
	Caches   *informers.Caches
	Tables   *tablecache.Cache
	Recorder events.Recorder
	// SharedStorage is the directory in which each workload gets a subdirectory.
	SharedStorage string
}

// Publisher delivers tables.
type Publisher struct {
	Config
	queue *fairqueue.Queue

	mu     sync.Mutex
	states map[workloadName]deliveryState
}

// deliveryState is what was last delivered under one name.
type deliveryState struct {
	configMap, directory ownership
	configMapState       configMapState
}

// New returns a Publisher. It must be called before the caches run.
func New(config Config) *Publisher {
	p := &Publisher{Config: config, queue: fairqueue.New("delivery"), states: map[workloadName]deliveryState{}}
	p.Tables.Subscribe(func(key tablecache.Key) { p.queue.Add(nameOf(key)) })
	p.Caches.ConfigMaps.OnChange(func(old, now *metav1.PartialObjectMetadata) {
		configMap := cmp.Or(now, old)
		if name, ok := strings.CutPrefix(configMap.Name, ascend.TableConfigMapPrefix); ok {
			p.queue.Add(workloadName{Namespace: configMap.Namespace, Name: name})
		}
	})
	return p
}

func nameOf(key tablecache.Key) workloadName {
	return workloadName{Namespace: key.Namespace, Name: key.Name[strings.Index(key.Name, ":")+1:]}
}

// Run works until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	p.queue.Serve(ctx, workers, p.allNames, p.sync)
	clear(p.states) // The workers have stopped, and the next leader may deliver other tables.
}

func (p *Publisher) allNames() (names []workloadName) {
	for _, key := range p.Tables.Keys() {
		names = append(names, nameOf(key))
	}
	return names
}

func (p *Publisher) sync(ctx context.Context, name workloadName) error {
	if stored.IsPlaceholder(p.Caches.Jobs.Get(name.Namespace, name.Name)) {
		return nil // The job cannot be read, so its pods keep the table that they have.
	}
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("workload", klog.KRef(name.Namespace, name.Name)))
	tables, err := p.tablesOf(ctx, name)
	if err != nil {
		return err
	}
	p.mu.Lock()
	state := p.states[name]
	p.mu.Unlock()

	result := syncResult{messages: map[*tablecache.Snapshot][]string{}}
	known := p.Caches.ConfigMaps.Get(name.Namespace, ascend.TableConfigMapPrefix+name.Name)
	if known != nil {
		client := p.Kube.CoreV1().ConfigMaps(name.Namespace)
		target := &configMap{client: client, known: known, state: &state.configMapState}
		state.configMap = result.deliver(ctx, target, tables, state.configMap)
	}

	dir := directory{root: p.SharedStorage, name: name.Namespace + "." + name.Name}
	mounting := filter(tables, func(t *tablecache.Snapshot) bool { return t.Workload.SharedStorage })
	if len(mounting) > 0 {
		state.directory = result.deliver(ctx, dir, mounting, state.directory)
	} else if state.directory.workload != "" {
		if err := dir.remove(); err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Removed rank table", "destination", dir.kind())
		state.directory = ownership{}
	}
	if slices.ContainsFunc(mounting, isInUse) {
		p.queue.AddAfter(name, fileCheckInterval)
	}

	// A ConfigMap outlives its workload, and the next workload must know that its pods are all new.
	p.saveState(name, state, len(tables) > 0 || known != nil)
	for _, table := range tables {
		p.report(table, strings.Join(result.messages[table], "; "))
	}
	return errors.Join(result.retry...)
}

// tablesOf returns the tables of all workloads with a name. There are several if workloads of different kinds share it.
func (p *Publisher) tablesOf(ctx context.Context, name workloadName) ([]*tablecache.Snapshot, error) {
	var tables []*tablecache.Snapshot
	for _, kind := range tablecache.Kinds {
		table, err := p.Tables.Latest(ctx, kind.Key(name.Namespace, name.Name))
		if err != nil {
			return nil, err
		}
		if table != nil {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

func isInUse(t *tablecache.Snapshot) bool { return t.Table.Completed() && !t.Workload.Finished }

func (p *Publisher) saveState(name workloadName, state deliveryState, exists bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.states, name)
	if exists && (state.configMap.workload != "" || state.directory.workload != "") {
		p.states[name] = state
	}
}

func (p *Publisher) report(table *tablecache.Snapshot, message string) {
	if message != "" && message != table.Table.Status.DeliveryError {
		p.Recorder.Event(table.Workload.Reference(), corev1.EventTypeWarning, "RankTableNotDelivered", message)
	}
	p.Tables.SetUndelivered(table.Workload, message)
}

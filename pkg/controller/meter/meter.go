// Package meter computes the metrics of the use of NPUs, and of failures on nodes. It is not for use outside this
// module.
package meter

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

// Config says which label values are real. A job can name any queue and any node, and must not get a series for each.
type Config struct {
	QueueExists     func(name string) bool
	HasDeviceReport func(node string) bool
	Clock           clock.PassiveClock
}

// Meter follows the jobs on every replica, but counts only while Run runs.
type Meter struct {
	config Config

	mu sync.Mutex
	// jobs is not the informer's cache, which can be ahead of the changes that it has reported.
	jobs map[types.UID]*v1.AscendJob
	// usedNodes are those whose kubelet has accepted a pod.
	usedNodes sets.Set[string]
	// These are nil unless Run runs.
	accounts *accounts
	failures *failures
}

// New returns a Meter.
func New(config Config) *Meter {
	return &Meter{config: config, jobs: map[types.UID]*v1.AscendJob{}, usedNodes: sets.New[string]()}
}

// JobChanged is an informer's event handler.
func (m *Meter) JobChanged(old, job *v1.AscendJob) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if job != nil && !stored.IsPlaceholder(job) {
		m.jobs[job.UID] = job
		m.count(job)
	} else if old != nil {
		delete(m.jobs, old.UID)
		if m.accounts != nil {
			m.accounts.remove(old.UID, m.config.Clock.Now())
		}
	}
}

// PodChanged is an informer's event handler.
func (m *Meter) PodChanged(old, pod *corev1.Pod) {
	if pod != nil && pod.Status.StartTime != nil && (old == nil || old.Status.StartTime == nil) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.usedNodes.Insert(pod.Spec.NodeName)
	}
}

// Run exports the metrics until ctx ends. Only the leader may call it. The counters start from 0 each time.
func (m *Meter) Run(ctx context.Context) {
	m.start()
	defer m.stop()
	stopExporting := metrics.ExportUsage(m.read)
	defer stopExporting()
	// A read also frees what has expired, and there may be no Prometheus.
	wait.UntilWithContext(ctx, func(context.Context) { m.read() }, time.Minute)
}

func (m *Meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts = newAccounts(m.config.QueueExists)
	m.failures = newFailures(func(node string) bool { return m.usedNodes.Has(node) || m.config.HasDeviceReport(node) })
	for _, job := range m.jobs {
		m.count(job)
	}
}

func (m *Meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts = nil
	m.failures = nil
}

// count needs the lock.
func (m *Meter) count(job *v1.AscendJob) {
	if m.accounts != nil {
		now := m.config.Clock.Now()
		m.accounts.set(job, now)
		m.failures.set(job, now)
	}
}

func (m *Meter) read() metrics.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.accounts == nil {
		return metrics.Usage{}
	}
	now := m.config.Clock.Now()
	return metrics.Usage{Accounts: m.accounts.read(now), Nodes: m.failures.read(now)}
}

// Package metrics declares what the server exports beyond the metrics of every API server. No label names a job, and
// no tenant can add values to a label. It is not for use outside this module.
package metrics

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/workqueue" // The work queues' own.
)

const namespace = "ascendjob"

// Metrics of jobs. Only the leader counts these.
var (
	QueueDuration       = histogram("queue_duration_seconds", "Time from a job's creation to its admission.")
	PodsCreatedDuration = histogram("pods_created_duration_seconds",
		"Time from a job's admission until all its pods exist.")
	TableDuration = histogram("ranktable_duration_seconds",
		"Time from a job's admission until its rank table is complete.")
	Restarts = counter("restarts_total",
		"Restarts of jobs, whether or not they count against the limit.", "cause")
	InPlaceRestarts = total("in_place_restarts_total", "Restarts that have started again in the same pods.")
	Hangs           = total("hangs_total", "Times that a job was found hung.")
	DeliveryErrors  = counter("delivery_errors_total", "Failed deliveries of rank tables.", "destination")
	EvidenceErrors  = counter("evidence_errors_total", "Evidence of attempts that could not be kept.", "step")
)

// Panics is counted by every replica.
var Panics = total("panics_total", "Panics that the server recovered from while it processed an object.")

// The values of DeliveryErrors' label.
const (
	ToAgent         = "agent"
	ToConfigMap     = "configmap"
	ToSharedStorage = "shared-storage"
)

// Metrics that each replica reports about itself.
var (
	AgentWaiters      = gauge("agent_waiters", "Number of open requests from ranktable-agent.")
	Supervisors       = gauge("supervisors", "Number of connected supervisors.")
	HungJobs          = gauge("hung_jobs", "Jobs that are hung now.")
	Leader            = gauge("leader", "1 if this replica runs the controller.")
	StoreSize         = gauge("store_size_bytes", "Size of etcd's database.")
	StoreQuota        = gauge("store_quota_bytes", "Size at which etcd rejects writes, or 0 if it is unknown.")
	SnapshotTime      = gaugeVec("snapshot_timestamp_seconds", "When the newest snapshot was last known to be current.")
	Jobs              = gaugeVec("jobs", "Jobs in the store.", "state")
	CertificateExpiry = gaugeVec("certificate_expiry_timestamp_seconds",
		"When a certificate in use expires.", "certificate")
)

// Metrics of free space.
var (
	StoreUsedRatio = gauge("store_used_ratio",
		"Fraction of the store's space for jobs that is used. At 1 it is full.")
	StoreFull             = gauge("store_full", "1 while the store rejects new jobs.")
	SnapshotsShortOfSpace = gauge("snapshots_short_of_space",
		"1 while snapshots are removed early or skipped, for lack of disk space.")
)

func init() {
	for _, destination := range []string{ToAgent, ToConfigMap, ToSharedStorage} {
		DeliveryErrors.WithLabelValues(destination) // So that the first error is an increase.
	}
}

func registered[M metrics.Registerable](metric M) M {
	legacyregistry.MustRegister(metric)
	return metric
}

// histogram spans a second to three days. A job's times are in whole seconds.
func histogram(name, help string) *metrics.Histogram {
	return registered(metrics.NewHistogram(&metrics.HistogramOpts{
		Namespace: namespace,
		Name:      name,
		Help:      help,
		Buckets:   metrics.ExponentialBuckets(1, 2, 19),
	}))
}

func counter(name, help, label string) *metrics.CounterVec {
	options := &metrics.CounterOpts{Namespace: namespace, Name: name, Help: help}
	return registered(metrics.NewCounterVec(options, []string{label}))
}

func total(name, help string) *metrics.Counter {
	return registered(metrics.NewCounter(&metrics.CounterOpts{Namespace: namespace, Name: name, Help: help}))
}

func gauge(name, help string) *metrics.Gauge {
	return registered(metrics.NewGauge(&metrics.GaugeOpts{Namespace: namespace, Name: name, Help: help}))
}

func gaugeVec(name, help string, labels ...string) *metrics.GaugeVec {
	return registered(metrics.NewGaugeVec(&metrics.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels))
}

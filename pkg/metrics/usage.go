package metrics

import (
	"sync/atomic"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Prometheus gives every series the label namespace, with the namespace of the server's pod. It would rename a label
// of ours with that name.
const labelNamespace = "job_namespace"

// Metrics of the use of NPUs and of failures on nodes. They are computed for each scrape.
var (
	npus = description("npus", "NPUs that the pods of jobs hold now.", labelNamespace, "queue", "phase")

	npuSeconds = description("npu_seconds_total",
		"NPU-seconds that jobs have held, by the phase that was known at the time.", labelNamespace, "queue", "phase")
	undetectedHangs = description("undetected_hang_npu_seconds_total",
		"NPU-seconds that were counted as running, and later proved to be the start of a hang.",
		labelNamespace, "queue")
	finishedJobNPUs = description("finished_job_npus",
		"NPUs that the pods of finished jobs still hold.", labelNamespace, "queue")

	firstFailures = description("node_first_failures_total", "Failures of jobs that began on a node.", "node")
	failedJobs    = description("node_failed_jobs",
		"Different jobs whose failures began on a node in the last 24 hours, while the node was up.", "node")
)

// Phases are the values of the label phase.
var Phases = []v1.UsageCategory{v1.UsageStarting, v1.UsageRunning, v1.UsageHung, v1.UsageRestarting, v1.UsageUnknown}

// Usage has the values for one scrape.
type Usage struct {
	Accounts map[Account]AccountUsage
	Nodes    map[string]NodeFailures
}

// Account stands for the jobs of one namespace in one queue.
type Account struct{ Namespace, Queue string }

// AccountUsage has the values of an Account's series.
type AccountUsage struct {
	NPUs                     map[v1.UsageCategory]int64
	NPUSeconds               map[v1.UsageCategory]float64
	UndetectedHangNPUSeconds float64
	FinishedJobNPUs          int64
}

// NodeFailures has the values of a node's series.
type NodeFailures struct {
	FirstFailures int64
	FailedJobs    int
}

// ExportUsage has every scrape call read, until stop is called. The series exist only in that time.
func ExportUsage(read func() Usage) (stop func()) {
	readUsage.Store(&read)
	return func() { readUsage.CompareAndSwap(&read, nil) }
}

var readUsage atomic.Pointer[func() Usage]

func init() { legacyregistry.CustomMustRegister(&usageCollector{}) }

type usageCollector struct{ metrics.BaseStableCollector }

func (*usageCollector) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, metric := range []*metrics.Desc{
		npus, npuSeconds, undetectedHangs, finishedJobNPUs, firstFailures, failedJobs,
	} {
		out <- metric
	}
}

func (*usageCollector) CollectWithStability(out chan<- metrics.Metric) {
	read := readUsage.Load()
	if read == nil {
		return
	}
	usage := (*read)()
	send := func(metric *metrics.Desc, kind metrics.ValueType, value float64, labels ...string) {
		out <- metrics.NewLazyConstMetric(metric, kind, value, labels...)
	}
	for account, used := range usage.Accounts {
		// Every phase has its series from the start, so that its first seconds are an increase.
		for _, phase := range Phases {
			labels := []string{account.Namespace, account.Queue, string(phase)}
			send(npus, metrics.GaugeValue, float64(used.NPUs[phase]), labels...)
			send(npuSeconds, metrics.CounterValue, used.NPUSeconds[phase], labels...)
		}
		send(undetectedHangs, metrics.CounterValue, used.UndetectedHangNPUSeconds, account.Namespace, account.Queue)
		send(finishedJobNPUs, metrics.GaugeValue, float64(used.FinishedJobNPUs), account.Namespace, account.Queue)
	}
	for node, failures := range usage.Nodes {
		send(firstFailures, metrics.CounterValue, float64(failures.FirstFailures), node)
		send(failedJobs, metrics.GaugeValue, float64(failures.FailedJobs), node)
	}
}

func description(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc(namespace+"_"+name, help, labels, nil, metrics.ALPHA, "")
}

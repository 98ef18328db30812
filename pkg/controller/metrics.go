package controller

import (
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/meter"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

func (c *Controller) exportJobCounts() {
	for _, cause := range lifecycle.RestartCauses {
		metrics.Restarts.WithLabelValues(string(cause))
	}
	states := append(slices.Clone(lifecycle.States), v1.JobUnreadable)
	count := func(job *v1.AscendJob, change float64) {
		if job != nil && job.Status.Progress != nil && job.Status.Progress.HungSince != nil {
			metrics.HungJobs.Add(change)
		}
		for _, state := range states {
			if job != nil && job.Status.State == state {
				metrics.Jobs.WithLabelValues(string(state)).Add(change)
			}
		}
	}
	for _, state := range states {
		metrics.Jobs.WithLabelValues(string(state))
	}
	c.Caches.Jobs.OnChange(func(old, now *v1.AscendJob) {
		count(old, -1)
		count(now, 1)
	})
}

func newMeter(caches *informers.Caches) *meter.Meter {
	m := meter.New(meter.Config{
		QueueExists: func(name string) bool { return caches.Queues.Get("", name) != nil },
		HasDeviceReport: func(node string) bool {
			return caches.DeviceReports.Get(ascend.DeviceHealthNamespace, ascend.DeviceHealthPrefix+node) != nil
		},
		Clock: clock.RealClock{},
	})
	caches.Jobs.OnChange(m.JobChanged)
	caches.Pods.OnChange(m.PodChanged)
	return m
}

// observeMetrics counts what a stored decision has changed.
func observeMetrics(gang *layout.Gang, decision lifecycle.Decision) {
	job := gang.Job
	before := &job.Status
	after := &decision.Status
	if decision.Restart != "" {
		metrics.Restarts.WithLabelValues(string(decision.Restart)).Inc()
	}
	if decision.NewHang {
		metrics.Hangs.Inc()
	}
	if before.WaitingReason == v1.WaitingProcesses && after.State == v1.JobRunning {
		metrics.InPlaceRestarts.Inc()
	}
	if after.StartTime == nil || after.Attempt > 0 {
		return
	}
	if before.StartTime == nil {
		metrics.QueueDuration.Observe(after.StartTime.Sub(job.CreationTimestamp.Time).Seconds())
	}
	if all := int32(gang.Pods()); before.CurrentPods < all && after.CurrentPods == all {
		metrics.PodsCreatedDuration.Observe(time.Since(after.StartTime.Time).Seconds())
	}
	if !hasTable(before) && hasTable(after) {
		metrics.TableDuration.Observe(time.Since(after.StartTime.Time).Seconds())
	}
}

func hasTable(status *v1.AscendJobStatus) bool {
	return status.RankTable != nil && status.RankTable.State == v1.RankTableCompleted
}

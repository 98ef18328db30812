package controller

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// hardware is what the device plugin and Ascend's Volcano plugin report, parsed once for each change.
// Each map is replaced whole, and has one writer: the handler of its informer.
type hardware struct {
	deadChips atomic.Pointer[lifecycle.DeadChips]
	// reschedules is by the namespace and name of a PodGroup.
	reschedules atomic.Pointer[map[string]ascend.Reschedule]
}

// load returns the zero value until something has been stored.
func load[T any](pointer *atomic.Pointer[T]) (value T) {
	if stored := pointer.Load(); stored != nil {
		return *stored
	}
	return value
}

func (h *hardware) rescheduleOf(job *v1.AscendJob) *ascend.Reschedule {
	if record, ok := load(&h.reschedules)[pluginKey(job)]; ok {
		return &record
	}
	return nil
}

// devicesReport reports whether a device plugin keeps a report for the node of any of the pods.
func (c *Controller) devicesReport(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return c.Caches.DeviceReports.Get(ascend.DeviceHealthNamespace, ascend.DeviceHealthPrefix+pod.Spec.NodeName) != nil
	})
}

func (c *Controller) deviceReportChanged(old, now *corev1.ConfigMap) {
	node := ascend.HealthNode(cmp.Or(now, old))
	var dead []ascend.DeadChip
	if now != nil && now.Data[ascend.DeviceReportKey] != "" {
		dead, _ = ascend.ParseDeadChips(now.Data[ascend.DeviceReportKey]) // The cache keeps only reports that parse.
	}
	known := load(&c.hardware.deadChips)
	if reflect.DeepEqual(dead, known[node]) {
		return
	}
	next := lifecycle.DeadChips{}
	maps.Copy(next, known)
	if next[node] = dead; len(dead) == 0 {
		delete(next, node)
	}
	c.hardware.deadChips.Store(&next)

	for _, pod := range c.Caches.Pods.List() {
		if pod.Spec.NodeName == node {
			c.queue.Add(jobKey{Namespace: pod.Namespace, Name: pod.Labels[ascend.LabelJobName]})
		}
	}
	c.enqueueRecentlyEnded()
}

func (c *Controller) rescheduleRecordChanged(old, now *corev1.ConfigMap) {
	if now == nil || now.Data[ascend.RescheduleRecordKey] == "" || old != nil && maps.Equal(old.Data, now.Data) {
		return
	}
	records, err := ascend.ParseReschedules(now.Data[ascend.RescheduleRecordKey])
	if err != nil {
		utilruntime.HandleErrorWithContext(context.Background(), err, "Volcano's record of rescheduled jobs cannot be read")
		return
	}
	c.hardware.reschedules.Store(&records)
	c.enqueueRecentlyEnded()
}

// enqueueRecentlyEnded serves the jobs whose record a late report can still correct.
func (c *Controller) enqueueRecentlyEnded() {
	for _, job := range c.Caches.Jobs.List() {
		if lifecycle.RecordIsOpen(&job.Status, time.Now()) {
			c.queue.Add(keyOf(job))
		}
	}
}

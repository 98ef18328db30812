package controller

import (
	"cmp"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

func (c *Controller) addVolcanoHandlers() {
	c.Caches.PodGroups.OnChange(c.podGroupChanged)
	c.Caches.PodGroupEvents.OnChange(c.podGroupEventChanged)
	c.Caches.Queues.OnChange(c.queueChanged)
	c.Caches.RetryRecord.OnChange(c.retryRecordChanged)
	c.Caches.RescheduleRecord.OnChange(c.rescheduleRecordChanged)
}

func (c *Controller) podGroupChanged(old, now *scheduling.PodGroup) {
	group := cmp.Or(now, old)
	if owner := kube.JobOwning(group); owner != nil {
		key := jobKey{Namespace: group.Namespace, Name: owner.Name}
		if state := c.states.get(key); now == nil && state != nil {
			state.volcano.PodGroup.DeletionObserved(group.UID)
		}
		c.queue.Add(key)
	}
	if owner := kube.JobProbing(group); owner != nil {
		c.queue.Add(jobKey{Namespace: group.Namespace, Name: owner.Name})
	}
	phaseChanged := old == nil || now == nil || old.Status.Phase != now.Status.Phase
	if rule := group.Labels[ascend.LabelScalingRule]; rule != "" && phaseChanged {
		c.enqueueJobsOfScalingRule(group.Namespace, rule)
	}
}

func (c *Controller) podGroupEventChanged(old, now *corev1.Event) {
	if now == nil {
		return
	}
	// A refreshed event matters only if it can overtake another event of the same PodGroup.
	name := now.InvolvedObject.Name
	if old != nil && old.Message == now.Message && len(c.Caches.PodGroupEvents.Group(now.Namespace, name)) == 1 {
		return
	}
	if group := c.Caches.PodGroups.Get(now.Namespace, name); group != nil && kube.JobOwning(group) != nil {
		c.enqueueAfterProgress(jobKey{Namespace: group.Namespace, Name: kube.JobOwning(group).Name})
	}
}

func (c *Controller) queueChanged(old, now *scheduling.Queue) {
	if old != nil && now != nil && old.Status.State == now.Status.State {
		return
	}
	for _, job := range c.Caches.Jobs.List() {
		if job.Status.WaitingFor != "" {
			c.retryCreateNow(keyOf(job)) // Volcano's webhook rejects a PodGroup until its queue is open.
			c.queue.Add(keyOf(job))
		}
	}
}

func (c *Controller) retryRecordChanged(old, now *corev1.ConfigMap) {
	if old != nil && now != nil && maps.Equal(old.Data, now.Data) {
		return
	}
	if err := c.volcano.LoadRetries(now); err != nil {
		utilruntime.HandleErrorWithContext(context.Background(), err, "Failed to read Volcano's record of retries")
	}
	for _, job := range c.Caches.Jobs.List() {
		if job.Status.State == v1.JobRestarting {
			c.queue.Add(keyOf(job))
		}
	}
}

func (c *Controller) rescheduleRecordChanged(old, now *corev1.ConfigMap) {
	if now == nil || now.Data[ascend.RescheduleRecordKey] == "" || old != nil && maps.Equal(old.Data, now.Data) {
		return
	}
	if err := c.volcano.LoadReschedules(now); err != nil {
		utilruntime.HandleErrorWithContext(context.Background(), err, "Failed to read Volcano's record of reschedules")
		return
	}
	c.enqueueCorrectableJobs()
}

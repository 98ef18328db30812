package controller

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// watch says which change calls for a pass over which jobs.
func (c *Controller) watch() {
	c.Caches.Jobs.OnChange(c.jobChanged)
	c.Caches.Pods.OnChange(c.podChanged)
	c.Caches.Services.OnChange(c.serviceChanged)
	c.Caches.PodGroups.OnChange(c.podGroupChanged)
	c.Caches.PodGroupEvents.OnChange(c.podGroupEventChanged)
	c.Caches.Queues.OnChange(c.queueChanged)
	c.Caches.RetryRecord.OnChange(c.retryRecordChanged)
	c.Caches.RescheduleRecord.OnChange(c.rescheduleRecordChanged)
	c.Caches.DeviceReports.OnChange(c.deviceReportChanged)
	c.Caches.Quotas.OnChange(c.quotaChanged)
	c.Caches.ConfigMaps.OnChange(c.configMapChanged)
	c.Tables.Subscribe(c.progressed) // One that is no job's costs a lookup.
}

func (c *Controller) jobChanged(old, now *v1.AscendJob) {
	key := keyOf(cmp.Or(now, old))
	if now == nil && old.Status.CompletionTime == nil && c.recall(key) != nil {
		c.Guard.CheckpointSoon(old.ResourceVersion) // A store that still has the job would run it again.
	}
	if old != nil && now != nil && asksTheSame(old, now) {
		c.progressed(key) // Or else each status that we write would bring on the next.
	} else {
		c.queue.Add(key)
	}
}

func asksTheSame(old, now *v1.AscendJob) bool {
	return old.Generation == now.Generation && old.DeletionTimestamp.Equal(now.DeletionTimestamp) &&
		maps.Equal(old.Labels, now.Labels) && maps.Equal(old.Annotations, now.Annotations)
}

func (c *Controller) podChanged(old, now *corev1.Pod) {
	pod := cmp.Or(now, old)
	// By label, not by owner: the pod of an earlier job of this name may be in the way.
	key := jobKey{Namespace: pod.Namespace, Name: pod.Labels[ascend.LabelJobName]}
	if memory := c.recall(key); old != nil && memory != nil {
		if now == nil {
			memory.pods.gone(pod.UID)
			memory.refusal.hurry()
		}
		if owner := kube.JobOwning(pod); owner != nil && owner.UID == memory.uid {
			memory.departures.podChanged(old, now)
		}
	}
	if old != nil && old.Labels[ascend.LabelJobName] != key.Name {
		c.podChanged(old, nil) // For the job that it was taken from, it has gone.
	}
	if now == nil || now.DeletionTimestamp != nil || now.Status.Phase == corev1.PodFailed {
		c.alarmed(key)
	} else {
		c.progressed(key)
	}
}

func (c *Controller) serviceChanged(old, now *corev1.Service) {
	service := cmp.Or(now, old)
	key := jobKey{Namespace: service.Namespace, Name: service.Labels[ascend.LabelJobName]}
	if memory := c.recall(key); now == nil && memory != nil {
		memory.service.gone(service.UID)
		memory.refusal.hurry()
	}
	c.queue.Add(key)
}

func (c *Controller) podGroupChanged(old, now *scheduling.PodGroup) {
	group := cmp.Or(now, old)
	if owner := kube.JobOwning(group); owner != nil {
		key := jobKey{Namespace: group.Namespace, Name: owner.Name}
		if memory := c.recall(key); now == nil && memory != nil {
			memory.podGroup.gone(group.UID)
		}
		c.queue.Add(key)
	}
	if owner := kube.JobProbing(group); owner != nil {
		c.queue.Add(jobKey{Namespace: group.Namespace, Name: owner.Name})
	}
	if rule := group.Labels[ascend.LabelScalingRule]; rule != "" && (old == nil || now == nil || old.Status.Phase != now.Status.Phase) {
		c.enqueueAll(c.Caches.Jobs.Group(group.Namespace, rule))
	}
}

func (c *Controller) podGroupEventChanged(old, now *corev1.Event) {
	if now == nil || old != nil && old.Message == now.Message && len(c.Caches.PodGroupEvents.Group(now.Namespace, now.InvolvedObject.Name)) == 1 {
		return
	}
	if group := c.Caches.PodGroups.Get(now.Namespace, now.InvolvedObject.Name); group != nil && kube.JobOwning(group) != nil {
		c.progressed(jobKey{Namespace: group.Namespace, Name: kube.JobOwning(group).Name})
	}
}

func (c *Controller) queueChanged(old, now *scheduling.Queue) {
	if old != nil && now != nil && old.Status.State == now.Status.State {
		return
	}
	for _, job := range c.Caches.Jobs.List() {
		if job.Status.WaitingFor == "" {
			continue
		}
		if memory := c.recall(keyOf(job)); memory != nil {
			memory.refusal.hurry() // Volcano's webhook refuses a PodGroup until its queue is open.
		}
		c.queue.Add(keyOf(job))
	}
}

func (c *Controller) retryRecordChanged(old, now *corev1.ConfigMap) {
	if old != nil && now != nil && old.Data[informers.RetryRecordKey] == now.Data[informers.RetryRecordKey] {
		return
	}
	c.retries.load(now)
	for _, job := range c.Caches.Jobs.List() {
		if job.Status.State == v1.JobRestarting {
			c.queue.Add(keyOf(job))
		}
	}
}

func (c *Controller) configMapChanged(old, now *metav1.PartialObjectMetadata) {
	configMap := cmp.Or(now, old)
	c.enqueueAll(c.Caches.Jobs.Group(configMap.Namespace, configMap.Name))
}

func (c *Controller) enqueueAll(jobs []*v1.AscendJob) {
	for _, job := range jobs {
		c.queue.Add(keyOf(job))
	}
}

func keyOf(job *v1.AscendJob) jobKey { return jobKey{Namespace: job.Namespace, Name: job.Name} }

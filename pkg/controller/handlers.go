package controller

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// addEventHandlers says which change leads to a sync of which jobs. In a handler, old is nil for a new object, and now
// is nil for a deleted one.
func (c *Controller) addEventHandlers() {
	c.Caches.Jobs.OnChange(c.jobChanged)
	c.Caches.Pods.OnChange(c.podChanged)
	c.Caches.Services.OnChange(c.serviceChanged)
	c.Caches.DeviceReports.OnChange(c.deviceReportChanged)
	c.Caches.Quotas.OnChange(c.quotaChanged)
	c.Caches.ConfigMaps.OnChange(c.configMapChanged)
	c.Caches.ConfigMaps.OnChange(c.evidence.ConfigMapChanged)
	c.Tables.Subscribe(c.enqueueAfterProgress) // The table of another workload only costs a lookup.
	c.addVolcanoHandlers()
}

func (c *Controller) jobChanged(old, now *v1.AscendJob) {
	key := keyOf(cmp.Or(now, old))
	if now != nil {
		c.jobs.OnAddOrUpdate(now)
	} else {
		c.jobs.OnDelete(old)
		if old.Status.CompletionTime == nil && c.states.get(key) != nil {
			c.Guard.CheckpointSoon(old.ResourceVersion) // A store that still has the job would run it again.
		}
	}
	if old != nil && now != nil && onlyStatusDiffers(old, now) {
		c.enqueueAfterProgress(key) // Otherwise each status write would lead straight to the next.
	} else {
		c.queue.Add(key)
	}
}

func onlyStatusDiffers(old, now *v1.AscendJob) bool {
	return old.Generation == now.Generation && old.DeletionTimestamp.Equal(now.DeletionTimestamp) &&
		maps.Equal(old.Labels, now.Labels) && maps.Equal(old.Annotations, now.Annotations)
}

// labelledJob goes by the label and not by the owner, because an object of an earlier job with the same name can be in
// the new job's way.
func labelledJob(object metav1.Object) jobKey {
	return jobKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[ascend.LabelJobName]}
}

func (c *Controller) podChanged(old, now *corev1.Pod) {
	pod := cmp.Or(now, old)
	key := labelledJob(pod)
	if state := c.states.get(key); old != nil && state != nil {
		if now == nil {
			state.pods.DeletionObserved(pod.UID)
			state.createError.retryNow()
		}
		if owner := kube.JobOwning(pod); owner != nil && owner.UID == state.uid {
			state.deletedPods.podChanged(old, now)
		}
	}
	if now == nil {
		c.supervisors.ForgetPod(old)
	}
	if old != nil && labelledJob(old) != key {
		c.podChanged(old, nil) // For the job that the pod was taken from, it is gone.
	}
	if now == nil || now.DeletionTimestamp != nil || now.Status.Phase == corev1.PodFailed {
		c.enqueueAfterFailure(key)
	} else {
		c.enqueueAfterProgress(key)
	}
}

func (c *Controller) supervisorReported(key jobKey, urgent bool) {
	if urgent {
		c.queue.Add(key)
	} else {
		c.enqueueAfterProgress(key)
	}
}

func (c *Controller) serviceChanged(old, now *corev1.Service) {
	service := cmp.Or(now, old)
	key := labelledJob(service)
	if state := c.states.get(key); now == nil && state != nil {
		state.service.DeletionObserved(service.UID)
		state.createError.retryNow()
	}
	c.queue.Add(key)
}

func (c *Controller) deviceReportChanged(old, now *corev1.ConfigMap) {
	node := ascend.HealthNode(cmp.Or(now, old))
	var dead []ascend.DeadChip
	var idle []ascend.Chip
	if now != nil && now.Data[ascend.DeviceReportKey] != "" {
		// The cache keeps only reports that parse.
		dead, _ = ascend.ParseDeadChips(now.Data[ascend.DeviceReportKey])
		idle, _ = ascend.ParseIdleChips(now.Data[ascend.DeviceReportKey])
	}
	idleChanged := c.idleChips.set(node, withFirstSeen(idle, c.idleChips.get()[node], time.Now()))
	if !c.deadChips.set(node, dead) && !idleChanged {
		return
	}
	for _, pod := range c.Caches.Pods.List() {
		if pod.Spec.NodeName == node {
			c.queue.Add(labelledJob(pod))
		}
	}
	c.enqueueCorrectableJobs()
}

// quotaChanged syncs the jobs that wait for quota in the namespace, because some may have been freed.
func (c *Controller) quotaChanged(old, now *corev1.ResourceQuota) {
	for _, job := range c.Caches.Jobs.InNamespace(cmp.Or(now, old).Namespace) {
		if job.Status.WaitingReason == v1.WaitingResourceQuota {
			c.retryCreateNow(keyOf(job))
			c.enqueueAfterProgress(keyOf(job))
		}
	}
}

func (c *Controller) configMapChanged(old, now *metav1.PartialObjectMetadata) {
	configMap := cmp.Or(now, old)
	c.enqueueJobsOfScalingRule(configMap.Namespace, configMap.Name)
}

func (c *Controller) enqueueJobsOfScalingRule(namespace, rule string) {
	for _, job := range c.Caches.Jobs.Group(namespace, rule) {
		c.queue.Add(keyOf(job))
	}
}

// enqueueCorrectableJobs syncs the jobs whose last cause a late report can still correct.
func (c *Controller) enqueueCorrectableJobs() {
	for _, job := range c.Caches.Jobs.List() {
		if lifecycle.LastAttemptIsCorrectable(&job.Status, time.Now()) {
			c.queue.Add(keyOf(job))
		}
	}
}

func (c *Controller) retryCreateNow(key jobKey) {
	if state := c.states.get(key); state != nil {
		state.createError.retryNow()
	}
}

package controller

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/kueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// enableKueue adds Kueue's caches and their event handlers. Without this call, c.kueue is nil.
func (c *Controller) enableKueue() {
	c.Caches.AddKueue(c.Clients)
	c.kueue = &kueue.Client{Clients: c.Clients, Caches: c.Caches, Agent: c.Agent}
	caches := c.Caches.Kueue
	caches.Workloads.OnChange(c.workloadChanged)
	caches.Flavors.OnChange(func(_, _ *kueueapi.ResourceFlavor) { c.enqueueJobsOfKueue() })
	caches.WorkloadPriorityClasses.OnChange(func(_, _ *kueueapi.WorkloadPriorityClass) { c.enqueueJobsOfKueue() })
	caches.PriorityClasses.OnChange(func(_, _ *schedulingv1.PriorityClass) { c.enqueueJobsOfKueue() })
}

func (c *Controller) workloadChanged(old, now *kueueapi.Workload) {
	workload := cmp.Or(now, old)
	if owner := kube.JobOwning(workload); owner != nil {
		key := jobKey{Namespace: workload.Namespace, Name: owner.Name}
		if state := c.states.get(key); now == nil && state != nil {
			state.kueue.Workload.DeletionObserved(workload.UID)
		}
		c.queue.Add(key)
	}
}

// enqueueJobsOfKueue includes the jobs that run, because one may have named a priority class before it existed.
func (c *Controller) enqueueJobsOfKueue() {
	for _, job := range c.Caches.Jobs.List() {
		if job.Status.CompletionTime == nil && job.Labels[ascend.LabelKueueQueue] != "" {
			c.queue.Add(keyOf(job))
		}
	}
}

// jobsOfWorkloads includes the jobs that were deleted while no controller ran.
func (c *Controller) jobsOfWorkloads() (keys []jobKey) {
	if c.kueue == nil {
		return nil
	}
	for _, workload := range c.Caches.Kueue.Workloads.List() {
		if owner := kube.JobOwning(workload); owner != nil {
			keys = append(keys, jobKey{Namespace: workload.Namespace, Name: owner.Name})
		}
	}
	return keys
}

// observeKueue returns nil for a job that has nothing to do with Kueue.
func (c *Controller) observeKueue(
	ctx context.Context, gang *layout.Gang, pods []*corev1.Pod, next gate.Gate, state *jobState,
) (*kueue.State, error) {
	if c.kueue == nil || !c.Schedulers.UsesKueue(gang) && !c.kueue.Concerns(gang.Job, &state.kueue) {
		return nil, nil
	}
	observed, err := c.kueue.Observe(ctx, gang.Job, pods, next, &state.kueue)
	return &observed, err
}

func (c *Controller) releaseAbandonedQuota(ctx context.Context, key jobKey) error {
	if c.kueue == nil {
		return nil
	}
	return c.kueue.ReleaseAbandoned(ctx, key, c.getJob(key))
}

// updateWorkload makes the job's Workload follow the status that has just been stored.
func (a *applier) updateWorkload(ctx context.Context) error {
	observed := a.observed.kueue
	if observed == nil {
		return nil
	}
	if observed.Unavailable != nil && (a.job.Status.CompletionTime == nil || a.kueue.Concerns(a.job, &a.state.kueue)) {
		a.queue.AddAfter(keyOf(a.job), informers.InstallPollInterval)
	}
	job := kueue.Job{Gang: a.gang, Schedulers: a.Schedulers, Pods: a.observed.Pods}
	step := observed.Plan(job, time.Now())
	if step.Action == "" {
		return nil
	}
	if err := a.Guard.Verify(ctx); err != nil {
		return err
	}
	return a.kueue.Apply(ctx, job, *observed, step, &a.state.kueue)
}

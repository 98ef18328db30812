package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/kueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
)

// observation is the input of a decision, and the objects that are needed to apply it.
type observation struct {
	lifecycle.Observed
	volcano volcano.State
	// kueue is nil for a job that has nothing to do with Kueue.
	kueue *kueue.State
}

// observe gathers what is known about a job from the caches. It asks the cluster only for a scaling rule that has
// changed, or when a cache has stalled.
func (c *Controller) observe(ctx context.Context, job *v1.AscendJob, state *jobState) (observation, error) {
	gang := layout.Current(job)
	namespace := job.Namespace
	core := c.Clients.Kube.CoreV1()

	pods, podsErr := state.pods.Merge(ctx, core.Pods(namespace), c.Caches.Pods.Group(namespace, job.Name))
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, job) })
	cachedService := c.Caches.Services.Get(namespace, render.ServiceName(gang))
	service, serviceErr := state.service.Single(ctx, core.Services(namespace), cachedService, job)
	groups, groupsErr := c.volcano.Observe(ctx, job, &state.volcano)
	quota, quotaErr := c.observeKueue(ctx, gang, pods, groups, state)
	table, tableErr := c.Tables.Latest(ctx, keyOf(job))
	scaling, scalingErr := c.observeScaling(ctx, job, &state.scalingRule)
	if err := errors.Join(podsErr, serviceErr, groupsErr, quotaErr, tableErr, scalingErr); err != nil {
		return observation{}, err
	}

	observed := lifecycle.Observed{
		Gang:       gang,
		Schedulers: c.Schedulers,
		Pods:       pods,
		Service:    service,
		DeadChips:  c.deadChips.get(),
		IdleChips:  c.idleChips.get(),
		Reports:    c.supervisors.Reports(job),
		Gate:       groups,
		Scheduler:  groups.Scheduler(),
		Quotas:     lifecycle.Quotas{All: c.Caches.Quotas.InNamespace(namespace), Exceeded: state.quota.exceeded},
		Scaling:    scaling,
	}
	if quota != nil {
		observed.Gate = *quota
	}
	observed.CreateError, _ = state.createError.get()
	observed.DeletedPods, observed.EarlierDeletedPods = state.deletedPods.peek()
	observed.HasDeviceReports = job.Spec.FailurePolicy != nil && c.hasDeviceReports(observed.Pods)
	if table != nil && table.Describes(job, job.Status.GangGeneration) {
		observed.Table = table.Table
	}
	observed.Now = time.Now()
	observed.ActiveSince = c.uptime.beat(observed.Now)
	if state.lastStall.After(observed.ActiveSince) {
		observed.ActiveSince = state.lastStall // For this job, the stall was an outage. It must not cause a timeout.
	}
	return observation{Observed: observed, volcano: groups, kueue: quota}, nil
}
